"""Everything that a run's `eval` settings ask to be scored."""

import dataclasses
import functools
from typing import Any

import numpy as np

from interp_jax import geometry, hosts
from interp_jax.data.sequences import Sequences
from interp_jax.evaluation.analogies import ANALOGIES, Analogy, evaluate_analogies, sample_analogies
from interp_jax.evaluation.codes import Interpolator
from interp_jax.evaluation.protocol import evaluate
from interp_jax.evaluation.results import Results
from interp_jax.evaluation.scoreboard import Scoreboard
from interp_jax.graphs import Snapshots
from interp_jax.recipe import PATHS
from interp_jax.run import Run
from interp_jax.workdir import stored_settings

_PATHS_AT_ONCE = 8


def score_run(run: Run, data: Sequences) -> Results:
    settings, extras = run.config.eval, {}
    common = {"split": settings.split, "seed": run.config.seed}
    score = functools.partial(
        evaluate, run.encode, run.decode, data, progress=hosts.is_lead(), distributed=True, **common
    )
    results = score(interpolators=run.interpolators, triplets=settings.triplets)
    if settings.paths:
        extras["paths"] = _score_paths(run, score)
    count = settings.analogies
    count = min(count, settings.path_triplets) if "geodesic" in settings.paths else count
    if not isinstance(data.x, Snapshots) and len(sample_analogies(data, count=count, **common)):
        extras["analogies"] = evaluate_analogies(
            run.encode, run.decode, data, methods=analogy_methods(run), count=count, **common
        )
    about = {"step": run.step, "settings": stored_settings(run.config)}
    return dataclasses.replace(results, run=about, extras=extras)


def _solver_options(run: Run) -> dict[str, Any]:
    settings = run.config.eval
    limits = {"segments": settings.path_segments, "max_iterations": settings.path_iterations}
    return limits | {"batch_size": _PATHS_AT_ONCE}


def find_path(run: Run, name: str, z1: Any, z2: Any) -> geometry.Geodesic:
    return PATHS[name](run.decode, z1, z2, **_solver_options(run))


def analogy_methods(run: Run) -> dict[str, Analogy]:
    def geodesic(a: Any, b: Any, c: Any) -> Any:
        return geometry.geodesic_analogy(run.decode, a, b, c, **_solver_options(run)).value

    return ANALOGIES | ({"geodesic": geodesic} if "geodesic" in run.config.eval.paths else {})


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
