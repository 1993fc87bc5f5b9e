"""Shortest paths between codes, and their lengths."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float

from interp_jax.errors import InputError
from interp_jax.geometry._batching import Closure, as_closure, as_codes, compiled, map_chunks
from interp_jax.geometry._guards import root
from interp_jax.geometry._search import Ends, Inner, Measure, Squares, join, search
from interp_jax.geometry._spaces import Decoder, Metric, Space, space_of
from interp_jax.geometry.measures import energy_of
from interp_jax.interpolate._codes import Codes

Cost = Callable[[Float[Array, "*batch dim"]], Float[Array, "*batch"]]

SEGMENTS = 32
BATCH_SIZE = 16
# In a few dimensions the search soon reaches the minimum. In many it crawls on for hundreds of
# iterations, along directions that the decoder barely sees, so it stops at that plateau.
FINE_TOLERANCE, _PLATEAU_TOLERANCE, _FEW_DIMENSIONS = 1e-4, 1e-2, 4


class Geodesic(NamedTuple):
    """A path from z1 to z2 through points at equal steps of time."""

    points: Float[Array, "*batch points dim"]
    length: Float[Array, "*batch"]
    energy: Float[Array, "*batch"]  # length^2 / 2 at constant speed, and more otherwise
    converged: Bool[Array, "*batch"]
    segment_lengths: Float[Array, "*batch points-1"]


class Solution(NamedTuple):
    """An answer that rests on iterations, and whether they all converged."""

    value: Float[Array, "..."]
    converged: Bool[Array, "*batch"]


def geodesic(
    decode: Decoder | None,
    z1: Codes,
    z2: Codes,
    *,
    metric: Metric | None = None,
    cost: Cost | None = None,
    segments: int = SEGMENTS,
    tolerance: float | None = None,
    max_iterations: int = 200,
    batch_size: int = BATCH_SIZE,
) -> Geodesic:
    """The locally shortest path between each pair of codes, with no more energy than the line.

    Args:
        decode: Maps codes (B, D) to outputs (B, ...). None if `metric` is given.
        z1, z2: The ends, (..., D). Their leading axes broadcast.
        metric: Maps a code (D,) to a (D, D) matrix, or a batch to a batch.
        cost: Maps codes (..., D) to positive factors (...) on the length travelled there.
        segments: The path has this many segments and one more point.
        tolerance: Converged means that three iterations gained less than this share of the energy.
            The default is 1e-4 for D up to 4, and 1e-2 above.
        max_iterations: The limit on iterations. Those on the first, coarse path count a quarter.
        batch_size: How many paths are solved at a time, which bounds the memory.

    >>> path = geodesic(jnp.exp, [0], [1])
    >>> path.points.shape, round(path.length.item(), 3)
    ((33, 1), 1.718)

    References:
        Shao, Kumar and Fletcher, The Riemannian Geometry of Deep Generative Models, 2017.
    """
    space = space_of(decode, metric)
    if segments < 2:
        raise InputError(f"A path needs at least 2 segments, not {segments}.")
    factor = None if cost is None else as_closure(cost)
    z1, z2 = as_codes(z1, z2)
    if tolerance is None:
        tolerance = FINE_TOLERANCE if z1.shape[-1] <= _FEW_DIMENSIONS else _PLATEAU_TOLERANCE
    return _solve(space, factor, z1, z2, segments, tolerance, max_iterations, batch_size)


def distance(decode: Decoder | None, z1: Codes, z2: Codes, **options: Any) -> Solution:
    """The length of the geodesic, and whether its search converged.

    The arguments are those of `geodesic`.

    >>> round(distance(jnp.exp, [0], [1]).value.item(), 3)
    1.718

    References:
        Shao, Kumar and Fletcher, The Riemannian Geometry of Deep Generative Models, 2017.
    """
    path = geodesic(decode, z1, z2, **options)
    return Solution(path.length, path.converged)


@compiled("segments", "batch_size")
def _solve(
    space: Space,
    cost: Closure | None,
    z1: Float[Array, "*batch dim"],
    z2: Float[Array, "*batch dim"],
    segments: int,
    tolerance: float | Array,
    max_iterations: int | Array,
    batch_size: int,
) -> Geodesic:
    def solve_chunk(z1: Ends, z2: Ends) -> Geodesic:
        # The energy is stationary in the inner points, so its gradient need not see the search.
        frozen = jax.lax.stop_gradient((space, cost, z1, z2))
        inner, squares, converged = search(
            _measure_between(*frozen), *frozen[2:], segments, tolerance, max_iterations
        )
        squares = _with_gradient_of(squares, _measure_between(space, cost, z1, z2)(inner))
        lengths = root(squares)
        return Geodesic(
            join(z1, inner, z2), lengths.sum(-1), energy_of(squares), converged, lengths
        )

    return map_chunks(solve_chunk, z1.shape[:-1], (z1, z2), batch_size)


@jax.custom_jvp
def _with_gradient_of(value: Squares, same_value: Squares) -> Squares:
    """Unless a gradient is taken, the compiler drops the work behind `same_value`."""
    return value


_with_gradient_of.defjvp(lambda primals, tangents: (_with_gradient_of(*primals), tangents[1]))


def _measure_between(space: Space, cost: Closure | None, z1: Ends, z2: Ends) -> Measure:
    """Squared segment lengths as a function of the inner points. The ends are decoded once."""

    def embed(points: Inner) -> Array:  # as one batch, the form that decoders are tuned for
        rows = space.embed(points.reshape(-1, points.shape[-1]))
        return rows.reshape(points.shape[:2] + rows.shape[1:])

    embedded_ends = embed(jnp.stack([z1, z2], axis=1))

    def measure(inner: Inner) -> Squares:
        points = join(z1, inner, z2)
        embedded = join(embedded_ends[:, 0], embed(inner), embedded_ends[:, 1])
        squares = jax.vmap(space.squared_steps)(points, embedded)
        if cost is None:
            return squares
        at_points, midway = cost(points), cost((points[:, :-1] + points[:, 1:]) / 2)
        return squares * ((at_points[:, :-1] + 4 * midway + at_points[:, 1:]) / 6) ** 2

    return measure
