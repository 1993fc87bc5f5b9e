"""Graphs as they cross every interface: snapshots in, scores of node pairs out."""

import dataclasses
from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import jraph
import numpy as np
from jaxtyping import Array, Bool, Float, Int

from interp_jax.bundles import bundled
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
    order = np.argsort(owners, kind="stable").astype(np.int32)
    edges, bundle_owners = bundled(order, np.bincount(owners), _BUNDLE, padding=len(order))
    return Bundles(edges, np.append(others, np.int32(0))[edges], bundle_owners)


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
    names: tuple[str, ...] = dataclasses.field(default=(), metadata={"static": True}, repr=False)
    directed: bool = dataclasses.field(default=True, metadata={"static": True})
    first_side: int = dataclasses.field(default=0, metadata={"static": True})

    @classmethod
    def of(
        cls,
        senders: Any,
        receivers: Any,
        present: Any,
        nodes: int,
        *,
        names: Sequence[str] = (),
        directed: bool = True,
        first_side: int = 0,
    ) -> "Snapshots":
        """Checks a list of edges, and builds the snapshots.

        Args:
            senders: the node that each edge leaves, from 0.
            receivers: the node that each edge enters.
            present: booleans of shape (snapshots, edges).
            nodes: the number of nodes.
            names: each node's name, if the nodes have any.
            directed: if False, give each edge once. It is then held in both directions.
            first_side: in a bipartite graph, the number of nodes on the first side. Every edge
                runs from one of those, which come first, to a later node. Otherwise 0.

        Example:
            >>> Snapshots.of([0, 1], [1, 2], [[1, 0], [1, 1]], 3, names=["a", "b", "c"]).shape
            (2, 3, 3)
        """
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
        if len(names) not in (0, nodes):
            raise InputError(f"there are {len(names):,} names for {nodes:,} nodes")
        if first_side and not (directed and senders.max() < first_side <= receivers.min()):
            raise InputError(f"edges must be directed, from nodes below {first_side} to the rest")
        if not directed:
            back = senders != receivers
            senders, receivers = np.r_[senders, receivers[back]], np.r_[receivers, senders[back]]
            present = np.hstack([present, present[:, back]])
            check_size(nodes, senders.size)
        if len(np.unique(senders * nodes + receivers)) < len(senders):
            raise InputError("the list of edges holds one edge twice")
        bundles = _bundles(receivers, senders), _bundles(senders, receivers)
        names = tuple(map(str, names))
        return cls(present, senders, receivers, *bundles, nodes, names, directed, first_side)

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
