"""Predicts when each edge switches on or off, for stretches of a graph never seen in training."""

from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import jraph
import numpy as np
from jaxtyping import Array, Float, Int, PRNGKeyArray
from ml_collections import ConfigDict

from interp_jax.config import override
from interp_jax.data.sequences import Sequences
from interp_jax.errors import InputError
from interp_jax.graphs import Snapshots
from interp_jax.items.graph_metrics import SUREST, EdgeChances
from interp_jax.models.model import Interpolant
from interp_jax.models.spec import Items, ModelSpec, Summary
from interp_jax.nn.layers import dense
from interp_jax.nn.shard import local_shard
from interp_jax.objectives.iat import triplets_like_those_scored
from interp_jax.objectives.objective import Objective, Parts, Step, Variables, objective_of
from interp_jax.objectives.optimisers import optimiser_of

Codes = Float[Array, "batch edges"]
Edges = Float[Array, " edges"]
Nodes = Int[Array, " edges"]
_ROUNDS, _MESSAGE, _WARMUP = 2, 2, 40
# PyTorch's first weights are too small for so shallow a network, with no normalisation, to bend.
_GAIN = 3.0


class Switches(nn.Module):
    """A small graph network on one pair of ends. No weight belongs to any one node."""

    nodes: int
    width: int

    @nn.compact
    def __call__(
        self, z1: Edges, z2: Edges, lam: Array, usual: Edges, senders: Nodes, receivers: Nodes
    ) -> Edges:
        """`usual` is the share of the training snapshots that have each edge."""
        # With the sparser end first, the order of the ends makes no difference.
        swap = z1.sum() > z2.sum()
        z1, z2 = jnp.where(swap, z2, z1), jnp.where(swap, z1, z2)
        lam = jnp.where(swap, 1 - lam, lam)
        kept, added, removed, neither = z1 * z2, (1 - z1) * z2, z1 * (1 - z2), (1 - z1) * (1 - z2)
        states = jnp.column_stack([kept, added, removed, neither * usual])

        def layer(name: str, *inputs: Array, width: int = self.width) -> Array:
            return _GAIN * dense(jnp.column_stack(inputs), width, name)

        def sums(outgoing: Array, incoming: Array) -> Float[Array, "nodes _n"]:
            pairs = ((outgoing, senders), (incoming, receivers))
            return jnp.hstack([jraph.segment_sum(*pair, self.nodes) for pair in pairs])

        counted = jnp.column_stack([states, kept * usual, added * usual])
        degrees = sums(counted, counted)
        node = nn.silu(layer("node", jnp.log1p(degrees), jnp.tanh(3 * degrees)))
        for turn in range(_ROUNDS):
            # Along the new edges: a paper comes after the new papers that it cites.
            messages = nn.silu(layer(f"message{turn}", node, width=2 * _MESSAGE))
            out, back = jnp.split(messages, 2, axis=1)
            heard = sums(added[:, None] * out[receivers], added[:, None] * back[senders])
            node += nn.silu(layer(f"update{turn}", node, jnp.arcsinh(heard)))

        totals = states.sum(0)
        whole = jnp.append(totals / (totals.sum() + 1), lam * (1 - lam))[None]
        hidden = layer("edge", states, usual, neither, usual**2, (added - removed) * (2 * lam - 1))
        hidden += layer("whole", whole) + dense(node, self.width, "sender")[senders]
        hidden += dense(node, self.width, "receiver")[receivers]
        heads = nn.Dense(3, kernel_init=nn.initializers.zeros, name="heads")
        lead, steepness, flip = heads(nn.silu(hidden)).T

        odds = jax.scipy.special.logit(jnp.clip(lam, 1e-6, 1 - 1e-6))
        switched = nn.sigmoid((1 + jnp.tanh(steepness) / 2) * odds + lead)
        switched = jnp.where((lam > 0) & (lam < 1), switched, lam)
        # An edge may also go and come back, or come and go again.
        flipped = jnp.tanh(20 * lam * (1 - lam)) * nn.sigmoid(2 * flip - 3)
        # The data's list has edges that only held-out snapshots hold. They must get no chance.
        appears = neither * (usual > 0) * flipped
        return kept * (1 - flipped) + added * switched + removed * (1 - switched) + appears


