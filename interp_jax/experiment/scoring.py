"""Everything that a run's `eval` settings ask to be scored."""

import dataclasses
import functools
import hashlib
from typing import Any

import jax.numpy as jnp
import numpy as np
from ml_collections import ConfigDict

from interp_jax import geometry
from interp_jax.data.sequences import Sequences
from interp_jax.errors import InputError
from interp_jax.evaluation.analogies import ANALOGIES, Analogy, evaluate_analogies, sample_analogies
from interp_jax.evaluation.batches import Batches
from interp_jax.evaluation.codes import Interpolator
from interp_jax.evaluation.intervals import Units
from interp_jax.evaluation.lpips import LPIPS
from interp_jax.evaluation.protocol import evaluate
from interp_jax.evaluation.question import scorable_triplets
from interp_jax.evaluation.results import Results, RunResults
from interp_jax.evaluation.scoreboard import Scoreboard
from interp_jax.experiment.assembly import PATHS, labelled_items, model_spec
from interp_jax.experiment.item_scoring import reconstruction_scores
from interp_jax.experiment.run import Run
from interp_jax.experiment.workdir import saved_settings
from interp_jax.models.spec import TrainedModel
from interp_jax.training import hosts

_PATHS_AT_ONCE = 8


def check_scorable(config: ConfigDict, data: Sequences) -> None:
    """Refuses, before any training, data that cannot be scored as the config asks."""
    if data.known_t is not None:
        scorable_triplets(data, config.eval.split, config.eval.triplets, config.seed)
    elif not len(data.indices(config.eval.split)):
        raise InputError(f"the {config.eval.split} split is empty")
    elif not data.item_kind.dense and not model_spec(config, data.summary()).score_items:
        raise InputError(f"scoring {data.kind} needs each item's t, and {data.source} has none")
    if config.eval.lpips:
        if not data.item_kind.viewable or data.known_t is None:
            raise InputError("eval.lpips needs images that have a t")
        LPIPS.check(data.x.shape[1:])
        LPIPS()  # any failure to fetch its weights comes now


def encoding_once(run: Run, data: Sequences) -> Run:
    """The run, with an `encode` that keeps each item's code, and always compiles one batch size.

    The tables, diagnostics and pictures all encode the same items.
    """
    if not data.item_kind.dense:
        return run
    known: dict[bytes, np.ndarray] = {}
    batches = Batches.of(data)

    def encode(x: Any) -> Any:
        x = np.asarray(data.item_kind.inputs(np.asarray(x)))
        keys = [hashlib.sha256(item.tobytes()).digest() for item in x]
        new = np.array([row for row, key in enumerate(keys) if key not in known])
        if len(new):
            codes = batches.over(run.encode, x[new])
            known.update(zip((keys[row] for row in new), codes, strict=True))
        return jnp.asarray(np.stack([known[key] for key in keys]))

    return run._replace(encode=encode)


def trained_model(run: Run, data: Sequences) -> TrainedModel:
    """With `eval.item_count` items of the scored split."""
    config = run.config
    items = np.random.default_rng(config.seed).permutation(data.indices(config.eval.split))
    items = np.sort(items[: config.eval.item_count])
    return TrainedModel(config, run.model, run.variables, run.encode, run.decode, data, items)


def score_run(run: Run, data: Sequences) -> RunResults:
    trained = trained_model(run, data)
    results = _score_items(run, trained) if data.known_t is None else _score_triplets(run, trained)
    model = {"name": run.config.model.name, "prior": run.model.prior, "left_out": run.left_out}
    model |= (results.model or {}) | run.spec.diagnostics(trained)
    about = {"step": run.step, "settings": saved_settings(run.config)}
    return dataclasses.replace(results, model=model, run=about)


def _score_items(run: Run, trained: TrainedModel) -> RunResults:
    items, rows, primary, units, found = (run.spec.score_items or reconstruction_scores)(trained)
    protocol = {"cases": "items", "split": run.config.eval.split, "seed": run.config.seed}
    protocol |= {"primary_metric": primary, "units": units}
    cases = Units.of(trained.data.group, items[:, None])
    return RunResults(trained.data.summary(), protocol, cases, rows, model=dict(found))


def _score_triplets(run: Run, trained: TrainedModel) -> Results:
    settings, data, extras = run.config.eval, trained.data, {}
    common = {"split": settings.split, "seed": run.config.seed}
    labelled = labelled_items(run.config, data)
    score = functools.partial(
        evaluate,
        run.encode,
        run.decode,
        data,
        metrics={"lpips": LPIPS()} if settings.lpips else None,
        trained_on_t=labelled is not None,
        labelled=labelled,
        check_model=not run.model.decodes_in_range,
        progress=hosts.is_lead(),
        distributed=True,
        **common,
    )
    results = score(interpolators=run.interpolators, triplets=settings.triplets)
    if settings.paths:
        extras["paths"] = _score_paths(run, score)
    count = settings.analogies
    count = min(count, settings.path_triplets) if "geodesic" in settings.paths else count
    if data.item_kind.dense and len(sample_analogies(data, count=count, **common)):
        methods: Any = {"methods": analogy_methods(run), "steer": run.spec.steering(trained)}
        extras["analogies"] = evaluate_analogies(
            run.encode, run.decode, data, count=count, **methods, **common
        )
    return dataclasses.replace(results, extras=extras)


def _solver_options(run: Run) -> dict[str, Any]:
    settings = run.config.eval
    limits = {"segments": settings.path_segments, "max_iterations": settings.path_iterations}
    return limits | {"batch_size": _PATHS_AT_ONCE}


def find_path(run: Run, name: str, z1: Any, z2: Any) -> geometry.Geodesic:
    return PATHS[name](run.decode, z1, z2, **_solver_options(run))


def analogy_methods(run: Run) -> dict[str, Analogy]:
    def geodesic(a: Any, b: Any, c: Any) -> Any:
        return geometry.geodesic_analogy(run.decode, a, b, c, **_solver_options(run)).value

    methods = dict(ANALOGIES) if run.model.prior == "gaussian" else {"plain": ANALOGIES["plain"]}
    methods |= run.spec.analogies(run.model)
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
    parts = (results.data, results.protocol | {"converged": shares}, results.units, results.scores)
    return Scoreboard(*parts, own_metrics=results.own_metrics)
