"""Geodesic and realism paths as interpolators, `f(z1, z2, lam)`."""

import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from interp_jax import interpolate
from interp_jax.geometry._guards import ratio
from interp_jax.geometry._spaces import Decoder
from interp_jax.geometry.geodesics import Geodesic, geodesic
from interp_jax.geometry.realism import realism_path
from interp_jax.interpolate._codes import Codes, as_array, broadcast_batches, broadcast_codes

Interpolator = Callable[[Codes, Codes, Codes], Float[Array, "*batch dim"]]

# Added to each segment's length, relative to the mean, so that one of length 0 is still passed.
_LEAST_SHARE = 1e-4


def geodesic_interpolator(decode: Decoder | None, **options: Any) -> Interpolator:
    """An interpolator that moves at constant speed along the geodesic.

    `decode` and the options are those of `geodesic`.

    >>> round(geodesic_interpolator(jnp.exp)([0], [1], 0.5).item(), 2)  # log((1 + e) / 2)
    0.62

    References:
        Shao, Kumar and Fletcher, The Riemannian Geometry of Deep Generative Models, 2017.
    """
    return functools.partial(_follow, functools.partial(geodesic, decode, **options))


def realism_interpolator(decode: Decoder | None, **options: Any) -> Interpolator:
    """An interpolator that moves along the realism path.

    `decode` and the options are those of `realism_path`.

    >>> realism_interpolator(jnp.exp)([0], [1], [0.25, 0.5, 0.75]).shape
    (3, 1)

    References:
        Struski et al., Feature-Based Interpolation and Geodesics in the Latent Spaces of Generative
        Models, 2023.
    """
    return functools.partial(_follow, functools.partial(realism_path, decode, **options))


def point_along(path: Geodesic, lam: Codes) -> Float[Array, "*batch dim"]:
    """The point at a given share of a path's length.

    Args:
        path: What `geodesic` or `realism_path` returned.
        lam: The share, which broadcasts against the paths. The ends are exact, and values outside
            [0, 1] continue the first or last segment.

    >>> point_along(geodesic(jnp.exp, [0], [1]), [0, 1]).tolist()
    [[0.0], [1.0]]
    """
    return _point_along(path.points, path.segment_lengths, jnp.asarray(as_array(lam)))


def _follow(
    find_path: Callable[[Codes, Codes], Geodesic], z1: Codes, z2: Codes, lam: Codes
) -> Float[Array, "*batch dim"]:
    z1, z2 = broadcast_codes(z1, z2)
    return point_along(find_path(z1, z2), lam).astype(z1.dtype)


@jax.jit
def _point_along(
    points: Float[Array, "*paths points dim"],
    lengths: Float[Array, "*paths points-1"],
    lam: Array,
) -> Float[Array, "*batch dim"]:
    batch = broadcast_batches(points.shape[:-2], lam.shape)
    new_axes = tuple(range(len(batch) + 2 - points.ndim))
    points, lengths = jnp.expand_dims(points, new_axes), jnp.expand_dims(lengths, new_axes)
    lam = jnp.broadcast_to(lam, batch)[..., None].astype(points.dtype)

    shares = ratio(lengths, lengths.mean(-1, keepdims=True), 1) + _LEAST_SHARE
    knots = jnp.cumulative_sum(shares, axis=-1, include_initial=True)
    knots = (knots / knots[..., -1:]).at[..., -1].set(1)
    segment = jnp.sum(knots[..., 1:-1] <= lam, axis=-1, keepdims=True)
    start, end = (jnp.take_along_axis(knots, segment + i, axis=-1) for i in (0, 1))
    before, after = (jnp.take_along_axis(points, segment[..., None] + i, axis=-2) for i in (0, 1))
    within = jnp.where(lam == end, 1, ratio(lam - start, end - start, 0))
    return interpolate.linear(before[..., 0, :], after[..., 0, :], within[..., 0])
