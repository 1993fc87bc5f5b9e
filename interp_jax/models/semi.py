"""The semi-supervised VAE (Kingma et al., 2014): part of the latent is a partly known label."""

import math
from collections.abc import Callable
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import optax
from jaxtyping import Array, Float, Int, PRNGKeyArray
from ml_collections import ConfigDict

from interp_jax.data.labels import MAX_CLASSES, Label
from interp_jax.data.sequences import Sequences
from interp_jax.distributions.gaussian import Gaussian
from interp_jax.distributions.posterior import Draw, Keys, split_rows
from interp_jax.errors import InputError
from interp_jax.models import cnn_vae
from interp_jax.models.cnn_vae import (
    IMAGE_VAE,
    VAE_SETTINGS,
    CnnVae,
    Codes,
    Encoder,
    builder,
    gaussian_head,
)
from interp_jax.models.spec import Grids, Items, Summary, TrainedModel
from interp_jax.nn.layers import ACTIVATIONS, dense
from interp_jax.nn.networks import Decoder, Network, descend
from interp_jax.nn.shard import Shard, joined, local_shard
from interp_jax.objectives.elbo import Elbo, draw_batch, observed
from interp_jax.objectives.objective import Objective, Parts, Step, objective_of
from interp_jax.objectives.optimisers import optimiser_of
from interp_jax.pixels import Images

SETTINGS = {"label": "auto", "labels": 0, "label_weight": 100.0}
_PARTS = ("loss", "reconstruction", "kl", "supervision")
# The variance's own term is scaled down by this, so that it does not shape the shared features.
_SPREAD_PACE = 100


# One-hot, if the label is discrete; else scaled to a variance of 1.
Labels = Float[Array, "batch label"]
Features = Float[Array, "batch features"]


class Trunk(nn.Module):
    network: Network

    @nn.compact
    def __call__(self, x: Images, shard: Shard | None) -> Features:
        return descend(self.network, x, shard)[-1]


class StyleHead(nn.Module):
    """q(z | x, y)."""

    size: int
    activation: str

    @nn.compact
    def __call__(self, features: Features, y: Labels) -> Gaussian:
        width = min(features.shape[1], 256)
        hidden = dense(features, width, "features") + nn.Dense(width, name="label")(y)
        return gaussian_head(ACTIVATIONS[self.activation](hidden), self.size)


class SemiVae(CnnVae):
    """The code is the label (or its probabilities), then `latent_dim` values of style."""

    label_size: int = 1
    discrete: bool = False

    @property
    def latent_shape(self) -> tuple[int, ...]:
        return (self.label_size + self.latent_dim,)

    @property
    def prior(self) -> str:
        return "none" if self.discrete else "gaussian"

    @property
    def parts(self) -> dict[str, slice]:
        return {"label": slice(0, self.label_size), "style": slice(self.label_size, None)}

    def setup(self) -> None:
        # q(y | x). For a discrete label, only the mean is used, as the logits.
        self.classifier = Encoder(self.network, self.label_size)
        self.trunk = Trunk(self.network)
        self.style = StyleHead(self.latent_dim, self.network.activation)
        self.decoder = Decoder(self.network)

    def encode(self, x: Images) -> Codes:
        y = self.classifier(x, None).mean
        y = nn.softmax(y) if self.discrete else y
        return jnp.column_stack([y, self.style(self.trunk(x, None), y).mean])

    def render(self, z: Codes, shard: Shard | None = None) -> Float[Array, "batch h w c"]:
        # The label speaks as loudly as the whole style, so that the decoder leans on it first.
        y, style = (z[:, part] for part in self.parts.values())
        return self.decoder(jnp.column_stack([y * self.latent_dim**0.5, style]), shard)

    def infer(self, x: Images, keys: Keys, shard: Shard | None = None) -> Draw:
        """For unlabelled items. A discrete label is sampled, so this has no gradient in it."""
        label_keys, style_keys = split_rows(keys, 2)
        q = self.classifier(x, shard)
        if self.discrete:
            y = nn.one_hot(jax.vmap(jax.random.categorical)(label_keys, q.mean), self.label_size)
            ratios = nn.log_softmax(q.mean) + jnp.log(self.label_size)
            mean = nn.softmax(q.mean)
            ratio, kl = (y * ratios).sum(1), (mean * ratios).sum(1)
        else:
            y = q.sample(label_keys)
            mean, ratio, kl = q.mean, q.log_ratio(y), q.kl_to_prior()
        style = self.style(self.trunk(x, shard), y)
        z = style.sample(style_keys)
        log_ratio, kls = ratio + style.log_ratio(z), (kl, style.kl_to_prior())
        return Draw(jnp.column_stack([y, z]), log_ratio, kls, (mean, style.mean))

    def prior_codes(self, key: PRNGKeyArray, count: int) -> Float[Array, "count d"]:
        z = jax.random.normal(key, (count, *self.latent_shape))
        y = z[:, : self.label_size]
        return z.at[:, : self.label_size].set(y == y.max(1, keepdims=True) if self.discrete else y)


def label_loss(discrete: bool, q: Gaussian, y: Labels) -> Float[Array, " batch"]:
    """-log q(y | x). A continuous label's mean is fitted as if its variance were 1.

    Else a wide variance would excuse the encoder from the items that it gets wrong.
    """
    if discrete:
        return optax.softmax_cross_entropy(q.mean, y)
    spread = q._replace(mean=jax.lax.stop_gradient(q.mean))
    return jnp.square(q.mean - y).sum(1) / 2 - spread.log_density(y) / _SPREAD_PACE


