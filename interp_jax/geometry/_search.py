"""Finds the inner points of paths of least discrete energy, then spaces them evenly.

A path is the straight line plus a sine series. Sines diagonalise the path's Laplacian, which is
the energy's Hessian in flat space, so with each scaled by its eigenvalue the number of L-BFGS
iterations does not grow with the number of segments. A path with few segments is solved first.
"""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int

from interp_jax.geometry import _lbfgs
from interp_jax.geometry._guards import ratio, root
from interp_jax.geometry.measures import energy_of

Ends = Float[Array, "paths dim"]
Inner = Float[Array, "paths inner dim"]
Squares = Float[Array, "paths segments"]
Measure = Callable[[Inner], Squares]  # the squared length of every segment

_COARSENING = 4
_FEWEST_SEGMENTS = 4
# The iterations over which progress is measured. The cheaper coarse ones get more patience.
_WINDOW, _COARSE_WINDOW = 3, 6
# The energy sees only the points, so they would zigzag freely wherever the decoder is nearly blind,
# to the cost of the path between them. A slight penalty on third differences stops that. It is 0
# for the straight line, and for a smooth path it shrinks faster than the energy's own error.
_STIFFNESS = 0.02
_SPEED_TOLERANCE = 0.02
_SPACING_PASSES = 10


def join(first: Array, inner: Array, last: Array) -> Array:
    """Each path's ends on either side of its inner rows."""
    return jnp.concatenate([first[:, None], inner, last[:, None]], axis=1)


def search(
    measure: Measure,
    z1: Ends,
    z2: Ends,
    segments: int,
    tolerance: float | Array,
    max_iterations: int | Array,
) -> tuple[Inner, Squares, Bool[Array, " paths"]]:
    """Each path's inner points, what `measure` says of them, and whether the search converged."""
    paths, dim = z1.shape
    span = jnp.linalg.norm(z2 - z1, axis=-1)[:, None, None]

    def inner_points(amplitudes: Inner) -> Inner:
        count = amplitudes.shape[1] + 1
        times = np.arange(1, count, dtype=z1.dtype)[None, :, None] / count
        line = z1[:, None] + times * (z2 - z1)[:, None]
        return line + span * (_sine_modes(count).astype(z1.dtype) @ amplitudes)

    def objective(flat: Float[Array, "paths size"]) -> Float[Array, " paths"]:
        amplitudes = flat.reshape(paths, flat.shape[1] // dim, dim)
        eigenvalues = _laplacian_eigenvalues(amplitudes.shape[1] + 1).astype(z1.dtype)
        roughness = jnp.sum(amplitudes**2, axis=-1) @ eigenvalues**2
        return energy_of(measure(inner_points(amplitudes))) * (1 + _STIFFNESS * roughness)

    straight = jnp.zeros((paths, (segments - 1) * dim), z1.dtype)
    proposal = None
    coarse_segments = -(-segments // _COARSENING)
    if coarse_segments >= _FEWEST_SEGMENTS:
        size = (coarse_segments - 1) * dim
        # Coarse iterations gain more for their cost, so they may take half of the work.
        allowed = max_iterations * _COARSENING // 2
        coarse = _lbfgs.minimise(
            objective, None, straight[:, :size], tolerance, _COARSE_WINDOW, allowed
        )
        proposal = straight.at[:, :size].set(coarse.best)
        max_iterations -= (allowed - coarse.unused) // _COARSENING
    fine = _lbfgs.minimise(objective, proposal, straight, tolerance, _WINDOW, max_iterations)
    points = join(z1, inner_points(fine.best.reshape(paths, segments - 1, dim)), z2)
    return *_space_evenly(measure, points, fine.value_at_origin), fine.converged


def _laplacian_eigenvalues(segments: int) -> Float[np.ndarray, " modes"]:
    return (2 * np.sin(np.pi * np.arange(1, segments) / (2 * segments))) ** 2


def _sine_modes(segments: int) -> Float[np.ndarray, "inner modes"]:
    """Sine waves at a path's inner points, each with energy 1/2 in flat space."""
    index = np.arange(1, segments)
    waves = np.sin(np.pi * np.outer(index, index) / segments)
    return waves * np.sqrt(2 / _laplacian_eigenvalues(segments)) / segments


class _Spacing(NamedTuple):
    passes: Int[Array, ""]
    places: Float[Array, "paths points"]  # to try next, as fractional indices of the old points
    inner: Inner
    squares: Squares
    unevenness: Float[Array, " paths"]


def _space_evenly(
    measure: Measure, points: Float[Array, "paths points dim"], most_energy: Float[Array, " paths"]
) -> tuple[Inner, Squares]:
    """Slides the inner points along their path towards segments of equal length.

    Least energy means constant speed on a smooth surface, but a segment that cuts across a crease
    comes out longer. The most even spacing found within `most_energy` is kept.
    """
    paths, count, _ = points.shape
    even = jnp.arange(count, dtype=points.dtype)

    def slide(state: _Spacing) -> _Spacing:
        places = state.places[:, 1:-1, None]
        index = jnp.clip(places.astype(int), 0, count - 2)
        before, after = (jnp.take_along_axis(points, index + i, axis=1) for i in (0, 1))
        inner = before + (places - index) * (after - before)
        squares = measure(inner)

        speeds = ratio(root(squares), root(squares).mean(-1, keepdims=True), 1)
        unevenness = jnp.abs(speeds - 1).max(-1)
        improves = (state.unevenness > _SPEED_TOLERANCE) & (unevenness < state.unevenness)
        keep = (state.passes == 0) | improves & (energy_of(squares) <= most_energy)
        reached = jnp.cumulative_sum(speeds, axis=-1, include_initial=True)
        return _Spacing(
            state.passes + 1,
            jax.vmap(jnp.interp, (None, 0, 0))(even, reached, state.places),
            jnp.where(keep[:, None, None], inner, state.inner),
            jnp.where(keep[:, None], squares, state.squares),
            jnp.where(keep, unevenness, state.unevenness),
        )

    def uneven(state: _Spacing) -> Bool[Array, ""]:
        return (state.passes < _SPACING_PASSES) & jnp.any(state.unevenness > _SPEED_TOLERANCE)

    unknown = jnp.full((paths, count - 1), jnp.inf, points.dtype)
    places = jnp.broadcast_to(even, (paths, count))
    start = _Spacing(jnp.zeros((), int), places, points[:, 1:-1], unknown, unknown[:, 0])
    final = jax.lax.while_loop(uneven, slide, start)
    return final.inner, final.squares
