"""The great circle through two directions. The last axis is the vector, of size 2 or more."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, NamedTuple

import jax
import jax.numpy as jnp

from interp_jax.interpolate._shortcut import shortcut

if TYPE_CHECKING:
    from collections.abc import Callable

    from jaxtyping import Array, Bool, Float

    Vectors = Float[Array, "... dim"]
    Products = tuple[Float[Array, "... 1"], ...]  # z1 . z1, z2 . z2 and z1 . z2
    ArcRule = Callable[["Arc", Vectors, Vectors, Float[Array, "... 1"]], Vectors]

# Rounding alone leaves a sine of a few eps between z and -c z. Below this many, the plane
# that the two span is noise.
_OPPOSITE_EPS = 32
# Ends are ordinary if their weights cancel little, and their squares' gradients fit float32.
_LEAST_COSINE, _MOST_SQUARES = -0.9, 1e10


class Arc(NamedTuple):
    """Two vectors in polar form. The second direction is `cos(angle) * start + across`."""

    norm1: Float[Array, "... 1"]
    norm2: Float[Array, "... 1"]
    angle: Float[Array, "... 1"]
    start: Float[Array, "... dim"]
    across: Float[Array, "... dim"]  # for opposite ends, a fixed unit vector normal to `start`
    across_norm: Float[Array, "... 1"]
    opposite: Bool[Array, "... 1"]
    has_zero_end: Bool[Array, "... 1"]  # the other fields are then finite placeholders
    dim: int


def sinc_series(x: Float[Array, "*shape"]) -> Float[Array, "*shape"]:
    """sin(x) / x for |x| <= pi / 2. Unlike the quotient, its gradient is accurate near 0."""
    total = jnp.zeros_like(x)
    for k in reversed(range(11 if x.dtype == jnp.float64 else 7)):
        total = total * (x * x) + (-1) ** k / math.factorial(2 * k + 1)
    return total


def sinc(x: Float[Array, "*shape"]) -> Float[Array, "*shape"]:
    """sin(x) / x for any x."""
    small = jnp.abs(x) < 1
    large_x = jnp.where(small, 1, x)
    return jnp.where(small, sinc_series(jnp.where(small, x, 0)), jnp.sin(large_x) / large_x)


def _dot(a: Float[Array, "... dim"], b: Float[Array, "... dim"]) -> Float[Array, "... 1"]:
    return jnp.sum(a * b, axis=-1, keepdims=True)


def polar(
    z: Float[Array, "... dim"],
) -> tuple[Float[Array, "... 1"], Float[Array, "... dim"], Bool[Array, "... 1"]]:
    """Norm, direction and whether z is zero, with no overflow or underflow in the squares."""
    tiny = jnp.finfo(z.dtype).tiny
    largest = jnp.max(jnp.abs(jax.lax.stop_gradient(z)), axis=-1, keepdims=True)
    zero = largest < tiny
    # The cap keeps the reciprocal of the scale from being flushed to zero.
    scale = jnp.where(zero, 1, jnp.minimum(largest, 1 / tiny))
    scaled = z / scale
    length = jnp.sqrt(jnp.where(zero, 1, _dot(scaled, scaled)))
    return scale * length, scaled / length, zero


def _fixed_normal(direction: Float[Array, "... dim"]) -> Float[Array, "... dim"]:
    """The unit normal nearest to whichever of the first two axes is further from `direction`."""
    first, second = direction[..., :1], direction[..., 1:2]
    use_second = jnp.abs(second) < jnp.abs(first)
    overlap = jnp.where(use_second, second, first)  # its square is at most 1/2
    index = jax.lax.broadcasted_iota(jnp.int32, direction.shape, direction.ndim - 1)
    return ((index == use_second) - overlap * direction) * jax.lax.rsqrt(1 - overlap**2)


def _between(z1: Float[Array, "... dim"], z2: Float[Array, "... dim"]) -> Arc:
    """The arc from z1 to z2, with finite gradients for equal, opposite and zero ends."""
    norm1, start, zero1 = polar(z1)
    norm2, end, zero2 = polar(z2)
    cosine = _dot(start, end)
    # The sine is measured, not derived from the cosine, which is flat at 0 and pi. Near those
    # angles one projection leaves an error as large as its result, so a second one follows.
    rough = end - cosine * start
    leftover = _dot(rough, start)
    across = rough - leftover * start
    sine_squared = _dot(across, across)

    collinear = sine_squared < (_OPPOSITE_EPS * jnp.finfo(z1.dtype).eps) ** 2
    opposite = collinear & (cosine < 0)
    across_norm = jnp.sqrt(jnp.where(collinear, 1, sine_squared))
    angle = jnp.where(collinear, jnp.where(opposite, jnp.pi, 0), jnp.arctan2(across_norm, cosine))
    across = jnp.where(opposite, _fixed_normal(start), across)
    return Arc(
        norm1, norm2, angle, start, across, across_norm, opposite, zero1 | zero2, z1.shape[-1]
    )


def _from_products(products: Products, dim: int) -> Arc:
    """The arc of ordinary ends, with each vector given as its two weights on those ends."""
    squares1, squares2, product = products
    norm1, norm2, never = jnp.sqrt(squares1), jnp.sqrt(squares2), jnp.zeros(product.shape, bool)
    cosine = product / (norm1 * norm2)
    # Held just under 1, where the angle has a derivative; the path is smooth in the cosine there.
    highest = 1 - jnp.finfo(cosine.dtype).eps
    cosine -= jax.lax.stop_gradient(jnp.maximum(cosine - highest, 0))
    sine = jnp.sqrt((1 - cosine) * (1 + cosine))
    start = jnp.concatenate([1 / norm1, jnp.zeros_like(norm1)], axis=-1)
    across = jnp.concatenate([-cosine / norm1, 1 / norm2], axis=-1)
    return Arc(norm1, norm2, jnp.arctan2(sine, cosine), start, across, sine, never, never, dim)


def follow(rule: ArcRule, z1: Vectors, z2: Vectors, lam: Float[Array, "... 1"]) -> Vectors:
    """`rule(arc, z1, z2, lam)`, which must be linear in the vectors that it is given.

    For ordinary ends three dot products settle the arc, and the rule runs on two weights in place
    of each vector. Only if some ends are extreme or nearly opposite do the vectors go through it,
    which on large batches takes three to six times as long.
    """

    def weighted(z1: Vectors, z2: Vectors, lam: Array, found: Products) -> Vectors:
        arc = _from_products(found, z1.shape[-1])
        first = jnp.zeros_like(arc.start).at[..., 0].set(1)
        # The barrier keeps the work on a pair of weights out of the loop over coordinates.
        weights = jax.lax.optimization_barrier(rule(arc, first, 1 - first, lam))
        return weights[..., :1] * z1 + weights[..., 1:] * z2

    def quick(z1: Vectors, z2: Vectors, lam: Array) -> Vectors:
        return weighted(z1, z2, lam, _as_products(found, z1, z2))

    def mixed(z1: Vectors, z2: Vectors, lam: Array) -> Vectors:
        harmless = (jnp.where(ordinary, values, 1) for values in _as_products(found, z1, z2))
        careful = rule(_between(z1, z2), z1, z2, lam)
        return jnp.where(ordinary, weighted(z1, z2, lam, tuple(harmless)), careful)

    found = squares1, squares2, product = _products(*jax.lax.stop_gradient((z1, z2)))
    ordinary = product > _LEAST_COSINE * jnp.sqrt(squares1 * squares2)
    ordinary &= jnp.minimum(squares1, squares2) > 1 / _MOST_SQUARES
    ordinary &= jnp.maximum(squares1, squares2) < _MOST_SQUARES
    return shortcut(ordinary, quick, mixed, z1, z2, lam)


def _products(z1: Vectors, z2: Vectors) -> Products:
    return _dot(z1, z1), _dot(z2, z2), _dot(z1, z2)


@jax.custom_jvp
def _as_products(found: Products, z1: Vectors, z2: Vectors) -> Products:
    """Gives products that were `found` earlier their derivative, without finding them again."""
    return found


_as_products.defjvp(
    lambda primals, tangents: (
        _as_products(*primals),
        jax.jvp(_products, primals[1:], tangents[1:])[1],
    )
)


def turn(
    arc: Arc,
    lam: Float[Array, "... 1"],
    norm: Float[Array, "... 1"],
    gap: Float[Array, "... 1"] | float = 0.0,
) -> Float[Array, "... dim"]:
    """Slerp along the arc, its ends rescaled to `norm - lam * gap` and `norm + (1 - lam) * gap`.

    With no gap the result has exactly the given norm.
    """
    acute = arc.angle < 1
    angle_over_sine = jnp.where(
        acute, 1 / sinc_series(arc.angle * acute), arc.angle / arc.across_norm
    )
    weight = lam * sinc(lam * arc.angle) * angle_over_sine
    along = (norm - lam * gap) * jnp.cos(lam * arc.angle) + gap * weight * jnp.cos(arc.angle)
    return along * arc.start + (norm + (1 - lam) * gap) * (weight * arc.across)
