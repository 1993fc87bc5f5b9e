"""The diagonal Gaussian. The first axis is the batch; all others belong to one latent."""

from typing import NamedTuple

import jax.numpy as jnp
from jaxtyping import Array, Float


class Gaussian(NamedTuple):
    mean: Float[Array, "batch *latent"]
    log_variance: Float[Array, "batch *latent"]

    def sample(self, noise: Float[Array, "batch *latent"]) -> Float[Array, "batch *latent"]:
        """The reparameterised draw for standard normal `noise`."""
        return self.mean + noise * jnp.exp(self.log_variance / 2)

    def kl_to_prior(self) -> Float[Array, " batch"]:
        """KL divergence from the standard normal, in nats, summed over the latent."""
        terms = jnp.square(self.mean) + jnp.expm1(self.log_variance) - self.log_variance
        return terms.reshape(len(terms), -1).sum(1) / 2