def objective(config: ConfigDict, model: SemiVae) -> Objective:
    """`data` holds "items", the indices of the "labelled" ones, and their "labels".

    Labelled items have their own share of a batch, and at least a quarter. An unknown discrete
    label is summed over; a continuous one is sampled. `weight` multiplies `label_loss`, in nats
    like the KL.
    """
    settings, weight = Elbo.of(config), config.model.label_weight
    size = settings.batch_size
    guesses = model.label_size if model.discrete else 1

    def batch_loss(bound: SemiVae, data: Any, key: PRNGKeyArray, step: Step) -> Parts:
        labelled = max(size * len(data["labelled"]) // len(data["items"]), size // 4)
        known = local_shard(min(max(labelled, 1), size - 1))
        shard, chosen, label_keys = draw_batch(data, size - known.size, key)
        count = len(chosen)
        rows = known.choose(jax.random.fold_in(key, 2), len(data["labelled"]))
        both, labels = joined(shard, known), data["labels"][rows]
        x = observed(model, data["items"][jnp.append(chosen, data["labelled"][rows])], both, key)
        q = bound.classifier(x, both)
        unknown, supervised = (
            jax.tree.map(lambda a, s=s: a[s], q) for s in (slice(count), slice(count, None))
        )

        if model.discrete:
            y = jnp.repeat(jnp.eye(guesses), count, axis=0)
            chances = jax.nn.softmax(unknown.mean)
            label_kl = (chances * (jax.nn.log_softmax(unknown.mean) + jnp.log(guesses))).sum(1)
        else:
            y, chances = unknown.sample(label_keys), jnp.ones((count, 1))
            label_kl = unknown.kl_to_prior()

        def repeated(values: Array) -> Array:
            """Every unlabelled item once for each guess at its label, then the labelled items."""
            return jnp.concatenate([*[values[:count]] * guesses, values[count:]])

        everything, y = joined(*[shard] * guesses, known), jnp.concatenate([y, labels])
        style = bound.style(repeated(bound.trunk(x, both)), y)
        z = style.sample(repeated(both.keys(jax.random.fold_in(key, 4))))
        errors = bound.error(jnp.column_stack([y, z]), repeated(x), everything)

        def mean(values: Float[Array, " rows"]) -> Float[Array, ""]:
            guessed, given = jnp.split(values, [guesses * count])
            expected = shard.mean((chances * guessed.reshape(guesses, count).T).sum(1))
            return (shard.size * expected + known.size * known.mean(given)) / both.size

        error = mean(errors)
        kl = mean(style.kl_to_prior()) + shard.mean(label_kl) * shard.size / both.size
        supervision = known.mean(label_loss(model.discrete, supervised, labels))
        total = error + settings.kl_weight_at(step) * kl + settings.kl_weight * weight * supervision
        return dict(zip(_PARTS, (total, error, kl, supervision), strict=True))

    return objective_of(model, batch_loss, _PARTS, optimiser_of(config))


def build(config: ConfigDict, summary: Summary) -> CnnVae:
    label = Label.named(config.model.label, summary)
    if label.classes > MAX_CLASSES:
        raise InputError(
            f"a label may have {MAX_CLASSES} classes; {label.name} has {label.classes:,}"
        )
    return builder(SemiVae)(config, summary, label_size=label.size, discrete=bool(label.classes))


def known_labels(
    config: ConfigDict, data: Sequences
) -> tuple[Label, Items, Float[np.ndarray, "all size"]]:
    """The label, the training items that have it, and every item's in the form that is taught."""
    label, items = Label.named(config.model.label, data.summary()), data.indices(config.train.split)
    known = label.chosen(data, items, config.model.labels, config.seed)
    return label, known, label.encoded(data, known)


def training_labels(config: ConfigDict, data: Sequences, items: Items) -> dict[str, Any]:
    _, known, encoded = known_labels(config, data)
    return {"labelled": np.searchsorted(items, known).astype(np.int32), "labels": encoded[known]}


def labelled(config: ConfigDict, data: Sequences, items: Items) -> Int[np.ndarray, " known"] | None:
    label, known, _ = known_labels(config, data)
    return known if label.name == "t" else None


def diagnostics(trained: TrainedModel) -> dict[str, Any]:
    label, _, encoded = known_labels(trained.config, trained.data)
    guess, truth = trained.codes()[:, trained.model.parts["label"]], encoded[trained.items]
    if label.classes:
        score = {"accuracy": float((guess.argmax(1) == truth.argmax(1)).mean())}
    else:
        unexplained = np.square(guess - truth).mean(0).sum() / max(truth.var(0).sum(), 1e-12)
        score = {"r_squared": float(1 - unexplained)}
    return cnn_vae.diagnostics(trained) | {"label": {"name": label.name, **score}}


def steering(trained: TrainedModel) -> Callable[..., Any] | None:
    label, _, encoded = known_labels(trained.config, trained.data)
    part = trained.model.parts["label"]
    return (lambda z, items: z.at[:, part].set(encoded[items])) if label.name == "t" else None


def pictures(trained: TrainedModel, z: np.ndarray) -> Grids:
    label, _, encoded = known_labels(trained.config, trained.data)
    _, distinct = np.unique(label.values(trained.data), return_index=True)
    values = encoded[distinct[np.linspace(0, len(distinct) - 1, len(z)).astype(int)]]
    rows = trained.with_part(z, "label", values, "steering")
    return {f"Steering {label.name} from its lowest value to its highest": rows}


SPEC = IMAGE_VAE._replace(
    build=build,
    objective=objective,
    settings=SETTINGS,
    reads=VAE_SETTINGS,
    ranges={"model.labels": (0, 10**9), "model.label_weight": (0, math.inf)},
    training_extras=training_labels,
    labelled=labelled,
    diagnostics=diagnostics,
    steering=steering,
    pictures=pictures,
)
