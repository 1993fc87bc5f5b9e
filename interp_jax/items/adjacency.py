"""Sums over a graph's N x N matrix, a block of rows at a time."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int

from interp_jax.graphs import Snapshots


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
