"""The cross-entropy of a batch of snapshots, without keeping their matrices."""

import functools
from collections.abc import Callable
from typing import Any

import jax
from jaxtyping import Array, Bool, Float

from interp_jax.graphs import Factors, Snapshots
from interp_jax.items.adjacency import (
    Block,
    cross_entropies,
    map_snapshots,
    scored_pairs,
    sum_over_blocks,
)

# From a snapshot's edges, its number of nodes and its number of scored pairs to the weights
# of an edge and of any other pair.
Weights = Callable[..., Array]


def _per_snapshot(weigh: Weights, factors: Factors, graphs: Snapshots, with_gradient: bool) -> Any:
    def snapshot(inputs: tuple[Factors, Bool[Array, " edges"]]) -> Any:
        own, edges = inputs
        weights = weigh(edges, graphs.nodes, scored_pairs(graphs))

        def loss(own: Factors, block: Block) -> Float[Array, ""]:
            return (cross_entropies(block.logits(own), block, graphs, edges) * weights).sum()

        terms = jax.value_and_grad(loss) if with_gradient else loss
        return sum_over_blocks(lambda block: terms(own, block), graphs)

    return map_snapshots(snapshot, (factors, graphs.scored), graphs.nodes)


# Each block's gradient is taken while the block exists, so none is stored or computed twice.
@functools.partial(jax.custom_vjp, nondiff_argnums=(0,))
def weighted_bce(weigh: Weights, factors: Factors, graphs: Snapshots) -> Float[Array, " batch"]:
    return _per_snapshot(weigh, factors, graphs, with_gradient=False)


def _scale_gradients(
    weigh: Weights, gradients: Factors, scale: Float[Array, " batch"]
) -> tuple[Factors, None]:
    source, target, bias = gradients
    return Factors(source * scale[:, None, None], target * scale[:, None, None], bias * scale), None


weighted_bce.defvjp(functools.partial(_per_snapshot, with_gradient=True), _scale_gradients)
