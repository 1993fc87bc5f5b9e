"""Scores of predicted graphs.

One pass over a graph's blocks gives its cross-entropies, the logits of the listed edges and a
histogram of all logits. Every count at every threshold follows from those.
"""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int

from interp_jax.graphs import Factors, Snapshots
from interp_jax.items.adjacency import (
    Block,
    aligned,
    balancing_weights,
    cross_entropies,
    map_snapshots,
    scored_pairs,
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
    """All that the metrics need of a prediction, given the true graph."""

    entropies: Float[Array, "*batch 2"]
    pairs: Int[Array, "*batch bins"]  # how many pairs fall in each bin
    edge_bins: Int[Array, "*batch edges"]


def _odds(chances: Float[Array, "*shape"] | float) -> Float[Array, "*shape"]:
    return jax.scipy.special.logit(jnp.clip(chances, SUREST, 1 - SUREST))


def to_bin(logits: Float[Array, "*shape"]) -> Int[Array, "*shape"]:
    return jnp.clip(jnp.floor(logits * BINS_PER_LOGIT) + BINS // 2, 0, BINS - 1).astype(jnp.int32)


def bin_probability(threshold: int) -> float:
    """The lowest probability that falls in a bin."""
    return float(jax.nn.sigmoid((threshold - BINS // 2) / BINS_PER_LOGIT))


def _tally_factors(one: Factors, edges: Bool[Array, " edges"], graph: Snapshots) -> Tally:
    def terms(block: Block) -> Tally:
        logits = block.logits(one, "highest")
        at_edges, inside = block.at_edges(logits, graph)
        return Tally(
            cross_entropies(logits, block, graph, edges),
            _histogram(to_bin(logits), block.scored),
            jnp.where(inside, to_bin(at_edges), 0),
        )

    return sum_over_blocks(terms, graph)


def _tally_chances(one: EdgeChances, edges: Bool[Array, " edges"], graph: Snapshots) -> Tally:
    """All pairs that are not listed share one logit, so they are counted and never formed."""
    logits, lowest, listed = _odds(one.chances), _odds(0.0), graph.senders != graph.receivers
    unlisted = scored_pairs(graph) - listed.sum()
    misses = (edges * jax.nn.softplus(-logits)).sum()
    absent = ((listed & ~edges) * jax.nn.softplus(logits)).sum() + unlisted * jax.nn.softplus(
        lowest
    )
    pairs = _histogram(to_bin(logits), listed).at[to_bin(lowest)].add(unlisted)
    return Tally(jnp.stack([misses, absent]), pairs, to_bin(logits))


@jax.jit
def tally(predicted: Prediction | Tally, truth: Snapshots) -> Tally:
    if isinstance(predicted, Tally):
        return predicted
    count: Any = _tally_factors if isinstance(predicted, Factors) else _tally_chances
    return map_snapshots(
        lambda inputs: count(*inputs, truth), (predicted, truth.scored), truth.nodes
    )


def _histogram(bins: Int[Array, "*shape"], counted: Bool[Array, "*shape"]) -> Int[Array, " bins"]:
    # Flattened in the same loop, the mask would cost a division for each pair.
    places = jax.lax.optimization_barrier(jnp.where(counted, bins, BINS)).ravel()
    return jnp.zeros(BINS + 1, jnp.int32).at[places].add(1, mode="promise_in_bounds")[:BINS]


def _curves(tally: Tally, edges: Bool[Array, " edges"]) -> tuple[Float[Array, " bins"], Array]:
    """eIoU at every threshold, and the average precision. Two empty graphs score 1 on both."""
    found = _histogram(tally.edge_bins, edges)
    hits, claims = (jax.lax.cumsum(counts, reverse=True) for counts in (found, tally.pairs))
    union = claims + edges.sum() - hits
    precision = (found * (hits / jnp.maximum(claims, 1))).sum() / edges.sum()
    return jnp.where(union > 0, hits / union, 1), jnp.where(edges.any(), precision, 1)


@jax.jit
def eiou_curves(predicted: Prediction | Tally, truth: Snapshots) -> Float[Array, "batch bins"]:
    return jax.vmap(_curves)(tally(predicted, truth), jnp.asarray(truth.scored))[0]


@jax.jit
def graph_metrics(
    predicted: Prediction | Tally,
    truth: Snapshots,
    changed: Bool[Array, "batch edges"],
    threshold: int,
) -> dict[str, Float[Array, " batch"]]:
    """An edge is predicted if its logit's bin is `threshold` or higher."""
    pairs = scored_pairs(truth)

    def snapshot(counts: Tally, edges: Array, differs: Array) -> dict[str, Array]:
        eiou, average_precision = _curves(counts, edges)
        wrong = ((counts.edge_bins >= threshold) != edges) & differs
        return {
            "eiou": eiou[threshold],
            "changed_accuracy": 1 - wrong.sum() / jnp.maximum(differs.sum(), 1),
            "average_precision": average_precision,
            "bce": counts.entropies.sum() / pairs,
            "weighted_bce": (counts.entropies * balancing_weights(edges, truth.nodes, pairs)).sum(),
        }

    return jax.vmap(snapshot)(tally(predicted, truth), jnp.asarray(truth.scored), changed)


@jax.jit(static_argnames="side")
def edge_maps(
    predicted: Prediction, graph: Snapshots, threshold: int, side: int
) -> Int[Array, "batch side side"]:
    """The number of predicted edges in each cell of a `side` x `side` grid over the matrix."""
    cells = jnp.arange(aligned(graph.nodes)) * side // graph.nodes
    pool = jax.nn.one_hot(cells, side)

    def snapshot(one: Prediction) -> Array:
        def logits(block: Block) -> Float[Array, "rows columns"]:
            if isinstance(one, Factors):
                return block.logits(one, "highest")
            absent = jnp.full(block.scored.shape, _odds(0.0))
            listed = absent.at[graph.senders - block.start, graph.receivers]
            return listed.set(_odds(one.chances), mode="drop", wrap_negative_indices=False)

        def terms(block: Block) -> Array:
            claimed = (to_bin(logits(block)) >= threshold) & block.scored
            return jnp.linalg.multi_dot(
                [pool[block.rows].T, claimed * 1.0, pool], precision="highest"
            )

        return sum_over_blocks(terms, graph).astype(jnp.int32)

    return map_snapshots(snapshot, predicted, graph.nodes)
