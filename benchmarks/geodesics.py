"""Time to reach the energy of stochman's geodesics.

Both sides get the same decoder weights, the same batch of ends and the 20 points at which stochman
measures a path. Ours gets just enough iterations to bring its mean energy down to stochman's, both
at those points and at four times as many, so that it gains nothing from what lies between them.
"""

import itertools
from argparse import Namespace
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import jax
import numpy as np

import interp_jax
from benchmarks.race import Contest, Rival, both_ways, race
from benchmarks.runs import trained
from benchmarks.steps import plain
from benchmarks.worker import Entrant
from interp_jax import geometry
from interp_jax.data.triplets import sample_triplets

SEGMENTS, REFINEMENT, MOST_ITERATIONS = 19, 4, 200


def _mlp(layers: Any, z: jax.Array) -> jax.Array:
    for matrix, bias in layers[:-1]:
        z = jax.numpy.tanh(z @ matrix + bias)
    return jax.nn.sigmoid(z @ layers[-1][0] + layers[-1][1])


def _decoder(model: Any) -> Callable[[Any], jax.Array]:
    """From an MLP's layers, or a work directory."""
    if isinstance(model, str):
        return interp_jax.load(model).decode
    return jax.tree_util.Partial(_mlp, jax.device_put(model))


def ours(model: Any, ends: np.ndarray, iterations: int) -> Entrant:
    decode = _decoder(model)
    solve = partial(geometry.geodesic, decode, *ends, segments=SEGMENTS, max_iterations=iterations)
    return Entrant(
        lambda: jax.block_until_ready(solve()),
        lambda _: {"outputs": np.reshape(decode(ends[0]), (len(ends[0]), -1))},
    )


def _subdivided(points: np.ndarray) -> np.ndarray:
    shares = np.arange(REFINEMENT, dtype=np.float32)[:, None] / REFINEMENT
    between = points[:, :-1, None] + shares * np.diff(points, axis=1)[:, :, None]
    return np.concatenate([between.reshape(len(points), -1, points.shape[-1]), points[:, -1:]], 1)


def _contest(name: str, model: Any, weights: Any, ends: np.ndarray) -> Contest:
    decode = _decoder(model)

    def energies(dense: np.ndarray) -> np.ndarray:
        """The mean at the 20 points, and at all of them."""
        outputs = np.reshape(decode(np.concatenate(dense)), (*dense.shape[:2], -1))
        steps = [np.diff(outputs[:, ::stride], axis=1) for stride in (REFINEMENT, 1)]
        return np.array([s.shape[1] / 2 * np.square(s).sum((1, 2)).mean() for s in steps])

    theirs = Rival("peers.geodesics:solve", (weights, ends, SEGMENTS * REFINEMENT + 1, False))
    target = energies(race(Contest(name, theirs, {}, rounds=0))["ours"].answer["points"])
    iterations = 0
    while iterations < MOST_ITERATIONS:
        path = geometry.geodesic(decode, *ends, segments=SEGMENTS, max_iterations=iterations)
        if (energies(_subdivided(np.asarray(path.points))) <= target).all():
            peers = both_ways("stochman", "peers.geodesics:solve", weights, ends, 0)
            own = Rival("geodesics:ours", (model, ends, iterations))
            return Contest(name, own, peers, "10x", rounds=1)
        iterations += 1 + iterations // 8
    raise ValueError(f"{name}: stochman's energy was not reached in {iterations} iterations")


def _random_mlp(dim: int, name: str) -> Contest:
    rng = np.random.default_rng(dim)
    layers = [
        (np.float32(rng.normal(size=(m, n)) * np.sqrt(2 / m)), np.float32(0.1 * rng.normal(size=n)))
        for m, n in itertools.pairwise([dim, 256, 512, 784])
    ]
    ends = np.float32(np.random.default_rng(1).normal(size=(2, 16, dim)))
    return _contest(name, layers, layers, ends)


def _trained_cnn(scratch: Path, dim: int, name: str) -> Contest:
    run = trained(scratch, "quickstart", {"model.latent_dim": dim}, steps=500)
    data = run.read_data()
    items = sample_triplets(data, "test", 4, 0).items
    ends = np.stack([run.encode(data.x[items[:, end]]) for end in (0, 2)])
    return _contest(name, run.workdir, plain(run.variables), ends)


def contests(flags: Namespace, scratch: Path) -> dict[str, Callable[[str], Contest]]:
    kinds = {"MLP, 16 paths": _random_mlp, "CNN, 4 paths": partial(_trained_cnn, scratch)}
    return {
        f"Geodesics, {kind}, D {dim}": partial(build, dim)
        for kind, build in kinds.items()
        for dim in (2, 32, 512)
    }
