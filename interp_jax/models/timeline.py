"""A graph's code is one number, its place on a straight, constant-speed axis of time."""

from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, PRNGKeyArray
from ml_collections import ConfigDict

from interp_jax.errors import InputError
from interp_jax.graphs import Factors, Snapshots
from interp_jax.items.graph_loss import weighted_bce
from interp_jax.models.model import Interpolant
from interp_jax.models.spec import ModelSpec, Summary
from interp_jax.nn.graph_layers import degrees
from interp_jax.nn.shard import local_shard
from interp_jax.objectives.objective import Objective, Parts, Step, Variables, initialiser
from interp_jax.objectives.optimisers import optimiser_of
from interp_jax.objectives.sampling import t_fractions

# Embeddings change slowly. A node's two scalar gates, which switch it on and off, change fast.
_EMBEDDING_LEVELS, _GATE_LEVELS, _GATE_GAIN = 3, 8, 4.0

Codes = Float[Array, "batch 1"]


def activity(x: Snapshots) -> Float[Array, "batch features"]:
    """Each node's two degrees, and a constant."""
    counts = [degrees(ends, x).T for ends in (x.senders, x.receivers)]
    return jnp.column_stack([*counts, jnp.ones(len(x))])


def _tents(z: Codes, levels: int) -> Float[Array, "batch tents"]:
    """A constant, and piecewise-linear bases on 1, 2, 4... pieces of [0, 1].

    The coarse ones bridge stretches in which the fine ones saw no snapshot.
    """
    z = z.clip(0, 1)
    bases = (nn.relu(1 - jnp.abs(z * 2**k - np.arange(2**k + 1)[None])) for k in range(levels))
    return jnp.column_stack([jnp.ones_like(z), *bases])


class Timeline(Interpolant):
    """The encoder is linear in `activity`. Each node's factors are functions of the code."""

    nodes: int
    width: int

    @property
    def latent_shape(self) -> tuple[int, ...]:
        return (1,)

    def setup(self) -> None:
        self.clock = self.variable("clock", "weights", jnp.zeros, (2 * self.nodes + 1, 1))
        slow, fast = (2**levels + levels for levels in (_EMBEDDING_LEVELS, _GATE_LEVELS))
        start = nn.initializers.normal(0.05)
        self.embeddings = self.param("embeddings", start, (slow, 2, self.nodes, self.width))
        self.gates = self.param("gates", nn.initializers.zeros, (fast, 2, self.nodes))

    def encode(self, x: Snapshots) -> Codes:
        return jnp.dot(activity(x), self.clock.value, precision="highest")

    def decode(self, z: Codes) -> Factors:
        slow = _tents(z, _EMBEDDING_LEVELS)
        source, target = jnp.einsum("bk,ksnd->sbnd", slow, self.embeddings)
        sends, receives = jnp.einsum(
            "bk,ksn->sbn", _GATE_GAIN * _tents(z, _GATE_LEVELS), self.gates
        )
        ones = jnp.ones_like(sends)
        return Factors(
            jnp.dstack([source, sends, ones]),
            jnp.dstack([target, ones, receives]),
            jnp.full(len(z), -np.log(self.nodes)),
        )


def _per_edge(edges: Bool[Array, " edges"], nodes: int, *_: int) -> Float[Array, " 2"]:
    """A wrong pair costs what it costs in eIoU, whether it is an edge or not."""
    return jnp.full(2, 1 / jnp.maximum(edges.sum(), nodes))


def objective(config: ConfigDict, model: Timeline) -> Objective:
    """Fits the encoder once, by least squares, and trains the decoder at each item's "place"."""

    def init(data: Any, key: PRNGKeyArray) -> Variables:
        with jax.default_matmul_precision("highest"):
            weights = jnp.linalg.lstsq(activity(data["items"]), data["place"][:, None], 1e-5)[0]
        return {**initialiser(model)(data, key), "clock": {"weights": weights}}

    def loss(
        variables: Variables, data: Any, key: PRNGKeyArray, step: Step
    ) -> tuple[Parts, Variables]:
        shard = local_shard(config.train.batch_size)
        chosen = shard.choose(key, len(data["items"]))
        factors = model.apply(variables, data["place"][chosen, None], method="decode")
        return {"loss": shard.mean(weighted_bce(_per_edge, factors, data["items"][chosen]))}, {}

    return Objective(init, loss, ("loss",), optimiser_of(config), averaged=True)


def build(config: ConfigDict, summary: Summary) -> Timeline:
    if summary["groups"] > 1 or summary["period"]:
        raise InputError("timeline takes one graph, and a t with no period")
    return Timeline(summary["nodes"], config.model.hidden_dim)


SPEC = ModelSpec(
    kinds=("graphs",),
    build=build,
    objective=objective,
    reads=("model.hidden_dim", "train.batch_size"),
    training_extras=lambda config, data, items: {"place": t_fractions(data, items)},
).trained_on_t()
