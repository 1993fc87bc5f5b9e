"""The paper's learned interpolator (eq. 10)."""

import flax.linen as nn
import jax.numpy as jnp
from jaxtyping import Array, Float

from interp_jax.nn.layers import dense

Latent = Float[Array, "*batch d"]


class LatentMlp(nn.Module):
    """Three layers of width D. It sees the weight only through the closed-form `guess`.

    It acts on the last axis, so a graph's nodes share it.
    """

    @nn.compact
    def __call__(self, z1: Latent, z2: Latent, guess: Latent) -> Latent:
        width = guess.shape[-1]
        # As one matrix: with more axes, the CPU backend transposes each gradient.
        rows = jnp.concatenate([z1, z2, guess], axis=-1).reshape(-1, 3 * width)
        hidden = nn.relu(dense(nn.relu(dense(rows, width, "first")), width, "second"))
        return dense(hidden, width, "last").reshape(guess.shape)
