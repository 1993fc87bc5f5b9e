"""The semi-supervised bound: the ELBO of any items, and of labelled ones with their labels."""

from typing import Any

import jax
import jax.numpy as jnp
import optax
from jaxtyping import Array, Float, PRNGKeyArray

from interp_jax.distributions.gaussian import Gaussian
from interp_jax.models.semi import Labels, SemiVae
from interp_jax.nn.shard import joined, local_shard
from interp_jax.objectives.elbo import Elbo, draw_batch, observed
from interp_jax.objectives.objective import Objective, Parts, Step, objective_of

PARTS = ("loss", "reconstruction", "kl", "supervision")
# The variance's own term is scaled down by this, so that it does not shape the shared features.
_SPREAD_PACE = 100


def label_surprise(discrete: bool, q: Gaussian, y: Labels) -> Float[Array, " batch"]:
    """-log q(y | x). A continuous label's mean is fitted as if its variance were 1.

    Else a wide variance would excuse the encoder from the items that it gets wrong.
    """
    if discrete:
        return optax.softmax_cross_entropy(q.mean, y)
    spread = q._replace(mean=jax.lax.stop_gradient(q.mean))
    return jnp.square(q.mean - y).sum(1) / 2 - spread.log_density(y) / _SPREAD_PACE


def semi_supervised(
    model: SemiVae, settings: Elbo, optimiser: optax.GradientTransformation, weight: float
) -> Objective:
    """`data` holds "items", the indices of the "labelled" ones, and their "labels".

    Labelled items have their own share of a batch, and at least a quarter. An unknown discrete
    label is summed over; a continuous one is sampled. `weight` multiplies `label_surprise`, in nats
    like the KL.
    """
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
        surprise = known.mean(label_surprise(model.discrete, supervised, labels))
        total = error + settings.kl_weight_at(step) * kl + settings.kl_weight * weight * surprise
        return dict(zip(PARTS, (total, error, kl, surprise), strict=True))

    return objective_of(model, batch_loss, PARTS, optimiser)
