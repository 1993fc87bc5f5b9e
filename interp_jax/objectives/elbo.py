"""The VAE's objective: reconstruction error plus a weighted KL term."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax
from jaxtyping import Array, Float, Int, PRNGKeyArray
from ml_collections import ConfigDict

from interp_jax.distributions.posterior import ACTIVE_VARIANCE, Draw, Keys
from interp_jax.nn.shard import Shard, local_shard
from interp_jax.objectives.objective import Objective, Parts, Step, objective_of
from interp_jax.pixels import binarised

PARTS = ("loss", "reconstruction", "kl", "active_units")
Weight = float | Float[Array, ""]


class Elbo(NamedTuple):
    """The KL's weight rises from 0 over the first `warmup` steps."""

    batch_size: int
    kl_weight: float
    warmup: int = 0

    @classmethod
    def of(cls, config: ConfigDict, kl_scale: float = 1.0, usual_warmup: int = 0) -> "Elbo":
        train = config.train
        warmup = usual_warmup if train.kl_warmup is None else train.kl_warmup
        return cls(train.batch_size, kl_scale * train.kl_weight, warmup)

    def kl_weight_at(self, step: Step) -> Weight:
        return (
            self.kl_weight * jnp.minimum(step / self.warmup, 1) if self.warmup else self.kl_weight
        )


def elbo_parts(draw: Draw, errors: Float[Array, " rows"], shard: Shard, kl_weight: Weight) -> Parts:
    """The error is a mean over an item's values, and the KL a sum over its latent.

    Neither grows with the resolution, so one `kl_weight` strikes one balance at any image size.
    """
    error, kl = shard.mean(errors), shard.mean(sum(draw.kl[1:], draw.kl[0]))
    means = jnp.concatenate(draw.means, axis=-1)
    variance = shard.mean(means**2) - shard.mean(means) ** 2
    active_units = (variance > ACTIVE_VARIANCE).sum(dtype=float)
    return dict(zip(PARTS, (error + kl_weight * kl, error, kl, active_units), strict=True))


def batch_elbo(model: Any, x: Any, keys: Keys, shard: Shard, kl_weight: Weight) -> Parts:
    """The loss of a bound `model` on one batch."""
    draw = model.infer(x, keys, shard)
    return elbo_parts(draw, model.error(draw.z, x, shard), shard, kl_weight)


def draw_batch(
    data: Any, batch_size: int, key: PRNGKeyArray
) -> tuple[Shard, Int[Array, " rows"], Keys]:
    """This device's items, drawn uniformly with replacement, and the keys of their latents."""
    batch_key, noise_key = jax.random.split(key)
    shard = local_shard(batch_size)
    return shard, shard.choose(batch_key, len(data["items"])), shard.keys(noise_key)


def observed(model: Any, x: Any, shard: Shard, key: PRNGKeyArray) -> Any:
    """A Bernoulli model sees black and white pixels, drawn anew each time."""
    if getattr(model, "likelihood", None) != "bernoulli":
        return x
    return binarised(x, shard.keys(jax.random.fold_in(key, 3)))


def elbo(
    model: Any,
    settings: Elbo,
    optimiser: optax.GradientTransformation,
    batch_loss: Callable[..., Parts] = batch_elbo,
    parts: tuple[str, ...] = PARTS,
) -> Objective:
    """Trains `model` on `data["items"]`. A `batch_loss` of one's own names its `parts`."""

    def drawn_loss(bound: Any, data: Any, key: PRNGKeyArray, step: Step) -> Parts:
        shard, chosen, keys = draw_batch(data, settings.batch_size, key)
        x = observed(model, data["items"][chosen], shard, key)
        return batch_loss(bound, x, keys, shard, settings.kl_weight_at(step))

    return objective_of(model, drawn_loss, parts, optimiser)
