"""The metric at a point, and what it measures: vectors, volumes and given paths."""

import jax.numpy as jnp
from jaxtyping import Array, Float

from interp_jax.geometry._batching import along_paths, at_points
from interp_jax.geometry._guards import root
from interp_jax.geometry._spaces import Decoder, Metric, Space, Vector, space_of
from interp_jax.interpolate._codes import Codes


def metric_tensor(
    decode: Decoder | None, z: Codes, *, metric: Metric | None = None
) -> Float[Array, "*batch dim dim"]:
    """G = J^T J, for the decoder's Jacobian J at z. It costs D passes through the decoder.

    Args:
        decode, metric: The decoder, or None and a metric, as for `geodesic`.
        z: The points, (..., D).

    >>> metric_tensor(lambda z: 3 * z, [0, 0]).tolist()
    [[9.0, 0.0], [0.0, 9.0]]

    References:
        Shao, Kumar and Fletcher, The Riemannian Geometry of Deep Generative Models, 2017.
    """
    space = space_of(decode, metric)
    return at_points(type(space).tensor, space, z, derivatives=1)


def metric_product(
    decode: Decoder | None, z: Codes, v: Codes, *, metric: Metric | None = None
) -> Float[Array, "*batch dim"]:
    """G v, without forming a decoder's G.

    Args:
        decode, metric: The decoder, or None and a metric, as for `geodesic`.
        z, v: The points, and a vector at each, (..., D).

    >>> metric_product(lambda z: 3 * z, [0, 0], [1, 2]).tolist()
    [9.0, 18.0]
    """
    space = space_of(decode, metric)
    return at_points(type(space).product, space, z, v)


def inner_product(
    decode: Decoder | None, z: Codes, u: Codes, v: Codes, *, metric: Metric | None = None
) -> Float[Array, "*batch"]:
    """u^T G v.

    Args:
        decode, metric: The decoder, or None and a metric, as for `geodesic`.
        z, u, v: The points, and two vectors at each, (..., D).

    >>> inner_product(lambda z: 3 * z, [0, 0], [1, 0], [2, 5]).item()
    18.0
    """
    return at_points(_inner_product, space_of(decode, metric), z, u, v)


def norm(
    decode: Decoder | None, z: Codes, v: Codes, *, metric: Metric | None = None
) -> Float[Array, "*batch"]:
    """sqrt(v^T G v): how fast the decoded output moves when z moves with velocity v.

    Args:
        decode, metric: The decoder, or None and a metric, as for `geodesic`.
        z, v: The points, and a vector at each, (..., D).

    >>> norm(lambda z: 3 * z, [0, 0], [3, 4]).item()
    15.0
    """
    space = space_of(decode, metric)
    return root(at_points(type(space).squared_norm, space, z, v))


def log_volume_element(
    decode: Decoder | None, z: Codes, *, metric: Metric | None = None
) -> Float[Array, "*batch"]:
    """log sqrt(det G), which stays in range at large D.

    Args:
        decode, metric: The decoder, or None and a metric, as for `geodesic`.
        z: The points, (..., D).

    >>> round(log_volume_element(jnp.exp, [1, 2]).item(), 3)
    3.0

    References:
        Chen et al., Metrics for Deep Generative Models, 2017.
    """
    return at_points(_log_volume_element, space_of(decode, metric), z, derivatives=1)


def volume_element(
    decode: Decoder | None, z: Codes, *, metric: Metric | None = None
) -> Float[Array, "*batch"]:
    """sqrt(det G): how much the decoder magnifies volume at z.

    Args:
        decode, metric: The decoder, or None and a metric, as for `geodesic`.
        z: The points, (..., D).

    >>> round(volume_element(jnp.exp, [0, 1]).item(), 3)
    2.718

    References:
        Chen et al., Metrics for Deep Generative Models, 2017.
    """
    return jnp.exp(log_volume_element(decode, z, metric=metric))


def length(
    decode: Decoder | None, points: Codes, *, metric: Metric | None = None
) -> Float[Array, "*batch"]:
    """The length of each path, summed over its segments.

    Args:
        decode, metric: The decoder, or None and a metric, as for `geodesic`.
        points: The paths, (..., points, D).

    >>> length(lambda z: 3 * z, [[0, 0], [3, 4], [3, 5]]).item()
    18.0
    """
    return root(along_paths(_squared_steps, space_of(decode, metric), points)).sum(-1)


def energy(
    decode: Decoder | None, points: Codes, *, metric: Metric | None = None
) -> Float[Array, "*batch"]:
    """Half the mean squared speed of each path, passing `points` at equal steps of unit time.

    Args:
        decode, metric: The decoder, or None and a metric, as for `geodesic`.
        points: The paths, (..., points, D).

    >>> energy(lambda z: 3 * z, [[0], [1], [2]]).item()
    18.0

    References:
        Shao, Kumar and Fletcher, The Riemannian Geometry of Deep Generative Models, 2017.
    """
    return energy_of(along_paths(_squared_steps, space_of(decode, metric), points))


def energy_of(squared_steps: Float[Array, "*batch segments"]) -> Float[Array, "*batch"]:
    return squared_steps.shape[-1] / 2 * squared_steps.sum(-1)


def _inner_product(space: Space, z: Vector, u: Vector, v: Vector) -> Float[Array, ""]:
    return u @ space.product(z, v)


def _log_volume_element(space: Space, z: Vector) -> Float[Array, ""]:
    # Rounding can leave a singular metric's smallest eigenvalues just below zero.
    return jnp.sum(jnp.log(jnp.maximum(jnp.linalg.eigvalsh(space.tensor(z)), 0))) / 2


def _squared_steps(space: Space, points: Float[Array, "points dim"]) -> Float[Array, " points-1"]:
    return space.squared_steps(points, space.embed(points))
