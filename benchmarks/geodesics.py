"""Geodesics beside stochman's, each with its default arguments.

Both sides get the same decoder weights and the same batch of ends. A row's name ends with our mean
energy as a share of stochman's. That is measured at the 20 points which stochman optimises, and at
four times as many, and the share that is worse for us is shown.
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

_STOCHMAN_SEGMENTS, _REFINEMENT = 19, 4


def _mlp(layers: Any, z: jax.Array) -> jax.Array:
    for matrix, bias in layers[:-1]:
        z = jax.numpy.tanh(z @ matrix + bias)
    return jax.nn.sigmoid(z @ layers[-1][0] + layers[-1][1])


def _decoder(model: Any) -> Callable[[Any], jax.Array]:
    """From an MLP's layers, or a work directory."""
    if isinstance(model, str):
        return interp_jax.load(model).decode
    return jax.tree_util.Partial(_mlp, jax.device_put(model))


def ours(model: Any, ends: np.ndarray) -> Entrant:
    decode = _decoder(model)
    return Entrant(
        lambda: jax.block_until_ready(geometry.geodesic(decode, *ends)),
        lambda _: {"outputs": np.reshape(decode(ends[0]), (len(ends[0]), -1))},
    )


def _contest(name: str, model: Any, weights: Any, ends: np.ndarray) -> Contest:
    decode = _decoder(model)

    def energies(points: np.ndarray) -> np.ndarray:
        outputs = np.reshape(decode(np.concatenate(points)), (*points.shape[:2], -1))
        steps = [np.diff(outputs[:, ::stride], axis=1) for stride in (_REFINEMENT, 1)]
        return np.array([np.square(step).sum() for step in steps])

    times = np.linspace(0, 1, _STOCHMAN_SEGMENTS * _REFINEMENT + 1)
    spline = Rival("peers.geodesics:solve", (weights, ends, len(times), False))
    theirs = race(Contest(name, spline, {}, rounds=0))["ours"].answer["points"]
    path = geometry.geodesic(decode, *ends)
    own = np.swapaxes(geometry.point_along(path, times[:, None]), 0, 1)
    share = np.max(energies(own) / energies(theirs))
    name += f" (energy {share:.3f}, {path.converged.mean():.0%} converged)"
    peers = both_ways("stochman", "peers.geodesics:solve", weights, ends, 0)
    return Contest(name, Rival("geodesics:ours", (model, ends)), peers, rounds=1, as_command=False)


def _random_mlp(dim: int, name: str) -> Contest:
    rng = np.random.default_rng(dim)
    layers = [
        (np.float32(rng.normal(size=(m, n)) * np.sqrt(2 / m)), np.float32(0.1 * rng.normal(size=n)))
        for m, n in itertools.pairwise([dim, 256, 512, 784])
    ]
    ends = np.float32(np.random.default_rng(1).normal(size=(2, 16, dim)))
    return _contest(name, layers, layers, ends)


def _trained_cnn(scratch: Path, dim: int, name: str) -> Contest:
    run = trained(scratch, "shapenet", {"data.image_size": 64, "model.latent_dim": dim}, steps=500)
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