class SwitchModel(Interpolant):
    """The code has a 1 or a 0 for each edge in the data's list, and decodes as its probability."""

    nodes: int
    edges: int
    width: int

    @property
    def latent_shape(self) -> tuple[int, ...]:
        return (self.edges,)

    def setup(self) -> None:
        self.switches = Switches(self.nodes, self.width)

    def encode(self, x: Snapshots) -> Codes:
        listed = len(self.get_variable("graph", "senders"))
        if len(x.senders) != listed:
            raise InputError(f"switch needs the {listed:,} listed edges that it was trained with")
        return jnp.pad(jnp.asarray(x.present, jnp.float32), [(0, 0), (0, self.edges - listed)])

    def decode(self, z: Codes) -> EdgeChances:
        return EdgeChances(z[:, : len(self.get_variable("graph", "senders"))].clip(0, 1))

    def between(self, z1: Codes, z2: Codes, lam: Array, usual: Codes | None = None) -> Codes:
        graph, ends = self.variables["graph"], [self.decode(z).chances for z in (z1, z2)]
        usual = jnp.broadcast_to(graph["usual"], ends[0].shape) if usual is None else usual
        each = nn.vmap(
            lambda module, *own: module(*own, graph["senders"], graph["receivers"]),
            variable_axes={"params": None},
            split_rngs={"params": False},
        )
        chances = each(self.switches, *ends, lam, usual)
        return jnp.pad(chances, [(0, 0), (0, self.edges - chances.shape[1])])

    def initialise(self, x: Snapshots) -> Codes:
        listed = {"senders": x.senders, "receivers": x.receivers, "usual": x.present.mean(0)}
        for name, values in listed.items():
            self.put_variable("graph", name, jnp.asarray(values))
        return self.between(self.encode(x[:1]), self.encode(x[:1]), jnp.zeros(1))


def objective(config: ConfigDict, model: SwitchModel) -> Objective:
    def batch_loss(bound: SwitchModel, data: Any, key: PRNGKeyArray, step: Step) -> Parts:
        shard, x = local_shard(config.train.batch_size), data["items"]
        rows = shard.choose(key, len(data["lam"]))
        first, middle, last = data["triplets"][rows].T
        # A scored triplet has no training snapshot within it, so these must not count either.
        rank = data["rank"]
        outside = (rank[None] < rank[first, None]) | (rank[None] > rank[last, None])
        usual = outside @ jnp.asarray(x.present, float) / jnp.maximum(outside.sum(1)[:, None], 1)
        z = bound.between(bound.encode(x[first]), bound.encode(x[last]), data["lam"][rows], usual)
        chances, truth = bound.decode(z).chances, x[middle].present
        entropies = -jnp.log(jnp.where(truth, chances, 1 - chances) + SUREST)
        # Divided by the edges, a wrong one costs what it costs in eIoU. The 20 tames tiny graphs.
        return {"loss": shard.mean(entropies.sum(1) / (truth.sum(1) + 20))}

    def init(data: Any, key: PRNGKeyArray) -> Variables:
        return dict(model.init(key, data["items"], method="initialise"))

    # Small snapshots cause spikes in the gradient, which Muon evens out and Adam dies of.
    with_muon = override(config, {"train.optimiser": "muon", "train.warmup": _WARMUP})
    optimiser = optimiser_of(with_muon, speed=1 / 3)
    return objective_of(model, batch_loss, ("loss",), optimiser, averaged=True)._replace(init=init)


def build(config: ConfigDict, summary: Summary) -> SwitchModel:
    # An undirected edge is listed in both directions, unless it is a loop.
    edges = summary["edges"] * (1 if summary["directed"] else 2)
    return SwitchModel(summary["nodes"], edges, config.model.hidden_dim)


def training_extras(config: ConfigDict, data: Sequences, items: Items) -> dict[str, np.ndarray]:
    rank = np.argsort(np.lexsort((data.t[items], data.group[items]))).astype(np.int32)
    return {"rank": rank, **triplets_like_those_scored(config, data, items)}


SPEC = ModelSpec(
    kinds=("graphs",),
    build=build,
    objective=objective,
    reads=("model.hidden_dim", "train.batch_size"),
    training_extras=training_extras,
).trained_on_t()
