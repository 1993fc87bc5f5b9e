"""The VAE's objective: reconstruction error plus a weighted KL term."""

from typing import Any

import jax
import optax
from jaxtyping import Array, Float, PRNGKeyArray

from interp_jax.objectives.objective import Objective, Parts, Variables
from interp_jax.shard import Shard, local_shard

# A latent unit is active if its posterior mean varies more than this across items.
ACTIVE_VARIANCE = 0.01


def elbo_parts(
    model: Any, x: Any, noise: Float[Array, "batch *latent"], shard: Shard, kl_weight: float
) -> Parts:
    """The loss of a bound `model` on one batch.

    The error is a mean over an item's values and the KL a sum over its latent. Neither grows with
    the resolution, so one `kl_weight` strikes the same balance at every image size.
    """
    posterior = model.posterior(x, shard)
    error = shard.mean(model.error(posterior.sample(noise), x, shard))
    kl = shard.mean(posterior.kl_to_prior())
    variance = shard.mean(posterior.mean**2) - shard.mean(posterior.mean) ** 2
    return {
        "loss": error + kl_weight * kl,
        "reconstruction": error,
        "kl": kl,
        "active_units": (variance > ACTIVE_VARIANCE).sum(dtype=float),
    }


def elbo(
    model: Any, batch_size: int, kl_weight: float, optimiser: optax.GradientTransformation
) -> Objective:
    """Trains `model` on batches drawn uniformly, with replacement, from `data["items"]`."""

    def init(data: Any, key: PRNGKeyArray) -> Variables:
        return model.init(key, data["items"][:1], method=lambda m, x: m.decode(m.posterior(x).mean))

    def loss(variables: Variables, data: Any, key: PRNGKeyArray) -> tuple[Parts, Variables]:
        batch_key, noise_key = jax.random.split(key)
        shard = local_shard(batch_size)
        chosen = jax.random.randint(batch_key, (batch_size,), 0, len(data["items"]))
        x = data["items"][shard.take(chosen)]
        noise = shard.normal(noise_key, model.latent_shape)
        return model.apply(
            variables, x, noise, shard, kl_weight, method=elbo_parts, mutable="batch_stats"
        )

    return Objective(init, loss, ("loss", "reconstruction", "kl", "active_units"), optimiser)
