"""Parallel transport and what is built on it: exponential and log maps, and analogy.

All of it moves in discrete steps between tangent spaces, so it sees the creases of a piecewise
linear decoder. `damping` is the share of the metric's scale below which a direction counts as
invisible to the decoder; a vector's part in such directions is carried unturned.
"""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from interp_jax.errors import InputError
from interp_jax.geometry._batching import as_codes, as_path, map_rows
from interp_jax.geometry._guards import ratio, root
from interp_jax.geometry._spaces import Decoder, Metric, Space, Vector, space_of
from interp_jax.geometry.geodesics import BATCH_SIZE, FINE_TOLERANCE, SEGMENTS, Solution, geodesic
from interp_jax.interpolate._codes import Codes

DAMPING = 1e-3

_SPEED_TOLERANCE = 0.1


class _Flight(NamedTuple):
    position: Vector
    velocity: Vector
    velocity_at: Vector  # the point whose tangent space holds the velocity


def parallel_transport(
    decode: Decoder | None,
    points: Codes,
    v: Codes,
    *,
    metric: Metric | None = None,
    damping: float = DAMPING,
    batch_size: int = BATCH_SIZE,
) -> Float[Array, "*batch dim"]:
    """Carries a vector from the first point of each path to the last.

    Args:
        decode, metric: The decoder, or None and a metric, as for `geodesic`.
        points: The paths, (..., points, D).
        v: The vector at the first point, (..., D).
        damping: The share of the metric's scale below which a direction counts as invisible.
        batch_size: How many rows are worked on at a time, which bounds the memory.

    >>> round(parallel_transport(jnp.exp, [[0], [0.5], [1]], [1]).item(), 3)  # 1 / e
    0.368

    References:
        Shao, Kumar and Fletcher, The Riemannian Geometry of Deep Generative Models, 2017.
    """
    paths, vectors = as_codes(as_path(points), as_codes(v)[0][..., None, :])
    shared = (space_of(decode, metric), damping)
    return map_rows(_transport, shared, [paths, vectors[..., 0, :]], paths.shape[:-2], batch_size)


def exp_map(
    decode: Decoder | None,
    z: Codes,
    v: Codes,
    *,
    metric: Metric | None = None,
    segments: int = SEGMENTS,
    damping: float = DAMPING,
    batch_size: int = BATCH_SIZE,
) -> Solution:
    """Where the geodesic that leaves z with velocity v is after unit time.

    Args:
        decode, metric: The decoder, or None and a metric, as for `geodesic`.
        z, v: The points, and a vector at each, (..., D).
        segments: The number of steps.
        damping, batch_size: As for `parallel_transport`.

    Returns:
        The point, and whether the path covered the length of v to within 10%. It does not when the
        steps are too long, or when it runs off the edge of what the decoder can produce.

    >>> round(exp_map(jnp.exp, [0], [1]).value.item(), 2)  # log 2
    0.69

    References:
        Shao, Kumar and Fletcher, The Riemannian Geometry of Deep Generative Models, 2017.
    """
    if segments < 1:
        raise InputError(f"A path needs at least 1 segment, not {segments}.")
    arrays = as_codes(z, v)
    shared = (space_of(decode, metric), damping, jnp.full(segments, 1 / segments, arrays[0].dtype))
    return map_rows(_shoot, shared, arrays, arrays[0].shape[:-1], batch_size)


