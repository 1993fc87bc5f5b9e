"""Linear interpolation after mapping a distribution onto the Cauchy distribution.

The map is h(x) = tan(pi (F(x) - 1/2)) for a CDF F. It overflows float32 at 13 standard
deviations, so far values are held as their *level*, asinh(h) = log tan(pi F / 2), which is linear
in the middle and logarithmic in the tails. All functions here are elementwise.
"""

from __future__ import annotations

import functools
import math
from typing import TYPE_CHECKING

import jax
import jax.numpy as jnp
from jax.scipy.special import ndtri

from interp_jax.interpolate import _chi
from interp_jax.interpolate._arc import sinc_series
from interp_jax.interpolate._shortcut import shortcut

if TYPE_CHECKING:
    from collections.abc import Callable

    from jaxtyping import Array, Float

    Values = Float[Array, "..."]

# Below this, in the values and in lam, even the square of h fits float32.
_NEAR = 8.0
# Beyond this the larger end wins to within float64's eps, so the rule commutes with scaling.
_FAR = 1e9
# Derivatives that truly exceed exp(60) are capped there, to stay finite in float32.
_LARGEST_EXPONENT = 60.0


def mix_gaussian(x1: Values, x2: Values, lam: Values) -> Values:
    """The Cauchy-linear rule for standard Gaussian values."""

    def mixed(x1: Values, x2: Values, lam: Values) -> Values:
        near = (jnp.maximum(jnp.abs(x1), jnp.abs(x2)) < _NEAR) & (jnp.abs(lam) < _NEAR)
        quick = _mix_near(*(jnp.where(near, values, 0) for values in (x1, x2, lam)))
        return jnp.where(near, quick, _mix_anywhere(x1, x2, lam))

    reach = (jnp.maximum(a.max(initial=0), -a.min(initial=0)) for a in (x1, x2, lam))
    return shortcut(jnp.stack(list(reach)) < _NEAR, _mix_near, mixed, x1, x2, lam)


def _to_cauchy(x: Values) -> Values:
    """h(x), written so that neither F - 1/2 nor 1 - F is found by subtraction."""
    side = _side(x)
    size = side * x * math.sqrt(0.5)
    return side * _quarter_sine(jax.lax.erf(size)) / _quarter_sine(jax.lax.erfc(size))


@jax.custom_jvp
def _mix_near(x1: Values, x2: Values, lam: Values) -> Values:
    """The rule as it is defined, which is several times faster than by levels."""
    h = (1 - lam) * _to_cauchy(x1) + lam * _to_cauchy(x2)
    side = _side(h)
    central = side * h < 1
    share = jnp.arctan(jnp.where(central, side * h, 1 / jnp.maximum(side * h, 1))) / jnp.pi
    return side * jnp.where(central, math.sqrt(2) * jax.lax.erf_inv(2 * share), -ndtri(share))


@_mix_near.defjvp
def _mix_near_jvp(primals: tuple, tangents: tuple) -> tuple[Values, Values]:
    def slope(x: Values) -> Values:
        return math.sqrt(math.pi / 2) * jnp.exp(-(x**2) / 2) * (1 + _to_cauchy(x) ** 2)

    (x1, x2, lam), x = primals, _mix_near(*primals)
    rise = (1 - lam) * slope(x1) * tangents[0] + lam * slope(x2) * tangents[1]
    return x, (rise + (_to_cauchy(x2) - _to_cauchy(x1)) * tangents[2]) / slope(x)


def _mix_anywhere(x1: Values, x2: Values, lam: Values) -> Values:
    scale = _far_scale(x1, x2)
    level = _mix_levels(_gaussian_level(x1 / scale), _gaussian_level(x2 / scale), lam)
    steps = 4 if level.dtype == jnp.float64 else 2
    return scale * _invert(_gaussian_level, steps, level, _approximate_gaussian(level))


def mix_chi(norm1: Values, norm2: Values, lam: Values, dim: int) -> Values:
    """The Cauchy-linear rule for the positive norms of standard Gaussian vectors."""
    log_unit = jnp.log(_far_scale(norm1, norm2)) + math.log(dim) / 2
    to_level = functools.partial(_chi_level, dim=dim)
    level1, level2 = to_level(2 * (jnp.log(jnp.stack([norm1, norm2])) - log_unit[None]))
    level = _mix_levels(level1, level2, lam)
    guess = _chi.approximate_quantile(_approximate_gaussian(level), dim)
    return jnp.exp(_invert(to_level, 6, level, guess) / 2 + log_unit)


def _far_scale(x1: Values, x2: Values) -> Values:
    """A divisor that keeps squares from overflowing and leaves the answer unchanged."""
    return jax.lax.stop_gradient(jnp.maximum(jnp.maximum(jnp.abs(x1), jnp.abs(x2)) / _FAR, 1))


