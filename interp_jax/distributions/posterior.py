"""What the losses need of any posterior: keys for its rows, and a draw with its KL."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Key

Keys = Key[Array, " batch"]
# A latent unit is active if its posterior mean varies more than this across items.
ACTIVE_VARIANCE = 0.01


def split_rows(keys: Key[Array, " rows"], count: int) -> Key[Array, "count rows"]:
    """Several ordinary keys from each row's one.

    Never split those of `Shard.keys` directly: XLA's CPU backend inlines chains of their generator,
    and compilation then runs out of memory.
    """
    ordinary = jax.random.wrap_key_data(jax.random.key_data(keys)[:, :2], impl="threefry2x32")
    return jax.vmap(lambda key: jax.random.split(key, count), out_axes=1)(ordinary)


class Draw(NamedTuple):
    """One draw from a posterior. The tuples have an entry for each part of the latent."""

    z: Float[Array, "batch ..."]  # what a model's `error` takes
    log_ratio: Float[Array, " batch"]  # log q(z | x) - log p(z)
    kl: tuple[Float[Array, " batch"], ...]  # together, that ratio's mean, or an unbiased estimate
    means: tuple[Float[Array, "batch ..."], ...]


def draw_from(posterior: Any, keys: Keys, parts: dict[str, slice] | None = None) -> Draw:
    """`parts`, if given, split a diagonal Gaussian's KL."""
    z = posterior.sample(keys)
    pieces = [jax.tree.map(lambda a, p=p: a[:, p], posterior) for p in (parts or {}).values()]
    kl, means = zip(*((q.kl_to_prior(), q.mean) for q in pieces or [posterior]), strict=True)
    return Draw(z, posterior.log_ratio(z), kl, means)


class Point(NamedTuple):
    """A plain autoencoder's code: no noise and no prior, so the ELBO is its error alone."""

    mean: Float[Array, "batch ..."]

    def sample(self, keys: Keys) -> Float[Array, "batch ..."]:
        return self.mean

    def kl_to_prior(self) -> Float[Array, " batch"]:
        return jnp.zeros(len(self.mean))

    def log_ratio(self, z: Float[Array, "batch ..."]) -> Float[Array, " batch"]:
        return self.kl_to_prior()
