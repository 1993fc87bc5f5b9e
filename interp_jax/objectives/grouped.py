"""The multi-level VAE's bound, on batches made of small groups."""

from typing import Any

import jax
import jax.numpy as jnp
import optax
from jaxtyping import PRNGKeyArray

from interp_jax.distributions.gaussian import Gaussian
from interp_jax.models.mlvae import MlVae, pooled
from interp_jax.models.model import draw_from
from interp_jax.nn.shard import local_shard
from interp_jax.objectives.elbo import PARTS, Elbo, elbo_parts, observed
from interp_jax.objectives.groups import fellows
from interp_jax.objectives.objective import Objective, Parts, Step, objective_of


def grouped_elbo(
    model: MlVae, settings: Elbo, optimiser: optax.GradientTransformation, group_size: int
) -> Objective:
    """`data` holds "items" and a `group_table` as "groups". A group pays for its content once."""
    slots = jnp.arange(settings.batch_size) // group_size
    groups = -(-settings.batch_size // group_size)

    def batch_loss(bound: MlVae, data: Any, key: PRNGKeyArray, step: Step) -> Parts:
        shard = local_shard(settings.batch_size)
        group_key, fellow_key, noise_key = jax.random.split(key, 3)
        founders = jax.random.randint(group_key, (groups,), 0, len(data["items"]))
        x = data["items"][shard.take(fellows(data["groups"], founders[slots], fellow_key))]
        x, slot = observed(model, x, shard, key), shard.take(slots)

        own = bound.encoder(x, shard)
        content, style = (
            Gaussian(own.mean[:, p], own.log_variance[:, p]) for p in model.parts.values()
        )
        both = map(jnp.column_stack, zip(pooled(content, slot, groups, shard), style, strict=True))
        draw = draw_from(Gaussian(*both), shard.keys(noise_key), model.parts)
        draw = draw._replace(kl=(draw.kl[0] / jnp.bincount(slots, length=groups)[slot], draw.kl[1]))
        return elbo_parts(draw, bound.error(draw.z, x, shard), shard, settings.kl_weight_at(step))

    return objective_of(model, batch_loss, PARTS, optimiser)
