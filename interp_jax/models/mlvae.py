"""The multi-level VAE: a group of items shares one content, and each has its own style."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Int

from interp_jax.distributions.gaussian import Gaussian
from interp_jax.models.cnn_vae import CnnVae
from interp_jax.nn.shard import Shard


def pooled(evidence: Gaussian, group: Int[Array, " batch"], groups: int, shard: Shard) -> Gaussian:
    """For each row, the product of the Gaussians of its group, over all devices."""
    precision = jnp.exp(-evidence.log_variance)
    terms = shard.masked(jnp.stack([precision, precision * evidence.mean], axis=1))
    precision, weighted = jnp.unstack(
        shard.total(jax.ops.segment_sum(terms, group, groups))[group], axis=1
    )
    return Gaussian(weighted / precision, -jnp.log(precision))


class MlVae(CnnVae):
    """Outside training, an item is a group of its own."""

    style_dim: int = 2

    @property
    def parts(self) -> dict[str, slice]:
        return {"content": slice(0, -self.style_dim), "style": slice(-self.style_dim, None)}
