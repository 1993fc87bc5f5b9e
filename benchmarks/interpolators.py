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
from benchmarks.race import Contest, Rival, both_ways
from benchmarks.worker import Entrant
from interp_jax.interpolate import INTERPOLATORS

SHAPES = {"100,000 x 512": (100_000, 512), "661 x 512 as one": (1, 661 * 512)}


def ours(name: str, shape: tuple[int, int], gradient: bool) -> Entrant:
    def once(z1: Any, z2: Any, lam: Any, back: Any) -> list[jax.Array]:
        z, pull = jax.vjp(lambda *ends: INTERPOLATORS[name](*ends, lam[:, 0]), z1, z2)
        return [z, *(pull(back) if gradient else ())]

    run = partial(jax.jit(once), *map(jnp.array, draws.codes(shape)))
    return Entrant(
        lambda: jax.block_until_ready(run()),
        lambda results: {str(k): np.asarray(array[:100]) for k, array in enumerate(results)},
    )


def _contest(rule: str, shape: tuple[int, int], gradient: bool, name: str) -> Contest:
    peers = both_ways("PyTorch", "peers.interpolators:with_pytorch", rule, shape, gradient)
    if not gradient:
        peers["NumPy"] = Rival("peers.interpolators:with_numpy", (rule, shape))
    own = Rival("interpolators:ours", (rule, shape, gradient))
    moved = (6 if gradient else 3) * 4 * shape[0] * shape[1] * (shape[0] > 1)
    return Contest(name, own, peers, least_bytes=moved, as_command=False)


def contests(flags: Namespace, scratch: Path) -> dict[str, Callable[[str], Contest]]:
    return {
        f"{rule}{' with gradient' * gradient}, {size}": partial(_contest, rule, shape, gradient)
        for size, shape in SHAPES.items()
        for rule in INTERPOLATORS
        for gradient in (False, True)
    }
