"""Closed-form paths between two latent codes. Needs jax alone.

Every interpolator is `f(z1, z2, lam, *, axis=-1)`. `axis` names the latent axis, or several to
be treated as one vector. The other axes of `z1` and `z2` broadcast against each other and against
`lam`, so `lam` of shape (B,) goes with `z` of shape (B, D). `lam = 0` gives exactly `z1` and
`lam = 1` exactly `z2`; values outside [0, 1] extrapolate. The result has the dtype of the codes.

>>> linear([0.0, 4.0], [4.0, 0.0], [0.25, 0.5]).tolist()
[[1.0, 3.0], [2.0, 2.0]]
"""

from __future__ import annotations

import functools
import math
from typing import TYPE_CHECKING

import jax
import jax.numpy as jnp
import numpy as np

from interp_jax.errors import InputError
from interp_jax.interpolate import _arc, _cauchy

if TYPE_CHECKING:
    from collections.abc import Callable, Sequence
    from typing import Any

    from jaxtyping import Array, ArrayLike, Float, Real

    Codes = Real[ArrayLike, "..."] | Sequence[Any]
    Weights = Real[ArrayLike, "..."] | Sequence[Any]
    Axis = int | Sequence[int]
    Points = Float[Array, "..."]
    # A rule sees flat latents of one shape and a weight of the same rank, in float32 or wider.
    Flat = Float[Array, "... dim"]
    FlatWeight = Float[Array, "... 1"]
    Rule = Callable[[Flat, Flat, FlatWeight], Flat]

# Within this angle of opposite ends, slerp leaves Shoemake's formula, which is unbounded there.
_NEAR_OPPOSITE = math.radians(10)


def linear(z1: Codes, z2: Codes, lam: Weights, *, axis: Axis = -1) -> Points:
    """The straight line, (1 - lam) z1 + lam z2."""
    return _interpolate(_linear, z1, z2, lam, axis)


def slerp(z1: Codes, z2: Codes, lam: Weights, *, axis: Axis = -1) -> Points:
    """(sin((1 - lam) w) z1 + sin(lam w) z2) / sin(w), for the angle w between the ends.

    From 170 to 180 degrees it blends into a half turn whose norm changes linearly.
    Parallel ends, or a zero end, give the linear result.
    """
    return _interpolate(_linear, z1, z2, lam, axis, _slerp)


def normalised(z1: Codes, z2: Codes, lam: Weights, *, axis: Axis = -1) -> Points:
    """The straight line over sqrt((1 - lam)^2 + lam^2), which preserves a Gaussian prior."""
    return _interpolate(_normalised, z1, z2, lam, axis)


def normalised_slerp(z1: Codes, z2: Codes, lam: Weights, *, axis: Axis = -1) -> Points:
    """Slerp's two weights, scaled so that their squares sum to 1.

    Parallel or opposite ends, or a zero end, give the result of `normalised`.
    """
    return _interpolate(_normalised, z1, z2, lam, axis, _normalised_slerp)


def cauchy_linear(z1: Codes, z2: Codes, lam: Weights, *, axis: Axis = -1) -> Points:
    """Linear in each coordinate after mapping the standard Gaussian onto the Cauchy distribution.

    It preserves that prior and, unlike `normalised`, stays put between equal ends.
    """
    return _interpolate(_cauchy.mix_gaussian, z1, z2, lam, axis)


def spherical_cauchy_linear(z1: Codes, z2: Codes, lam: Weights, *, axis: Axis = -1) -> Points:
    """Slerp of the directions, and the Cauchy-linear rule on the chi-distributed norms.

    It preserves a standard Gaussian prior. A zero end gives the linear result.
    """
    return _interpolate(_cauchy.mix_gaussian, z1, z2, lam, axis, _spherical_cauchy_linear)


INTERPOLATORS: dict[str, Callable[..., Points]] = {
    "linear": linear,
    "slerp": slerp,
    "normalised": normalised,
    "normalised_slerp": normalised_slerp,
    "cauchy_linear": cauchy_linear,
    "spherical_cauchy_linear": spherical_cauchy_linear,
}


def _linear(z1: Flat, z2: Flat, lam: FlatWeight) -> Flat:
    return (1 - lam) * z1 + lam * z2


def _slerp(arc: _arc.Arc, z1: Flat, z2: Flat, lam: FlatWeight) -> Flat:
    # The formula diverges as (norm2 - norm1) / (pi - angle); a smoothstep closes that gap faster.
    clearance = jnp.minimum((jnp.pi - arc.angle) / _NEAR_OPPOSITE, 1)
    gap = (arc.norm2 - arc.norm1) * (clearance**2 * (3 - 2 * clearance))
    turned = _arc.turn(arc, lam, _linear(arc.norm1, arc.norm2, lam), gap)
    return jnp.where(arc.has_zero_end, _linear(z1, z2, lam), turned)


def _unit_weighted_sum(z1: Flat, z2: Flat, weight1: FlatWeight, weight2: FlatWeight) -> Flat:
    length = jnp.hypot(weight1, weight2)
    return weight1 / length * z1 + weight2 / length * z2


def _normalised(z1: Flat, z2: Flat, lam: FlatWeight) -> Flat:
    return _unit_weighted_sum(z1, z2, 1 - lam, lam)