def log_map(
    decode: Decoder | None,
    z1: Codes,
    z2: Codes,
    *,
    metric: Metric | None = None,
    damping: float = DAMPING,
    tolerance: float = FINE_TOLERANCE,
    batch_size: int = BATCH_SIZE,
    **options: Any,
) -> Solution:
    """The velocity with which the geodesic to z2 leaves z1.

    Args:
        decode, z1, z2, metric, batch_size, options: As for `geodesic`.
        damping: As for `parallel_transport`.
        tolerance: As for `geodesic`, but small for any D: a velocity needs exact points.

    >>> round(log_map(jnp.exp, [0], [1]).value.item(), 3)  # e - 1
    1.718

    References:
        Shao, Kumar and Fletcher, The Riemannian Geometry of Deep Generative Models, 2017.
    """
    path = geodesic(
        decode, z1, z2, metric=metric, tolerance=tolerance, batch_size=batch_size, **options
    )
    shared = (space_of(decode, metric), damping)
    arrays = [path.points, path.length]
    velocity = map_rows(_initial_velocity, shared, arrays, path.length.shape, batch_size)
    return Solution(velocity, path.converged)


def geodesic_analogy(
    decode: Decoder | None,
    a: Codes,
    b: Codes,
    c: Codes,
    *,
    metric: Metric | None = None,
    segments: int = SEGMENTS,
    damping: float = DAMPING,
    tolerance: float = FINE_TOLERANCE,
    batch_size: int = BATCH_SIZE,
    **options: Any,
) -> Solution:
    """a is to b as c is to what, in the decoder's geometry?

    The velocity from a towards b is carried along the geodesic from a to c, then followed.

    Args:
        a, b, c: The codes, (..., D).
        decode, metric, segments, batch_size, options: As for `geodesic`.
        damping: As for `parallel_transport`.
        tolerance: As for `log_map`.

    >>> round(geodesic_analogy(jnp.exp, [0], [1], [1]).value.item(), 2)  # log(2 e - 1)
    1.49

    References:
        Shao, Kumar and Fletcher, The Riemannian Geometry of Deep Generative Models, 2017.
    """
    a, b, c = as_codes(a, b, c)
    shared: dict[str, Any] = {"metric": metric, "batch_size": batch_size}
    options |= {"segments": segments, "tolerance": tolerance, **shared}
    change = log_map(decode, a, b, damping=damping, **options)
    route = geodesic(decode, a, c, **options)
    carried = parallel_transport(decode, route.points, change.value, damping=damping, **shared)
    answer = exp_map(decode, c, carried, segments=segments, damping=damping, **shared)
    return Solution(answer.value, change.converged & route.converged & answer.converged)


def _transport(
    space: Space, damping: Float[Array, ""], points: Float[Array, "points dim"], v: Vector
) -> Vector:
    def step(v: Vector, segment: tuple[Vector, Vector]) -> tuple[Vector, None]:
        return space.carry(*segment, v, damping), None

    return jax.lax.scan(step, v, (points[:-1], points[1:]))[0]


def _shoot(
    space: Space,
    damping: Float[Array, ""],
    durations: Float[Array, " segments"],
    z: Vector,
    v: Vector,
) -> Solution:
    """Leapfrog: each segment takes the velocity that transport gives at its middle."""

    def step(state: _Flight, duration: Float[Array, ""]) -> tuple[_Flight, Vector]:
        middle = state.position + duration / 2 * state.velocity
        velocity = space.carry(state.velocity_at, middle, state.velocity, damping)
        position = state.position + duration * velocity
        return _Flight(position, velocity, middle), position

    end, positions = jax.lax.scan(step, _Flight(z, v, z), durations)
    points = jnp.concatenate([z[None], positions])
    covered = root(space.squared_steps(points, space.embed(points))).sum()
    speed = root(space.squared_norm(z, v))
    return Solution(end.position, jnp.abs(covered - speed) <= _SPEED_TOLERANCE * speed)


def _initial_velocity(
    space: Space,
    damping: Float[Array, ""],
    points: Float[Array, "points dim"],
    length: Float[Array, ""],
) -> Vector:
    """The first segment's velocity belongs to its middle, so it is carried back to the start."""
    start, step = points[0], points[1] - points[0]
    velocity = space.carry(start + step / 2, start, (len(points) - 1) * step, damping)
    return velocity * ratio(length, root(space.squared_norm(start, velocity)), 1)
