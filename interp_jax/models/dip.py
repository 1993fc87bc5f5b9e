"""DIP-VAE (Kumar et al., 2018): the ELBO, plus a pull of the codes' covariance to the identity."""

import math
from typing import Any, NamedTuple

import jax.numpy as jnp
from jaxtyping import Array, Float
from ml_collections import ConfigDict

from interp_jax.distributions.gaussian import Gaussian
from interp_jax.distributions.posterior import Keys, draw_from
from interp_jax.models.cnn_vae import IMAGE_VAE
from interp_jax.models.spec import Rules
from interp_jax.nn.shard import Shard
from interp_jax.objectives.elbo import PARTS, Elbo, Weight, elbo, elbo_parts
from interp_jax.objectives.objective import Objective, Parts
from interp_jax.objectives.optimisers import optimiser_of

SETTINGS = {"dip": "i", "dip_weights": (10.0, 100.0)}


class Dip(NamedTuple):
    """Kind "i" takes the covariance of the posterior means, and "ii" that of q(z) itself.

    The weights are in nats, like the KL that the penalty is added to.
    """

    kind: str
    off_diagonal: float
    diagonal: float

    def penalty(self, posterior: Gaussian, shard: Shard) -> Float[Array, ""]:
        centred = shard.masked(posterior.mean - shard.mean(posterior.mean)[None])
        covariance = shard.total(centred.T @ centred) / shard.size
        variance = jnp.diag(covariance)
        off_diagonal = jnp.square(covariance - jnp.diag(variance)).sum()
        if self.kind == "ii":
            variance += shard.mean(jnp.exp(posterior.log_variance))
        return self.off_diagonal * off_diagonal + self.diagonal * jnp.square(variance - 1).sum()

    def batch_loss(self, model: Any, x: Any, keys: Keys, shard: Shard, kl_weight: Weight) -> Parts:
        posterior = model.posterior(x, shard)
        draw, penalty = draw_from(posterior, keys), self.penalty(posterior, shard)
        parts = elbo_parts(draw, model.error(draw.z, x, shard), shard, kl_weight)
        return {**parts, "loss": parts["loss"] + kl_weight * penalty, "covariance": penalty}


def objective(config: ConfigDict, model: Any) -> Objective:
    loss = Dip(config.model.dip, *map(float, config.model.dip_weights)).batch_loss
    return elbo(model, Elbo.of(config), optimiser_of(config), loss, (*PARTS, "covariance"))


def rules(config: ConfigDict) -> Rules:
    two = len(config.model.dip_weights) == 2
    return [(two, "model.dip_weights needs two values: off the diagonal, and on it")]


SPEC = IMAGE_VAE._replace(
    objective=objective,
    settings=SETTINGS,
    choices={"model.dip": ("i", "ii")},
    ranges={"model.dip_weights": (0, math.inf)},
    rules=rules,
)
