"""The VAE's objective: reconstruction error plus a weighted KL term."""

from typing import Any

import jax
import optax
from jaxtyping import Array, Float, Int, PRNGKeyArray

from interp_jax.distributions.gaussian import Gaussian
from interp_jax.objectives.objective import Objective, Parts, Variables
from interp_jax.shard import Shard, local_shard

# A latent unit is active if its posterior mean varies more than this across items.
ACTIVE_VARIANCE = 0.01
PARTS = ("loss", "reconstruction", "kl", "active_units")


def elbo_parts(
    posterior: Gaussian, errors: Float[Array, " rows"], shard: Shard, kl_weight: float
) -> Parts:
    """The error is a mean over an item's values, and the KL a sum over its latent.

    Neither grows with the resolution, so one `kl_weight` strikes one balance at any image size.
    """
    error, kl = shard.mean(errors), shard.mean(posterior.kl_to_prior())
    variance = shard.mean(posterior.mean**2) - shard.mean(posterior.mean) ** 2
    active_units = (variance > ACTIVE_VARIANCE).sum(dtype=float)
    return dict(zip(PARTS, (error + kl_weight * kl, error, kl, active_units), strict=True))


def batch_elbo(
    model: Any, x: Any, noise: Float[Array, "rows *latent"], shard: Shard, kl_weight: float
) -> Parts:
    """The loss of a bound `model` on one batch."""
    posterior = model.posterior(x, shard)
    return elbo_parts(posterior, model.error(posterior.sample(noise), x, shard), shard, kl_weight)


def draw_batch(
    model: Any, data: Any, batch_size: int, key: PRNGKeyArray
) -> tuple[Shard, Int[Array, " rows"], Float[Array, "rows *latent"]]:
    """This device's items, drawn uniformly with replacement, and their latent noise."""
    batch_key, noise_key = jax.random.split(key)
    shard = local_shard(batch_size)
    chosen = jax.random.randint(batch_key, (batch_size,), 0, len(data["items"]))
    return shard, shard.take(chosen), shard.normal(noise_key, model.latent_shape)


def elbo(
    model: Any, batch_size: int, kl_weight: float, optimiser: optax.GradientTransformation
) -> Objective:
    """Trains a Flax `model` with `posterior`, `decode` and `error` on `data["items"]`."""

    def init(data: Any, key: PRNGKeyArray) -> Variables:
        return model.init(key, data["items"][:1], method=lambda m, x: m.decode(m.posterior(x).mean))

    def loss(variables: Variables, data: Any, key: PRNGKeyArray) -> tuple[Parts, Variables]:
        shard, chosen, noise = draw_batch(model, data, batch_size, key)
        arguments = (data["items"][chosen], noise, shard, kl_weight)
        return model.apply(variables, *arguments, method=batch_elbo, mutable="batch_stats")

    return Objective(init, loss, PARTS, optimiser)
