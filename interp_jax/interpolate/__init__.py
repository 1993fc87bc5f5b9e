"""Closed-form paths between latent codes. Needs JAX alone.

Every interpolator is `f(z1, z2, lam, *, axis=-1, mean=None, scale=None)`; `slerp` describes the
arguments. `spline` makes any of them into a smooth path through several keyframes.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, TypeAlias

import jax
import jax.numpy as jnp

from interp_jax.errors import InputError
from interp_jax.interpolate import _rules
from interp_jax.interpolate._apply import apply_rule, pin_ends
from interp_jax.interpolate._codes import as_array, as_tree, float_dtype

if TYPE_CHECKING:
    from collections.abc import Callable, Sequence

    from jaxtyping import Array, ArrayLike, Float, PyTree, Real

    Codes: TypeAlias = PyTree[Real[ArrayLike, "..."]]
    Weights = Real[ArrayLike, "..."] | Sequence[Any]
    Axis: TypeAlias = PyTree[int | Sequence[int]]
    Points: TypeAlias = PyTree[Float[Array, "..."]]


def linear(
    z1: Codes, z2: Codes, lam: Weights, *, axis: Axis = -1, mean: Codes = None, scale: Codes = None
) -> Points:
    """The straight line, (1 - lam) z1 + lam z2.

    The arguments are those of `slerp`. The prior's mean and scale make no difference to a line.

    >>> linear([0.0, 4.0], [4.0, 0.0], [0.25, 0.5]).tolist()
    [[1.0, 3.0], [2.0, 2.0]]
    """
    return apply_rule(_rules.linear, z1, z2, lam, axis, mean, scale)


def slerp(
    z1: Codes, z2: Codes, lam: Weights, *, axis: Axis = -1, mean: Codes = None, scale: Codes = None
) -> Points:
    """Spherical linear interpolation, (sin((1 - lam) w) z1 + sin(lam w) z2) / sin(w).

    Here w is the angle between the ends. From 170 to 180 degrees the path blends into a half turn
    whose norm changes linearly. Parallel ends, or a zero end, give the linear result.

    Args:
        z1, z2: The ends: arrays, lists, PyTorch tensors (whose gradient is not followed), or two
            pytrees of arrays. All the arrays of a pytree together make one vector.
        lam: How far along the path to go. 0 gives exactly `z1` and 1 exactly `z2`, and values
            outside [0, 1] extrapolate. It broadcasts against the axes of the codes that are not
            latent: with codes of (B, D), (B,) is a weight for each pair and (T, 1) is T points on
            each path. With several latent axes it may keep them at size 1, as in (B, 1, 1, 1).
        axis: The latent axis, or several to treat as one vector. For pytrees it may also be a
            pytree with the axes of each array.
        mean, scale: The mean and the standard deviation of the Gaussian prior, if they are not 0
            and 1. They broadcast to the codes. The path is made between (z - mean) / scale.

    Returns:
        JAX arrays with the structure and the dtype of the codes.

    >>> z = slerp([1.0, 0.0], [0.0, 1.0], 0.5)
    >>> [round(x, 3) for x in z.tolist()]
    [0.707, 0.707]

    References:
        Shoemake, Animating Rotation with Quaternion Curves, 1985.
        White, Sampling Generative Networks, 2016.
    """
    return apply_rule(_rules.slerp, z1, z2, lam, axis, mean, scale)


def normalised(
    z1: Codes, z2: Codes, lam: Weights, *, axis: Axis = -1, mean: Codes = None, scale: Codes = None
) -> Points:
    """The straight line divided by sqrt((1 - lam)^2 + lam^2), which preserves a Gaussian prior.

    The arguments are those of `slerp`.

    >>> z = normalised([11.0, 10.0], [10.0, 11.0], 0.5, mean=10.0)
    >>> [round(x, 3) for x in z.tolist()]
    [10.707, 10.707]

    References:
        Agustsson et al., Optimal Transport Maps for Distribution Preserving Operations on Latent
        Spaces of Generative Models, 2019.
    """
    return apply_rule(_rules.normalised, z1, z2, lam, axis, mean, scale)


def normalised_slerp(
    z1: Codes, z2: Codes, lam: Weights, *, axis: Axis = -1, mean: Codes = None, scale: Codes = None
) -> Points:
    """Slerp's two weights, scaled so that their squares sum to 1.

    The arguments are those of `slerp`. Parallel or opposite ends, or a zero end, give the result
    of `normalised`.

    >>> z = normalised_slerp([1.0, 0.0], [1.0, 1.0], 0.5)
    >>> [round(x, 3) for x in z.tolist()]
    [1.414, 0.707]

    References:
        Mi et al., Revisiting Latent-Space Interpolation via a Quantitative Evaluation Framework,
        2021, equation 13.
    """
    return apply_rule(_rules.normalised_slerp, z1, z2, lam, axis, mean, scale)


def cauchy_linear(
    z1: Codes, z2: Codes, lam: Weights, *, axis: Axis = -1, mean: Codes = None, scale: Codes = None
) -> Points:
    """Linear in each coordinate, after mapping the Gaussian prior onto the Cauchy distribution.

    It preserves that prior and, unlike `normalised`, stays put between equal ends. The arguments
    are those of `slerp`.

    >>> z = cauchy_linear([0.0, 0.0], [2.0, 6.0], 0.5)
    >>> [round(x, 3) for x in z.tolist()]
    [1.693, 5.886]

    References:
        Lesniak, Sieradzki and Podolak, Distribution-Interpolation Trade off in Generative Models,
        2019.
    """
    return apply_rule(_rules.cauchy_linear, z1, z2, lam, axis, mean, scale)


def spherical_cauchy_linear(
    z1: Codes, z2: Codes, lam: Weights, *, axis: Axis = -1, mean: Codes = None, scale: Codes = None
) -> Points:
    """Slerp of the directions, and the Cauchy-linear rule on the chi-distributed norms.

    It preserves a Gaussian prior. A zero end gives the linear result. The arguments are those of
    `slerp`.

    >>> z = spherical_cauchy_linear([2.0, 0.0], [0.0, 2.0], 0.5)
    >>> [round(x, 3) for x in z.tolist()]
    [1.414, 1.414]

    References:
        Lesniak, Sieradzki and Podolak, Distribution-Interpolation Trade off in Generative Models,
        2019.
    """
    return apply_rule(_rules.spherical_cauchy_linear, z1, z2, lam, axis, mean, scale)


INTERPOLATORS: dict[str, Callable[..., Points]] = {
    "linear": linear,
    "slerp": slerp,
    "normalised": normalised,
    "normalised_slerp": normalised_slerp,
    "cauchy_linear": cauchy_linear,
    "spherical_cauchy_linear": spherical_cauchy_linear,
}


def spline(
    keyframes: Codes,
    lam: Weights,
    *,
    interpolator: Callable[..., Points] = linear,
    closed: bool = False,
    **options: Any,
) -> Points:
    """A path through several keyframes, with no jump in its velocity as it passes them.

    Each stretch between two keyframes is blended with the continuations of the stretches on either
    side. With `linear` that is a Catmull-Rom spline. With any other interpolator the blend keeps
    the norm, so that `slerp` stays on the sphere. Two keyframes give the interpolator's own path.

    Args:
        keyframes: A list of K codes, or codes stacked along a first axis of size K.
        lam: Places on the path, of any shape. Keyframe k is at k / (K - 1), or at k / K if the
            path is closed.
        interpolator: A JAX function `f(z1, z2, lam)` that can extrapolate.
        closed: Whether to go on from the last keyframe to the first, which makes a loop.
        options: `axis`, `mean` and `scale`, as for `slerp`. They describe one keyframe.

    Returns:
        Codes of shape (*lam.shape, *keyframe.shape).

    >>> spline([[0.0, 0.0], [1.0, 1.0], [2.0, 0.0]], [0.0, 0.25, 0.5, 1.0]).tolist()
    [[0.0, 0.0], [0.5, 0.625], [1.0, 1.0], [2.0, 0.0]]

    References:
        Barry and Goldman, A Recursive Evaluation Algorithm for a Class of Catmull-Rom Splines,
        1988.
    """
    if not callable(interpolator):
        raise InputError(f"interpolator must be a function, such as slerp, not {interpolator!r}.")
    keyframes, count = _stacked(keyframes)
    stretches = count if closed else count - 1
    rule = _rules.linear if interpolator is linear else _rules.round_blend

    def blend(z1: Points, z2: Points, weight: Array) -> Points:
        return apply_rule(rule, z1, z2, weight, **options)

    def along(stretch: Array, place: Array) -> Points:
        ends = (jax.tree.map(lambda z, k=k: z[(stretch + k) % count], keyframes) for k in (0, 1))
        return interpolator(*ends, place - stretch, **options)

    def point(place: Array) -> Points:
        near = jnp.floor(place).astype(int)
        near = near if closed else jnp.clip(near, 0, stretches - 1)
        around = near + jnp.arange(-1, 2)
        around = around if closed else jnp.clip(around, 0, stretches - 1)
        three = jax.vmap(along, (0, None))(around, place)
        before, own, after = (jax.tree.map(lambda z, k=k: z[k], three) for k in range(3))
        share = jnp.where(place < near, 0, jnp.where(place > near + 1, 1, place - near))
        mixed = blend(blend(before, own, (1 + share) / 2), blend(own, after, share / 2), share)
        return jax.tree.map(lambda z, exact: pin_ends(z, exact, exact, share), mixed, own)

    lam = jnp.asarray(as_array(lam))
    points = jax.vmap(point)(lam.astype(float_dtype(lam, jnp.float32(0))).ravel() * stretches)
    return jax.tree.map(lambda z: z.reshape(lam.shape + z.shape[1:]), points)


def _stacked(keyframes: Codes) -> tuple[Points, int]:
    """The keyframes along a first axis, and how many they are."""
    try:
        if type(keyframes) in (list, tuple) and keyframes:
            keyframes = jax.tree.map(lambda *z: jnp.stack(z), *map(as_tree, keyframes))
        keyframes = jax.tree.map(jnp.asarray, as_tree(keyframes))
        (count,) = {len(z) for z in jax.tree.leaves(keyframes)}
    except (TypeError, ValueError) as error:
        raise InputError(f"keyframes must be several codes of one shape: {error}") from error
    if count < 2:
        raise InputError(f"A path needs at least 2 keyframes, not {count}.")
    return keyframes, count
