"""Interpolation-aware training (eq. 9 to 11): the ELBO, plus a loss on labelled triplets."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jaxtyping import Array, Float, Int, PRNGKeyArray
from ml_collections import ConfigDict

from interp_jax.data.sequences import Sequences
from interp_jax.data.splits import members_by_group
from interp_jax.data.triplets import labelled_items, labelled_triplets
from interp_jax.distributions.posterior import draw_from
from interp_jax.errors import InputError
from interp_jax.interpolate import INTERPOLATORS
from interp_jax.nn.latent_mlp import LatentMlp
from interp_jax.nn.shard import joined, local_shard
from interp_jax.objectives.elbo import PARTS, Elbo, batch_elbo, draw_batch, elbo, elbo_parts
from interp_jax.objectives.objective import Objective, Parts, Step, Variables, objective_of
from interp_jax.objectives.optimisers import optimiser_of
from interp_jax.priors import for_prior

LOSSES = ("latent", "decode", "mlp_latent", "mlp_decode")
Codes = Float[Array, "batch *latent"]
Items = Int[np.ndarray, " items"]
# Training draws from all triplets of the labelled items, or from this many if there are more.
_TRIPLET_POOL = 10**6
_FEWEST_TRIPLETS = 100


class Supervision(NamedTuple):
    """The latent losses are means over the latent; the decode losses, the model's own error."""

    loss: str
    interpolator: Callable[..., Array]
    weight: float
    batch_size: int

    @classmethod
    def of(cls, config: ConfigDict, prior: str) -> "Supervision":
        own, (suited, reasons) = config.iat, for_prior(prior)
        # Where no prior shapes the codes, this loss shapes them to suit any interpolator.
        suited = dict(INTERPOLATORS) if prior == "none" else suited
        if own.interpolator not in suited:
            raise InputError(
                f"iat.interpolator={own.interpolator} {reasons[own.interpolator]}; "
                f"use {', '.join(suited)}"
            )
        return cls(own.loss, suited[own.interpolator], own.weight, own.batch_size)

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
    model: Any,
    settings: Elbo,
    optimiser: optax.GradientTransformation,
    supervision: Supervision,
    batch_loss: Callable[..., Parts] = batch_elbo,
    parts: tuple[str, ...] = PARTS,
) -> Objective:
    """Like `elbo`; `data` also holds "triplets" of indices into its items, and their "lam".

    The ELBO's items and the triplets go through each network together. That is faster than two
    passes, and BatchNorm trains on the same mixture that its running statistics follow.
    """
    decodes = supervision.loss.endswith("decode")
    plain = elbo(model, settings, optimiser, batch_loss, parts)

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
        kl_weight, miss = settings.kl_weight_at(step), trios.mean(misses)
        if batch_loss is batch_elbo:
            values = elbo_parts(draw, errors, shard, kl_weight)
        else:
            values = batch_loss(bound, data["items"][chosen], keys, shard, kl_weight)
        return {**values, "loss": values["loss"] + supervision.weight * miss, "interpolation": miss}

    return objective_of(model, joint, (*parts, "interpolation"), optimiser)._replace(init=init)


def elbo_with_iat(
    config: ConfigDict, model: Any, settings: Elbo | None = None, *loss: Any
) -> Objective:
    """The ELBO, and `iat.loss` if it is set. `loss` is `elbo`'s `batch_loss` and `parts`."""
    common = (model, settings or Elbo.of(config), optimiser_of(config))
    if config.iat.loss == "none":
        return elbo(*common, *loss)
    return interpolation_aware(*common, Supervision.of(config, model.prior), *loss)


def rules(config: ConfigDict) -> list[tuple[bool, str]]:
    supervised = config.iat.loss != "none"
    gaussian, given = config.model.likelihood == "gaussian", config.train.t == "given"
    return [
        (gaussian or not supervised, "iat.loss needs model.likelihood=gaussian"),
        (given or supervised, "train.t=recovered needs an iat.loss, or a model that trains on t"),
    ]


def triplet_pool(config: ConfigDict, data: Sequences, items: Items) -> dict[str, np.ndarray]:
    """The "triplets" that training draws from, as places in `items`, and their "lam"."""
    pool = labelled_triplets(data, items, config.iat.labels, _TRIPLET_POOL, config.seed)
    return {"triplets": np.searchsorted(items, pool.items).astype(np.int32), "lam": pool.lam}


def triplets_like_those_scored(
    config: ConfigDict, data: Sequences, items: Items
) -> dict[str, np.ndarray]:
    """`triplet_pool`, less the triplets that are longer than any stretch that is held out."""
    pool = triplet_pool(config, data, items)
    if data.split_by != "gap" or not (held_out := data.split != "train").any():
        return pool
    longest = max(
        np.ptp(data.t[held_out][run]) for _, run in members_by_group(data.stretch[held_out])
    )
    first, _, last = data.t[items[pool["triplets"]]].T
    spans = (last - first) % (data.period or np.inf)
    # Where the training items are too far apart for that, the shortest triplets stand in.
    kept = spans <= max(longest, np.sort(spans)[min(len(spans) // 10, _FEWEST_TRIPLETS)])
    return {name: values[kept] for name, values in pool.items()}


def training_triplets(config: ConfigDict, data: Sequences, items: Items) -> dict[str, np.ndarray]:
    return {} if config.iat.loss == "none" else triplet_pool(config, data, items)


def supervised_items(
    config: ConfigDict, data: Sequences, items: Items
) -> Int[np.ndarray, " labelled"] | None:
    """Those of `items` whose t the loss reads."""
    if config.iat.loss == "none":
        return None
    return np.sort(labelled_items(data, items, config.iat.labels, config.seed))
