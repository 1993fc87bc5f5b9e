"""Interpolation-aware training (eq. 9 to 11): the ELBO, plus a loss on labelled triplets."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax
from jaxtyping import Array, Float, PRNGKeyArray

from interp_jax.models.model import draw_from
from interp_jax.nn.latent_mlp import LatentMlp
from interp_jax.nn.shard import joined, local_shard
from interp_jax.objectives.elbo import Elbo, draw_batch, elbo, elbo_parts
from interp_jax.objectives.objective import Objective, Parts, Step, Variables, objective_of

LOSSES = ("latent", "decode", "mlp_latent", "mlp_decode")
Codes = Float[Array, "batch *latent"]


class Supervision(NamedTuple):
    """The latent losses are means over the latent; the decode losses, the model's own error."""

    loss: str
    interpolator: Callable[..., Array]
    weight: float
    batch_size: int

    @property
    def learns_mlp(self) -> bool:
        return self.loss.startswith("mlp_")

    def predict(self, params: Any, z1: Codes, z2: Codes, lam: Float[Array, " batch"]) -> Codes:
        flat = self.interpolator(z1.reshape(len(lam), -1), z2.reshape(len(lam), -1), lam)
        guess = flat.reshape(z1.shape)
        if self.learns_mlp:
            return jnp.asarray(LatentMlp().apply({"params": params["mlp"]}, z1, z2, guess))
        return guess


def interpolation_aware(
    model: Any, settings: Elbo, optimiser: optax.GradientTransformation, supervision: Supervision
) -> Objective:
    """Like `elbo`; `data` also holds "triplets" of indices into its items, and their "lam".

    The ELBO's items and the triplets go through each network together. That is faster than two
    passes, and BatchNorm trains on the same mixture that its running statistics follow.
    """
    decodes = supervision.loss.endswith("decode")
    plain = elbo(model, settings, optimiser)

    def init(data: Any, key: PRNGKeyArray) -> Variables:
        variables = plain.init(data, key)
        if not supervision.learns_mlp:
            return variables
        z = jnp.zeros(model.latent_shape[-1])
        mlp = LatentMlp().init(jax.random.fold_in(key, 1), z, z, z)["params"]
        return {**variables, "params": {**variables["params"], "mlp": mlp}}

    def joint(bound: Any, data: Any, key: PRNGKeyArray, step: Step) -> Parts:
        shard, chosen, keys = draw_batch(data, settings.batch_size, key)
        trios = local_shard(supervision.batch_size)
        rows = trios.choose(jax.random.fold_in(key, 2), len(data["lam"]))
        first, middle, last = data["triplets"][rows].T

        extra = [first, last] if decodes else [first, last, middle]
        x = data["items"][jnp.concatenate([chosen, *extra])]
        posterior = bound.posterior(x, joined(shard, *[trios] * len(extra)))
        codes = jnp.split(posterior.mean[len(chosen) :], len(extra))
        draw = draw_from(jax.tree.map(lambda leaf: leaf[: len(chosen)], posterior), keys)
        params = bound.variables["params"]
        predicted = supervision.predict(params, codes[0], codes[1], data["lam"][rows])

        if decodes:
            z = jnp.concatenate([draw.z, predicted])
            truth = data["items"][jnp.concatenate([chosen, middle])]
            errors, misses = jnp.split(bound.error(z, truth, joined(shard, trios)), [len(chosen)])
        else:
            errors = bound.error(draw.z, data["items"][chosen], shard)
            misses = jnp.square(predicted - codes[2]).reshape(len(rows), -1).mean(1)
        parts, miss = (
            elbo_parts(draw, errors, shard, settings.kl_weight_at(step)),
            trios.mean(misses),
        )
        return {**parts, "loss": parts["loss"] + supervision.weight * miss, "interpolation": miss}

    return objective_of(model, joint, (*plain.parts, "interpolation"), optimiser)._replace(
        init=init
    )
