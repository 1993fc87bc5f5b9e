"""Three ways to sum, at every node, its senders' features times the weights of their edges.

Each takes a `jraph.GraphsTuple` whose `edges` are the weights. `sum_messages` is the definition.
The other two never store a message for each edge, and need the layout of `graphs_tuple`.
"""

import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import jraph
from jaxtyping import Array, Float

from interp_jax.graphs import Bundles, Snapshots
from interp_jax.items import adjacency

Features = Float[Array, "nodes width"]
Aggregation = Callable[[jraph.GraphsTuple], Features]

# With more pairs of nodes than this to an edge, a matrix product spends too long on zeros.
_MOST_PAIRS_AN_EDGE = 256


def fastest(graphs: Snapshots) -> Aggregation:
    """The aggregation that suits these snapshots on this machine."""
    if adjacency.accelerated() and graphs.nodes**2 <= _MOST_PAIRS_AN_EDGE * len(graphs.senders):
        return multiply_by_matrix
    return functools.partial(sum_in_bundles, graphs)


def sum_messages(graph: Any) -> Features:
    messages = graph.edges * graph.nodes[graph.senders]
    return jraph.segment_sum(messages, graph.receivers, len(graph.nodes))


def multiply_by_matrix(graph: Any) -> Features:
    """One batched product with the snapshots' weighted adjacency matrices."""
    features = graph.nodes.reshape(len(graph.n_node), -1, graph.nodes.shape[1])
    batch, size, _ = features.shape
    empty = jnp.zeros((batch * size, size), features.dtype)
    matrices = empty.at[graph.receivers, graph.senders % size].set(graph.edges[:, 0])
    return (matrices.reshape(batch, size, size) @ features).reshape(graph.nodes.shape)


@jax.custom_vjp
def sum_in_bundles(graphs: Snapshots, graph: Any) -> Features:
    """Gathers a node's senders sixteen at a time, which leaves few sums to scatter."""
    return _sum_along(graphs.incoming, graph)


def _sum_along(bundles: Bundles, graph: Any) -> Features:
    batch, count = len(graph.n_node), len(graph.nodes)
    first_nodes = count // batch * jnp.arange(batch)[:, None]
    weights = jnp.pad(graph.edges.reshape(batch, -1), ((0, 0), (0, 1)))[:, bundles.edges]
    weights = weights.reshape(-1, bundles.edges.shape[1])
    # Written out term by term, the sum fuses with the gathers: no message is ever stored.
    sums = sum(
        weights[:, place, None]
        * graph.nodes.at[(first_nodes + neighbours[None]).ravel()].get(mode="promise_in_bounds")
        for place, neighbours in enumerate(bundles.neighbours.T)
    )
    owners = (first_nodes + bundles.owners[None]).ravel()
    return jraph.segment_sum(sums, owners, count, indices_are_sorted=True)


def _gradients(inputs: tuple[Snapshots, Any], gradient: Features) -> tuple[None, Any]:
    """The features' is the same sum along reversed edges; autodiff would scatter every message."""
    graphs, graph = inputs
    nodes = _sum_along(graphs.outgoing, graph._replace(nodes=gradient))
    edges = (graph.nodes[graph.senders] * gradient[graph.receivers]).sum(1, keepdims=True)
    return None, jraph.GraphsTuple(nodes, edges, None, None, None, None, None)


sum_in_bundles.defvjp(lambda *inputs: (sum_in_bundles(*inputs), inputs), _gradients)
