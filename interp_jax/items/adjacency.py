"""Sums over graphs' N x N matrices, in pieces of a size that suits the machine.

A CPU takes a block of one snapshot's rows at a time, which stays in its cache. An accelerator takes
as many whole snapshots as fit.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int

from interp_jax.graphs import Factors, Snapshots


def accelerated() -> bool:
    return jax.default_backend() != "cpu"


def pairs_at_once() -> int:
    """How many of the matrices' entries are formed at a time: 8 MB of them, or 512 MB."""
    return 2**27 if accelerated() else 2**21


def aligned(size: int) -> int:
    """Rounded up for an accelerator, whose fastest matrix products need multiples of 8."""
    return size + -size % 8 if accelerated() else size


def map_snapshots(function: Callable[[Any], Any], inputs: Any, nodes: int) -> Any:
    """`function` of each snapshot's part of the pytree `inputs`."""
    together = pairs_at_once() // nodes**2 if accelerated() else 0
    return jax.lax.map(function, inputs, batch_size=together if together > 1 else None)


class Block(NamedTuple):
    """Some rows of one graph's N x N matrix, which is only ever worked on a block at a time."""

    start: Int[Array, ""]
    rows: Int[Array, " rows"]  # the last block repeats the last row
    scored: Bool[Array, "rows columns"]  # possible edges, less repeats and padding

    def logits(self, one: Factors, precision: str | None = None) -> Float[Array, "rows columns"]:
        """This block of one graph's logits."""
        (height, width), nodes = self.scored.shape, len(one.source)
        source, target = (jnp.pad(part, ((0, width - nodes), (0, 0))) for part in one[:2])
        source = source if height == width else source[self.rows]
        return jnp.dot(source, target.T, precision=precision) + one.bias

    def at_edges(
        self, values: Float[Array, "rows columns"], graph: Snapshots
    ) -> tuple[Float[Array, " edges"], Bool[Array, " edges"]]:
        """Each edge's entry of `values`, and whether the edge lies in this block at all."""
        row = jnp.asarray(graph.senders) - self.start
        inside = (row >= 0) & (row < len(self.rows))
        return values[jnp.where(inside, row, 0), graph.receivers], inside


def scored_pairs(graph: Snapshots) -> int:
    """How many ordered pairs could be edges: none on the diagonal, or within a bipartite side."""
    nodes, side = graph.nodes, graph.first_side
    return side * (nodes - side) if side else nodes * (nodes - 1)


def sum_over_blocks(terms: Any, graph: Snapshots) -> Any:
    """The sum of the pytree `terms(block)` over blocks that cover the matrix."""
    nodes, side = graph.nodes, graph.first_side
    count = -(-nodes * nodes // pairs_at_once())
    height, columns = aligned(-(-nodes // count)), jnp.arange(aligned(nodes))[None]

    def terms_from(start: Int[Array, ""]) -> Any:
        rows = start + jnp.arange(height)
        scored = (rows[:, None] < (side or nodes)) & (side <= columns) & (columns < nodes)
        scored &= rows[:, None] != columns
        return terms(Block(start, jnp.minimum(rows, nodes - 1), scored))

    def add(index: Int[Array, ""], total: Any) -> Any:
        return jax.tree.map(jnp.add, total, terms_from(index * height))

    first = terms_from(jnp.int32(0))
    return first if count == 1 else jax.lax.fori_loop(1, count, add, first)


def cross_entropies(
    logits: Float[Array, "rows columns"],
    block: Block,
    graph: Snapshots,
    edges: Bool[Array, " edges"],
) -> Float[Array, " 2"]:
    """A block's summed cross-entropy, over the true `edges` and over all other pairs."""
    at_edges, inside = block.at_edges(logits, graph)
    misses = jnp.where(edges & inside, jax.nn.softplus(-at_edges), 0).sum()
    counted_as_absent = jnp.where(edges & inside, jax.nn.softplus(at_edges), 0).sum()
    all_absent = jnp.where(block.scored, jax.nn.softplus(logits), 0).sum(1).sum()
    return jnp.stack([misses, all_absent - counted_as_absent])


def balancing_weights(edges: Bool[Array, " edges"], nodes: int, pairs: int) -> Float[Array, " 2"]:
    """Turns `cross_entropies` into half the mean over edges plus half the mean over other pairs.

    That is the usual weight (N^2 - E) / E on edges, in a form that an empty graph does not break.
    """
    count = edges.sum()
    return 0.5 / jnp.maximum(jnp.stack([count, pairs - count]), 1)
