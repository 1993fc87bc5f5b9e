"""The multi-level VAE (Bouchacourt et al., 2018): a group shares a content, but not a style."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array, Int, PRNGKeyArray
from ml_collections import ConfigDict

from interp_jax.data.labels import Label
from interp_jax.data.sequences import Sequences
from interp_jax.distributions.gaussian import Gaussian
from interp_jax.distributions.posterior import draw_from
from interp_jax.errors import InputError
from interp_jax.models.cnn_vae import IMAGE_VAE, CnnVae, builder
from interp_jax.models.spec import Items, Rules
from interp_jax.nn.shard import Shard, local_shard
from interp_jax.objectives.elbo import PARTS, Elbo, elbo_parts, observed
from interp_jax.objectives.objective import Objective, Parts, Step, objective_of
from interp_jax.objectives.optimisers import optimiser_of
from interp_jax.objectives.sampling import group_table, same_group

SETTINGS = {"style_dim": 2, "group_size": 4, "label": "auto"}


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


def objective(config: ConfigDict, model: MlVae) -> Objective:
    """The ELBO on batches made of small groups. A group pays for its content once."""
    settings, group_size = Elbo.of(config), config.model.group_size
    slots = jnp.arange(settings.batch_size) // group_size
    groups = -(-settings.batch_size // group_size)

    def batch_loss(bound: MlVae, data: Any, key: PRNGKeyArray, step: Step) -> Parts:
        shard = local_shard(settings.batch_size)
        group_key, member_key, noise_key = jax.random.split(key, 3)
        firsts = jax.random.randint(group_key, (groups,), 0, len(data["items"]))
        x = data["items"][shard.take(same_group(data["groups"], firsts[slots], member_key))]
        x, slot = observed(model, x, shard, key), shard.take(slots)

        own = bound.encoder(x, shard)
        content, style = (
            Gaussian(own.mean[:, p], own.log_variance[:, p]) for p in model.parts.values()
        )
        both = map(jnp.column_stack, zip(pooled(content, slot, groups, shard), style, strict=True))
        draw = draw_from(Gaussian(*both), shard.keys(noise_key), model.parts)
        draw = draw._replace(kl=(draw.kl[0] / jnp.bincount(slots, length=groups)[slot], draw.kl[1]))
        return elbo_parts(draw, bound.error(draw.z, x, shard), shard, settings.kl_weight_at(step))

    return objective_of(model, batch_loss, PARTS, optimiser_of(config))


def groups(config: ConfigDict, data: Sequences, items: Items) -> dict[str, Any]:
    """The objects, or the classes of `model.label` if it is set or there is one object."""
    summary, name = data.summary(), config.model.label
    label = Label.named("group" if name == "auto" and summary["groups"] > 1 else name, summary)
    if not label.classes:
        raise InputError(
            f"mlvae groups items by object or by a discrete label, not by {label.name}"
        )
    return {"groups": group_table(label.values(data)[items])}


def analogies(model: MlVae) -> dict[str, Callable[..., Any]]:
    """The content of c in the style of b."""
    style = model.parts["style"]
    return {"swapped": lambda a, b, c: c.at[:, style].set(b[:, style])}


def rules(config: ConfigDict) -> Rules:
    has_content = config.model.latent_dim > config.model.style_dim
    return [(has_content, "model.latent_dim must be above model.style_dim")]


SPEC = IMAGE_VAE._replace(
    build=builder(MlVae, "style_dim"),
    objective=objective,
    settings=SETTINGS,
    ranges={"model.style_dim": (1, 65_536), "model.group_size": (1, 65_536)},
    rules=rules,
    training_extras=groups,
    analogies=analogies,
)
