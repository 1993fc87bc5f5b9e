"""Each interpolator, alone and with its gradient in both ends. Every call returns new arrays."""

from argparse import Namespace
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from benchmarks import draws
from benchmarks.race import COMPILED, Contest, Rival, both_ways
from benchmarks.worker import Entrant
from interp_jax.interpolate import INTERPOLATORS

SHAPES = {"100,000 x 512": (100_000, 512), "661 x 512 as one": (1, 661 * 512), "1 x 512": (1, 512)}
_SMALL, _IN_A_LOOP = (1, 512), 1000


def ours(name: str, shape: tuple[int, int], gradient: bool) -> Entrant:
    def once(z1: Any, z2: Any, lam: Any, back: Any) -> list[jax.Array]:
        z, pull = jax.vjp(lambda *ends: INTERPOLATORS[name](*ends, lam[:, 0]), z1, z2)
        return [z, *(pull(back) if gradient else ())]

    def looped(*arrays: Any) -> list[jax.Array]:
        """Each turn has inputs of its own, so that nothing can be hoisted out of the loop."""
        return [rows[:, 0] for rows in jax.lax.map(lambda own: once(*own), arrays)]

    arrays, function = draws.codes(shape), once
    if shape == _SMALL:
        arrays, function = [np.stack([array] * _IN_A_LOOP) for array in arrays], looped
    run = partial(jax.jit(function), *map(jnp.array, arrays))
    return Entrant(
        lambda: jax.block_until_ready(run()),
        lambda results: {
            str(k): np.asarray(array[: min(shape[0], 100)]) for k, array in enumerate(results)
        },
    )


def _contest(rule: str, shape: tuple[int, int], gradient: bool, name: str) -> Contest:
    peers = both_ways("PyTorch", "peers.interpolators:with_pytorch", rule, shape, gradient)
    if not gradient:
        peers["NumPy"] = Rival("peers.interpolators:with_numpy", (rule, shape))
    own = Rival("interpolators:ours", (rule, shape, gradient))
    if shape == _SMALL:
        del peers["PyTorch" + COMPILED]  # its guards alone take longer than the eager call
        return Contest(name, own._replace(units=_IN_A_LOOP), peers, target="")
    moved = (6 if gradient else 3) * 4 * shape[0] * shape[1] * (shape[0] > 1)
    target = "1x" if rule == "linear" else "2x"
    return Contest(name, own, peers, target, least_bytes=moved)


def contests(flags: Namespace, scratch: Path) -> dict[str, Callable[[str], Contest]]:
    return {
        f"{rule}{' with gradient' * gradient}, {size}": partial(_contest, rule, shape, gradient)
        for size, shape in SHAPES.items()
        for rule in INTERPOLATORS
        for gradient in (False, True)
    }
