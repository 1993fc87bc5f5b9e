"""Training the models whose code has t as an axis: `PoseModel` and `Timeline`."""

from typing import Any

import jax
import jax.numpy as jnp
import optax
from jaxtyping import Array, Bool, Float, PRNGKeyArray

from interp_jax.items.graph_loss import weighted_bce
from interp_jax.models.pose import OPEN_ARC, PoseModel
from interp_jax.models.timeline import Timeline, activity
from interp_jax.nn.shard import local_shard
from interp_jax.objectives.groups import fellows
from interp_jax.objectives.objective import (
    Objective,
    Parts,
    Step,
    Variables,
    initialiser,
    objective_of,
)
from interp_jax.pixels import clipped_error


def pose_objective(
    model: PoseModel, batch_size: int, optimiser: optax.GradientTransformation
) -> Objective:
    """Decodes each view from its own pose and the content of any view of its object.

    `data` holds "items", their "place" from 0 to 1, and a `group_table` as "groups".
    """

    def batch_loss(bound: PoseModel, data: Any, key: PRNGKeyArray, step: Step) -> Parts:
        shard, (batch_key, fellow_key) = local_shard(batch_size), jax.random.split(key)
        chosen = jax.random.randint(batch_key, (batch_size,), 0, len(data["items"]))
        chosen, others = map(shard.take, (chosen, fellows(data["groups"], chosen, fellow_key)))
        angle = data["place"][chosen] * (2 * jnp.pi if model.circular else OPEN_ARC)
        pixels = bound.render(bound.content(data["items"][others], shard), angle, shard)
        return {"loss": shard.mean(clipped_error(pixels, data["items"][chosen]))}

    return objective_of(model, batch_loss, ("loss",), optimiser, averaged=True)


def _per_edge(edges: Bool[Array, " edges"], nodes: int) -> Float[Array, " 2"]:
    """A wrong pair costs what it costs in eIoU, whether it is an edge or not."""
    return jnp.full(2, 1 / jnp.maximum(edges.sum(), nodes))


def timeline_objective(
    model: Timeline, batch_size: int, optimiser: optax.GradientTransformation
) -> Objective:
    """Fits the encoder once, by least squares, and trains the decoder at each item's "place"."""

    def init(data: Any, key: PRNGKeyArray) -> Variables:
        with jax.default_matmul_precision("highest"):
            weights = jnp.linalg.lstsq(activity(data["items"]), data["place"][:, None], 1e-5)[0]
        return {**initialiser(model)(data, key), "clock": {"weights": weights}}

    def loss(
        variables: Variables, data: Any, key: PRNGKeyArray, step: Step
    ) -> tuple[Parts, Variables]:
        shard = local_shard(batch_size)
        chosen = shard.choose(key, len(data["items"]))
        factors = model.apply(variables, data["place"][chosen, None], method="decode")
        return {"loss": shard.mean(weighted_bce(_per_edge, factors, data["items"][chosen]))}, {}

    return Objective(init, loss, ("loss",), optimiser, averaged=True)