def _side(x: Values) -> Values:
    """The sign, but 1 at 0, so that odd functions keep their slope there."""
    return jnp.where(x < 0, -1, 1).astype(x.dtype)


def _quarter_sine(fraction: Values) -> Values:
    """sin(pi / 2 * fraction) on [0, 1]; on CPU the series is several times faster than `sin`."""
    angle = jnp.pi / 2 * fraction
    return angle * sinc_series(angle)


def _gaussian_level(x: Values) -> Values:
    side = _side(x)
    size = side * x
    # Past `edge`, the square of the tail probability, which its gradient needs, would underflow.
    edge = math.sqrt(-0.75 * math.log(jnp.finfo(x.dtype).tiny))
    inside = size < edge
    near = jnp.where(inside, size, edge) * math.sqrt(0.5)
    # tan(pi F / 2) - 1, written so that neither F - 1/2 nor 1 - F is found by subtraction.
    rise = (
        math.sqrt(2) * _quarter_sine(jax.lax.erf(near) / 2) / _quarter_sine(jax.lax.erfc(near) / 2)
    )

    far = jnp.where(inside, edge, size)
    inverse_square = (1 / far) ** 2
    mills_series = jnp.ones_like(far)
    for k in range(15 if x.dtype == jnp.float64 else 7, 0, -2):
        mills_series = 1 - k * inverse_square * mills_series
    far_level = far**2 / 2 + jnp.log(math.sqrt(8 / math.pi) * far / mills_series)
    return side * jnp.where(inside, jnp.log1p(rise), far_level)


def _approximate_gaussian(level: Values) -> Values:
    """The inverse of `_gaussian_level` to about 1%: its expansions at 0 and infinity, joined."""
    level = jax.lax.stop_gradient(level)
    twice = 2 * jnp.abs(level)
    square = twice - jnp.log1p(twice + twice * (0.341 * twice / (1 + 0.2205 * twice)))
    return jnp.where(twice < 0.1, math.sqrt(2 / math.pi) * level, _side(level) * jnp.sqrt(square))


def _chi_level(u: Values, dim: int) -> Values:
    log_tail = _chi.log_outer_tail(u, dim)
    tail = jnp.exp(log_tail)
    tangent_over_tail = jnp.pi / 2 * sinc_series(jnp.pi / 2 * tail) / _quarter_sine(1 - tail)
    return -_side(u) * (log_tail + jnp.log(tangent_over_tail))


def _mix_levels(level1: Values, level2: Values, lam: Values) -> Values:
    """asinh((1 - lam) sinh(level1) + lam sinh(level2)), without overflow."""
    shift = jax.lax.stop_gradient(
        jnp.maximum(jnp.abs(level1) * (lam != 1), jnp.abs(level2) * (lam != 0))
    )

    def shifted_sinh(level: Values) -> Values:
        side = _side(level)
        # Only an end of zero weight can exceed the shift. Half the cap leaves room for the
        # factors that its derivative in lam meets later.
        growth = jnp.exp(jnp.minimum(side * level - shift, _LARGEST_EXPONENT / 2))
        return -side * growth * jnp.expm1(-2 * side * level) / 2

    mixed = (1 - lam) * shifted_sinh(level1) + lam * shifted_sinh(level2)
    # Above exp(20), asinh is a logarithm, so the rest of the shift can be added outside it.
    room = jnp.minimum(20 - jnp.log(jnp.abs(jax.lax.stop_gradient(mixed))), _LARGEST_EXPONENT)
    inner = jnp.minimum(shift, room)
    return jnp.arcsinh(mixed * jnp.exp(inner)) + jnp.sign(mixed) * (shift - inner)


def _value_and_slope(function: Callable[[Values], Values], x: Values) -> tuple[Values, Values]:
    return jax.jvp(function, (x,), (jnp.ones_like(x),))


@functools.partial(jax.custom_jvp, nondiff_argnums=(0, 1))
def _invert(function: Callable[[Values], Values], steps: int, y: Values, guess: Values) -> Values:
    """Solves function(x) = y by Newton's method; differentiated as the exact inverse."""

    def newton(_: int, x: Values) -> Values:
        value, slope = _value_and_slope(function, x)
        return x - (value - y) / slope

    return jax.lax.fori_loop(0, steps, newton, guess)


@_invert.defjvp
def _invert_jvp(
    function: Callable[[Values], Values],
    steps: int,
    primals: tuple[Values, Values],
    tangents: tuple[Values, Values],
) -> tuple[Values, Values]:
    x = _invert(function, steps, *primals)
    return x, tangents[0] / _value_and_slope(function, x)[1]
