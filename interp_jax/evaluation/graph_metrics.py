"""Scores of predicted graphs. No N x N matrix is ever whole.

One pass over a graph's blocks gives its cross-entropies, the logits of the listed edges and a
histogram of all logits. Every count at every threshold follows from those.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int

from interp_jax.graphs import (
    Block,
    Factors,
    Snapshots,
    balancing_weights,
    cross_entropies,
    sum_over_blocks,
)

# Thresholds and average precision see logits in steps of 1/128, from -32 to 32.
BINS, BINS_PER_LOGIT = 8192, 128
# The no-model rows are sure of most pairs; one miss would make their cross-entropy infinite.
SUREST = 1e-4


class EdgeChances(NamedTuple):
    """A prediction that gives each listed edge a probability, and every other pair none."""

    chances: Float[Array, "*batch edges"]


Prediction = Factors | EdgeChances


class Tally(NamedTuple):
    entropies: Float[Array, " 2"]
    pairs: Int[Array, " bins"]  # how many pairs fall in each bin
    edge_bins: Int[Array, " edges"]


def block_logits(one: Prediction, block: Block, graph: Snapshots) -> Float[Array, "rows nodes"]:
    if isinstance(one, Factors):
        return one.logits(block.rows)
    odds = jax.scipy.special.logit(jnp.clip(one.chances, SUREST, 1 - SUREST))
    absent = jnp.full(block.scored.shape, jax.scipy.special.logit(SUREST))
    where = absent.at[graph.senders - block.start, graph.receivers]
    return where.set(odds, mode="drop", wrap_negative_indices=False)


def to_bin(logits: Float[Array, "*shape"]) -> Int[Array, "*shape"]:
    return jnp.clip(jnp.floor(logits * BINS_PER_LOGIT) + BINS // 2, 0, BINS - 1).astype(jnp.int32)


def bin_probability(threshold: int) -> float:
    """The lowest probability that falls in a bin."""
    return float(jax.nn.sigmoid((threshold - BINS // 2) / BINS_PER_LOGIT))


def _tally(one: Prediction, graph: Snapshots, edges: Bool[Array, " edges"]) -> Tally:
    def terms(block: Block) -> Tally:
        logits = block_logits(one, block, graph)
        at_edges, inside = block.at_edges(logits, graph)
        return Tally(
            cross_entropies(logits, block, graph, edges),
            _histogram(to_bin(logits), block.scored),
            jnp.where(inside, to_bin(at_edges), 0),
        )

    return sum_over_blocks(terms, graph.nodes)


def _histogram(bins: Int[Array, "*shape"], counted: Bool[Array, "*shape"]) -> Int[Array, " bins"]:
    places = jnp.where(counted, bins, BINS).ravel()
    return jnp.zeros(BINS + 1, jnp.int32).at[places].add(1, mode="promise_in_bounds")[:BINS]


def _curves(tally: Tally, edges: Bool[Array, " edges"]) -> tuple[Float[Array, " bins"], Array]:
    """eIoU at every threshold, and the average precision. Two empty graphs score 1 on both."""
    found = _histogram(tally.edge_bins, edges)
    hits, claims = (jax.lax.cumsum(counts, reverse=True) for counts in (found, tally.pairs))
    union = claims + edges.sum() - hits
    precision = (found * (hits / jnp.maximum(claims, 1))).sum() / edges.sum()
    return jnp.where(union > 0, hits / union, 1), jnp.where(edges.any(), precision, 1)


@jax.jit
def eiou_curves(predicted: Prediction, truth: Snapshots) -> Float[Array, "batch bins"]:
    def snapshot(inputs: tuple[Prediction, Array]) -> Array:
        one, edges = inputs
        return _curves(_tally(one, truth, edges), edges)[0]

    return jax.lax.map(snapshot, (predicted, truth.scored))


@jax.jit
def graph_metrics(
    predicted: Prediction, truth: Snapshots, changed: Bool[Array, "batch edges"], threshold: int
) -> dict[str, Float[Array, " batch"]]:
    """An edge is predicted if its logit's bin is `threshold` or higher."""

    def snapshot(inputs: tuple[Prediction, Array, Array]) -> dict[str, Array]:
        one, edges, differs = inputs
        tally = _tally(one, truth, edges)
        eiou, average_precision = _curves(tally, edges)
        wrong = ((tally.edge_bins >= threshold) != edges) & differs
        return {
            "eiou": eiou[threshold],
            "changed_accuracy": 1 - wrong.sum() / jnp.maximum(differs.sum(), 1),
            "average_precision": average_precision,
            "bce": tally.entropies.sum() / (truth.nodes * (truth.nodes - 1)),
            "weighted_bce": (tally.entropies * balancing_weights(edges, truth.nodes)).sum(),
        }

    return jax.lax.map(snapshot, (predicted, truth.scored, changed))


@jax.jit(static_argnames="side")
def edge_maps(
    predicted: Prediction, graph: Snapshots, threshold: int, side: int
) -> Int[Array, "batch side side"]:
    """The number of predicted edges in each cell of a `side` x `side` grid over the matrix."""
    cells = jnp.arange(graph.nodes) * side // graph.nodes
    pool = jax.nn.one_hot(cells, side)

    def snapshot(one: Prediction) -> Array:
        def terms(block: Block) -> Array:
            claimed = (to_bin(block_logits(one, block, graph)) >= threshold) & block.scored
            return jnp.linalg.multi_dot(
                [pool[block.rows].T, claimed * 1.0, pool], precision="highest"
            )

        return sum_over_blocks(terms, graph.nodes).astype(jnp.int32)

    return jax.lax.map(snapshot, predicted)
