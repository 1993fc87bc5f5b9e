"""Directed graphs as they cross every interface: snapshots in, scores of node pairs out."""

import dataclasses
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import jraph
import numpy as np
from jaxtyping import Array, Bool, Float, Int

from interp_jax.errors import InputError
from interp_jax.pixels import AnyArray

MAX_NODES = 10_000
MAX_EDGES = 1_000_000
_BUNDLE = 16


class Bundles(NamedTuple):
    """Each node's edges in rows of equal length, so that summing over them is mostly a gather.

    A row is padded with the edge number one past the last.
    """

    edges: Int[AnyArray, "bundles length"]
    neighbours: Int[AnyArray, "bundles length"]
    owners: Int[AnyArray, " bundles"]  # sorted


def _bundles(owners: Int[np.ndarray, " edges"], others: Int[np.ndarray, " edges"]) -> Bundles:
    order = np.argsort(owners, kind="stable")
    place = (np.arange(len(order)) - np.searchsorted(owners[order], owners[order])) % _BUNDLE
    row = np.cumsum(place == 0) - 1
    edges = np.full((row[-1] + 1, _BUNDLE), len(order), np.int32)
    edges[row, place] = order
    return Bundles(edges, np.append(others, np.int32(0))[edges], owners[edges[:, 0]])


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class Snapshots:
    """A batch of graphs on the same nodes: one list of edges, and which are present in each.

    It is a pytree, and is indexed along the batch like an array. Build it with `Snapshots.of`.
    """

    present: Bool[AnyArray, "batch edges"]
    senders: Int[AnyArray, " edges"]
    receivers: Int[AnyArray, " edges"]
    incoming: Bundles
    outgoing: Bundles
    nodes: int = dataclasses.field(metadata={"static": True})

    @classmethod
    def of(cls, senders: Any, receivers: Any, present: Any, nodes: int) -> "Snapshots":
        """Edge e runs from `senders[e]` to `receivers[e]`; `present` is (snapshots, edges)."""
        senders, receivers = np.asarray(senders, np.int32), np.asarray(receivers, np.int32)
        present = np.asarray(present, bool)
        check_size(nodes, senders.size)
        if not (senders.ndim == 1 and senders.shape == receivers.shape == present.shape[1:]):
            shapes = f"{senders.shape}, {receivers.shape} and {present.shape}"
            raise InputError(
                f"expected shapes (edges,), (edges,), (snapshots, edges); got {shapes}"
            )
        if not 0 <= np.min([senders, receivers]) <= np.max([senders, receivers]) < nodes:
            raise InputError(f"edges must join nodes 0 to {nodes - 1}")
        if len(np.unique(senders * nodes + receivers)) < len(senders):
            raise InputError("the list of edges holds one edge twice")
        bundles = _bundles(receivers, senders), _bundles(senders, receivers)
        return cls(present, senders, receivers, *bundles, nodes)

    def __len__(self) -> int:
        return len(self.present)

    def __getitem__(self, index: Any) -> "Snapshots":
        return dataclasses.replace(self, present=self.present[index])

    @property
    def shape(self) -> tuple[int, int, int]:
        """That of the adjacency matrices, which are never formed."""
        return len(self), self.nodes, self.nodes

    @property
    def scored(self) -> Bool[AnyArray, "batch edges"]:
        """The present edges, less self-loops: the diagonal is never scored."""
        return self.present & (self.senders != self.receivers)[None]

    def to_jraph(self) -> jraph.GraphsTuple:
        """The batch as one graph of disjoint parts, for a model of your own. Not for use in jit."""
        part, edge = np.nonzero(self.present)
        return jraph.GraphsTuple(
            nodes=np.tile(np.arange(self.nodes), len(self)),
            edges=None,
            senders=self.senders[edge] + part * self.nodes,
            receivers=self.receivers[edge] + part * self.nodes,
            globals=None,
            n_node=np.full(len(self), self.nodes),
            n_edge=np.bincount(part, minlength=len(self)),
        )


def check_size(nodes: int, edges: int) -> None:
    if not 2 <= nodes <= MAX_NODES:
        raise InputError(f"a graph must have 2 to {MAX_NODES:,} nodes, not {nodes:,}")
    if not 1 <= edges <= MAX_EDGES:
        raise InputError(f"a graph must have 1 to {MAX_EDGES:,} different edges, not {edges:,}")


class Factors(NamedTuple):
    """What a graph decoder returns: edge i -> j has the logit `source[i] . target[j] + bias`."""

    source: Float[Array, "*batch nodes half"]
    target: Float[Array, "*batch nodes half"]
    bias: Float[Array, "*batch"]

    def logits(self, rows: Int[Array, " rows"]) -> Float[Array, "rows nodes"]:
        """Some rows of one graph's matrix."""
        return jnp.dot(self.source[rows], self.target.T, precision="highest") + self.bias


class Block(NamedTuple):
    """Some rows of one graph's N x N matrix, which is only ever worked on a block at a time."""

    start: Int[Array, ""]
    rows: Int[Array, " rows"]  # the last block repeats the last row
    scored: Bool[Array, "rows nodes"]  # neither a repeat nor the diagonal

    def at_edges(
        self, values: Float[Array, "rows nodes"], graph: Snapshots
    ) -> tuple[Float[Array, " edges"], Bool[Array, " edges"]]:
        """Each edge's entry of `values`, and whether the edge lies in this block at all."""
        row = jnp.asarray(graph.senders) - self.start
        inside = (row >= 0) & (row < len(self.rows))
        return values[jnp.where(inside, row, 0), graph.receivers], inside


def sum_over_blocks(terms: Any, nodes: int, most_pairs: int = 2**21) -> Any:
    """The sum of the pytree `terms(block)` over blocks that cover the matrix."""
    count = -(-nodes * nodes // most_pairs)
    height = -(-nodes // count)

    def terms_from(start: Int[Array, ""]) -> Any:
        rows = start + jnp.arange(height)
        scored = (rows[:, None] < nodes) & (rows[:, None] != jnp.arange(nodes)[None])
        return terms(Block(start, jnp.minimum(rows, nodes - 1), scored))

    def add(index: Int[Array, ""], total: Any) -> Any:
        return jax.tree.map(jnp.add, total, terms_from(index * height))

    first = terms_from(jnp.int32(0))
    return first if count == 1 else jax.lax.fori_loop(1, count, add, first)


def cross_entropies(
    logits: Float[Array, "rows nodes"], block: Block, graph: Snapshots, edges: Bool[Array, " edges"]
) -> Float[Array, " 2"]:
    """A block's summed cross-entropy, over the true `edges` and over all other pairs."""
    at_edges, inside = block.at_edges(logits, graph)
    misses = jnp.where(edges & inside, jax.nn.softplus(-at_edges), 0).sum()
    counted_as_absent = jnp.where(edges & inside, jax.nn.softplus(at_edges), 0).sum()
    all_absent = jnp.where(block.scored, jax.nn.softplus(logits), 0).sum(1).sum()
    return jnp.stack([misses, all_absent - counted_as_absent])


def balancing_weights(edges: Bool[Array, " edges"], nodes: int) -> Float[Array, " 2"]:
    """Turns `cross_entropies` into half the mean over edges plus half the mean over other pairs.

    That is the usual weight (N^2 - E) / E on edges, in a form that an empty graph does not break.
    """
    count = edges.sum()
    return 0.5 / jnp.maximum(jnp.stack([count, nodes * (nodes - 1) - count]), 1)
