"""Everything that a run's `eval` settings ask to be scored."""

import dataclasses
import functools
import hashlib
from collections.abc import Callable
from typing import Any

import jax.numpy as jnp
import numpy as np
from ml_collections import ConfigDict

from interp_jax import geometry
from interp_jax.data.sequences import Sequences
from interp_jax.data.triplets import sample_triplets
from interp_jax.errors import InputError
from interp_jax.evaluation.analogies import ANALOGIES, Analogy, evaluate_analogies, sample_analogies
from interp_jax.evaluation.codes import Interpolator
from interp_jax.evaluation.judges import judge_for
from interp_jax.evaluation.protocol import evaluate
from interp_jax.evaluation.results import Results, RunResults
from interp_jax.evaluation.scoreboard import Scoreboard
from interp_jax.experiment import diagnostics
from interp_jax.experiment.assembly import PATHS
from interp_jax.experiment.item_scoring import score_items
from interp_jax.experiment.run import Run
from interp_jax.experiment.workdir import stored_settings
from interp_jax.graphs import Snapshots
from interp_jax.models.gan import Gan
from interp_jax.models.mlvae import MlVae
from interp_jax.models.semi import SemiVae
from interp_jax.pixels import to_bytes
from interp_jax.training import hosts

_PATHS_AT_ONCE = 8


def check_scorable(config: ConfigDict, data: Sequences) -> None:
    """Refuses data with too few items to score, before any training."""
    if data.known_t is not None:
        sample_triplets(data, config.eval.split, 1, config.seed)
        judge_for(data, 1, config.seed)
    elif not len(data.indices(config.eval.split)):
        raise InputError(f"the {config.eval.split} split is empty")


def remembering(run: Run, data: Sequences) -> Run:
    """If encoding is a search, as a GAN's is: the run, with each image searched for once."""
    if type(run.model) is not Gan:
        return run
    known: dict[bytes, np.ndarray] = {}
    batches = judge_for(data, 1, 0).batches

    def encode(x: Any) -> Any:
        x = to_bytes(x)
        keys = [hashlib.sha256(image.tobytes()).digest() for image in x]
        new = np.array([row for row, key in enumerate(keys) if key not in known])
        if len(new):
            codes = batches.map(lambda rows: {"z": run.encode(x[new[rows]])}, len(new))["z"]
            known.update(zip((keys[row] for row in new), codes, strict=True))
        return jnp.asarray(np.stack([known[key] for key in keys]))

    return run._replace(encode=encode)


def score_run(run: Run, data: Sequences) -> RunResults:
    results = score_items(run, data) if data.known_t is None else _score_triplets(run, data)
    about = {"step": run.step, "settings": stored_settings(run.config)}
    return dataclasses.replace(results, run=about)


def _score_triplets(run: Run, data: Sequences) -> Results:
    settings, extras = run.config.eval, {}
    common = {"split": settings.split, "seed": run.config.seed}
    score = functools.partial(
        evaluate, run.encode, run.decode, data, progress=hosts.is_lead(), distributed=True, **common
    )
    results = score(interpolators=run.interpolators, triplets=settings.triplets)
    if isinstance(data.x, Snapshots):
        return dataclasses.replace(results, model=diagnostics.identity(run))
    if settings.paths:
        extras["paths"] = _score_paths(run, score)
    count = settings.analogies
    count = min(count, settings.path_triplets) if "geodesic" in settings.paths else count
    if len(sample_analogies(data, count=count, **common)):
        methods: dict[str, Any] = {"methods": analogy_methods(run), "steer": _steering(run, data)}
        extras["analogies"] = evaluate_analogies(
            run.encode, run.decode, data, count=count, **methods, **common
        )
    return dataclasses.replace(
        results, model=diagnostics.image_properties(run, data), extras=extras
    )


def _steering(run: Run, data: Sequences) -> Callable[[Any, np.ndarray], Any] | None:
    if not isinstance(run.model, SemiVae):
        return None
    label, encoded = diagnostics.label_of(run, data)
    part = run.model.parts["label"]
    return (lambda z, items: z.at[:, part].set(encoded[items])) if label.name == "t" else None


def _solver_options(run: Run) -> dict[str, Any]:
    settings = run.config.eval
    limits = {"segments": settings.path_segments, "max_iterations": settings.path_iterations}
    return limits | {"batch_size": _PATHS_AT_ONCE}


def find_path(run: Run, name: str, z1: Any, z2: Any) -> geometry.Geodesic:
    return PATHS[name](run.decode, z1, z2, **_solver_options(run))


def analogy_methods(run: Run) -> dict[str, Analogy]:
    def geodesic(a: Any, b: Any, c: Any) -> Any:
        return geometry.geodesic_analogy(run.decode, a, b, c, **_solver_options(run)).value

    def swapped(a: Any, b: Any, c: Any) -> Any:
        """The content of c in the style of b."""
        style = run.model.parts["style"]
        return c.at[:, style].set(b[:, style])

    methods = dict(ANALOGIES) if run.model.prior == "gaussian" else {"plain": ANALOGIES["plain"]}
    methods |= {"swapped": swapped} if isinstance(run.model, MlVae) else {}
    return methods | ({"geodesic": geodesic} if "geodesic" in run.config.eval.paths else {})


def _score_paths(run: Run, score: Any) -> Scoreboard:
    """Every row again, beside the slow ones, on the same few triplets."""
    converged: dict[str, list[np.ndarray]] = {name: [] for name in run.config.eval.paths}

    def follow(name: str) -> Interpolator:
        def interpolator(z1: Any, z2: Any, lam: Any) -> Any:
            path = find_path(run, name, z1, z2)
            converged[name].append(np.asarray(path.converged))
            return geometry.point_along(path, lam)

        return interpolator

    interpolators = run.interpolators | {name: follow(name) for name in converged}
    count = run.config.eval.path_triplets
    results = score(interpolators=interpolators, triplets=count, batch_size=_PATHS_AT_ONCE)
    shares = {
        name: float(hosts.concatenated(np.concatenate(flags))[: len(results.units.items)].mean())
        for name, flags in converged.items()
    }
    return Scoreboard(
        results.data, results.protocol | {"converged": shares}, results.units, results.scores
    )
