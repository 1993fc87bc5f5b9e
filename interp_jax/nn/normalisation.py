"""BatchNorm's passes over the activations, with gradients that make as few passes as they can.

On a CPU these passes cost their memory traffic. Plain autodiff would write out every product that
it sums, and read it back.
"""

import math
from collections.abc import Callable

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float

from interp_jax.nn import convolution
from interp_jax.nn.convolution import materialised

Rows = Float[Array, "rows channels"]
Channels = Float[Array, " channels"]
Sums = Float[Array, "2 channels"]
Activation = Callable[[Array], Array]

# XLA's CPU backend vectorises a sum of this many rows, and fuses it with the work that feeds it.
_GROUP = 8


def _paired_sums(a: Rows, b: Rows) -> Sums:
    """The sums of `a` and of `a * b` over the rows, in one pass."""
    group = 1 if convolution.use_native() else math.gcd(len(a), _GROUP)
    terms = [term.reshape(-1, group, a.shape[1]) for term in (a, a * b)]
    zeros = [jnp.zeros((), a.dtype)] * 2
    partial = lax.reduce(terms, zeros, lambda p, q: [p[0] + q[0], p[1] + q[1]], (1,))
    return materialised(jnp.stack([term.sum(0) for term in partial]))


@jax.custom_jvp
def power_sums(x: Rows) -> Sums:
    """The sums of `x` and of its square over the rows."""
    return _paired_sums(x, x)


power_sums.defjvps(lambda dx, _, x: materialised(jnp.stack([dx.sum(0), 2 * (x * dx).sum(0)])))


def affine(activation: Activation, x: Rows, gain: Channels, offset: Channels) -> Rows:
    return activation(x * gain[None] + offset[None])


# The same, for training. It has no forward-mode derivative, which the geometry needs of a decoder.
affine_for_training = jax.custom_vjp(affine, nondiff_argnums=(0,))


def _forward(activation: Activation, *inputs: Array) -> tuple[Rows, tuple[Array, ...]]:
    return affine(activation, *inputs), inputs


def _backward(
    activation: Activation, inputs: tuple[Array, ...], gradient: Rows
) -> tuple[Rows, Channels, Channels]:
    x, gain, offset = inputs
    (inner,) = jax.vjp(activation, x * gain[None] + offset[None])[1](gradient)
    of_offset, of_gain = _paired_sums(inner, x)
    return inner * gain[None], of_gain, of_offset


affine_for_training.defvjp(_forward, _backward)
