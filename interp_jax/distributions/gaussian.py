"""The diagonal Gaussian. The first axis is the batch; all others belong to one latent."""

import functools
import math
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Key, PRNGKeyArray

Values = Float[Array, "batch *latent"]
Nats = Float[Array, " batch"]


def normal(key: PRNGKeyArray, shape: tuple[int, ...]) -> Float[Array, "..."]:
    """The same numbers as `jax.random.normal`, but faster on the CPU backend of jaxlib 0.12.

    Without the barrier, that backend makes the random bits again for each of their uses.
    """
    lowest = np.nextafter(np.float32(-1), np.float32(0))
    uniform = jax.lax.optimization_barrier(jax.random.uniform(key, shape, minval=lowest))
    return math.sqrt(2) * jax.lax.erf_inv(uniform)


def standard_normal(
    keys: Key[Array, " batch"], shape: tuple[int, ...]
) -> Float[Array, "batch ..."]:
    row = functools.partial(normal, shape=shape)
    # The CPU backend keeps several arrays of the result's size, so large rows go one at a time.
    return jax.lax.map(row, keys) if math.prod(shape) > 2**20 else jax.vmap(row)(keys)


def _summed(terms: Values) -> Nats:
    return terms.reshape(len(terms), -1).sum(1)


class Gaussian(NamedTuple):
    """Its methods' prior is the standard normal."""

    mean: Values
    log_variance: Values

    def at(self, noise: Values) -> Values:
        """The value that lies `noise` standard deviations from the mean."""
        return self.mean + noise * jnp.exp(self.log_variance / 2)

    def standardised(self, z: Values) -> Values:
        """The inverse of `at`."""
        return (z - self.mean) * jnp.exp(-self.log_variance / 2)

    def sample(self, keys: Key[Array, " batch"]) -> Values:
        return self.at(standard_normal(keys, self.mean.shape[1:]))

    def log_density(self, z: Values) -> Nats:
        return -_summed(self.standardised(z) ** 2 + self.log_variance + jnp.log(2 * jnp.pi)) / 2

    def log_ratio(self, z: Values) -> Nats:
        """The log of the density over the prior's."""
        return _summed(z**2 - self.standardised(z) ** 2 - self.log_variance) / 2

    def kl_to_prior(self) -> Nats:
        return _summed(jnp.square(self.mean) + jnp.expm1(self.log_variance) - self.log_variance) / 2

    def relative_to(self, other: "Gaussian") -> "Gaussian":
        """This distribution in the coordinates in which `other` is the standard normal."""
        return Gaussian(other.standardised(self.mean), self.log_variance - other.log_variance)

    def times(self, other: "Gaussian") -> "Gaussian":
        """The normalised product: precisions add, and weigh the means."""
        share = jax.nn.sigmoid(other.log_variance - self.log_variance)
        log_variance = -jnp.logaddexp(-self.log_variance, -other.log_variance)
        return Gaussian(share * self.mean + (1 - share) * other.mean, log_variance)