def _normalised_slerp(arc: _arc.Arc, z1: Flat, z2: Flat, lam: FlatWeight) -> Flat:
    # At pi the formula is 0 / 0 at the ends and constant between them: not a path.
    angle = jnp.where(arc.opposite | arc.has_zero_end, 0, arc.angle)
    weight1, weight2 = (share * _arc.sinc(share * angle) for share in (1 - lam, lam))
    return _unit_weighted_sum(z1, z2, weight1, weight2)


def _spherical_cauchy_linear(arc: _arc.Arc, z1: Flat, z2: Flat, lam: FlatWeight) -> Flat:
    turned = _arc.turn(arc, lam, _cauchy.mix_chi(arc.norm1, arc.norm2, lam, arc.dim))
    return jnp.where(arc.has_zero_end, _linear(z1, z2, lam), turned)


def _follow(rule: Rule, on_arc: _arc.ArcRule | None, z1: Flat, z2: Flat, lam: FlatWeight) -> Flat:
    """`on_arc`, if given, takes the place of `rule` wherever there is room to turn."""
    if on_arc is None or z1.shape[-1] == 1:
        return _pin_ends(rule(z1, z2, lam), z1, z2, lam)
    return _arc.follow(lambda arc, *line: _pin_ends(on_arc(arc, *line), *line), z1, z2, lam)


def _interpolate(
    rule: Rule, z1: Codes, z2: Codes, lam: Weights, axis: Axis, on_arc: _arc.ArcRule | None = None
) -> Points:
    # jit takes these types as they are, much faster than `asarray` would convert them.
    arrays = (
        x if isinstance(x, jax.Array | np.ndarray | float) else jnp.asarray(x)
        for x in (z1, z2, lam)
    )
    return _apply(rule, on_arc, *arrays, tuple(np.atleast_1d(axis).tolist()))


@functools.partial(jax.jit, static_argnums=(0, 1, 5))
def _apply(
    rule: Rule, on_arc: _arc.ArcRule | None, z1: Array, z2: Array, lam: Array, axes: tuple[int, ...]
) -> Points:
    """Brings any shapes and dtypes to the form that a rule takes, and back."""
    axes = _latent_axes(z1.shape, z2.shape, axes)
    last = tuple(range(-len(axes), 0))
    latent_shape = tuple(z1.shape[axis] for axis in axes)
    dtype = jnp.result_type(z1, z2, float)
    if jnp.iscomplexobj(lam) or not jnp.issubdtype(dtype, jnp.floating):
        raise InputError("z1, z2 and lam must be real.")
    working_dtype = jnp.promote_types(dtype, jnp.float32)

    z1, z2 = (jnp.moveaxis(z, axes, last) for z in (z1, z2))
    batch1, batch2 = z1.shape[: last[0]], z2.shape[: last[0]]
    try:
        batch = jnp.broadcast_shapes(batch1, batch2, lam.shape)
    except ValueError:
        raise InputError(
            f"Without the latent {latent_shape}, z1 and z2 have shapes {batch1} and {batch2}; "
            f"these must broadcast against each other and against lam's shape {lam.shape}."
        ) from None

    # The ends do not take lam's shape, so their angle is found once however long the path.
    ends_batch = jnp.broadcast_shapes(batch1, batch2, (1,) * len(batch))
    z1, z2 = (
        jnp.broadcast_to(z, ends_batch + latent_shape)
        .reshape(*ends_batch, math.prod(latent_shape))
        .astype(working_dtype)
        for z in (z1, z2)
    )
    lam = jnp.broadcast_to(lam, batch)[..., None].astype(working_dtype)
    points = _follow(rule, on_arc, z1, z2, lam)
    return jnp.moveaxis(points.astype(dtype).reshape(batch + latent_shape), last, axes)


def _latent_axes(
    shape1: tuple[int, ...], shape2: tuple[int, ...], axes: tuple[int, ...]
) -> tuple[int, ...]:
    """The axes counted from the end, where broadcasting leaves them in place."""
    shapes = f"z1 has shape {shape1} and z2 has shape {shape2}"
    rank, shared_rank = max(len(shape1), len(shape2)), min(len(shape1), len(shape2))
    from_end = sorted(axis - rank if axis >= 0 else axis for axis in axes)
    if (
        not axes
        or len(set(from_end)) < len(axes)
        or from_end[0] < -shared_rank
        or from_end[-1] >= 0
    ):
        raise InputError(f"axis={axes} must name distinct axes that both ends have, but {shapes}.")
    if any(shape1[axis] != shape2[axis] or shape1[axis] == 0 for axis in from_end):
        raise InputError(f"The ends need the same non-zero size along axis={axes}, but {shapes}.")
    return tuple(from_end)


@jax.custom_jvp
def _pin_ends(points: Flat, z1: Flat, z2: Flat, lam: FlatWeight) -> Flat:
    """Removes rounding error at the ends, and keeps the path's derivative in lam there."""
    return jnp.where(lam == 0, z1, jnp.where(lam == 1, z2, points))


_pin_ends.defjvp(lambda primals, tangents: (_pin_ends(*primals), tangents[0]))
