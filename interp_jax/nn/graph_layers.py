"""The graph convolution, as a `jraph.GraphNetwork`, and the `jraph.GraphsTuple` that it runs on."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import jraph
from jaxtyping import Array, Bool, Float

from interp_jax.graphs import Snapshots
from interp_jax.items.adjacency import aligned
from interp_jax.nn.graph_aggregation import Aggregation, sum_messages

Layer = Callable[[jraph.GraphsTuple], jraph.GraphsTuple]


def degrees(ends: Any, graphs: Snapshots) -> Float[Array, "nodes batch"]:
    """How many present edges have each node as their end in `ends`."""
    return jraph.segment_sum(jnp.asarray(graphs.present.T, jnp.float32), ends, graphs.nodes)


def graphs_tuple(graphs: Snapshots, features: Float[Array, "nodes width"]) -> jraph.GraphsTuple:
    """A batch of snapshots as one `jraph.GraphsTuple`, of fixed shapes so that it can be jitted.

    Every snapshot has all the listed edges, and ends in a few spare nodes whose features are zero.
    A present edge has the feature 1. An absent one has 0 and loops on the last spare node, so even
    a layer that ignores edge features passes nothing along it.

    Args:
        graphs: the snapshots.
        features: each node's features, which are the same in every snapshot.
    """
    batch, size = len(graphs), aligned(graphs.nodes + 1)
    first_nodes = size * jnp.arange(batch)[:, None]
    senders, receivers = (
        (first_nodes + jnp.where(graphs.present, ends[None], size - 1)).ravel()
        for ends in (graphs.senders, graphs.receivers)
    )
    return jraph.GraphsTuple(
        nodes=jnp.tile(jnp.pad(features, ((0, size - graphs.nodes), (0, 0))), (batch, 1)),
        edges=jnp.asarray(graphs.present, jnp.float32).reshape(-1, 1),
        senders=senders,
        receivers=receivers,
        globals=None,
        n_node=jnp.full(batch, size),
        n_edge=jnp.full(batch, len(graphs.senders)),
    )


def graph_convolution(
    graph: jraph.GraphsTuple, aggregation: Aggregation = sum_messages
) -> jraph.GraphsTuple:
    """Multiplies the nodes' features by D^-1/2 (A + I)^T D^-1/2, with D the row sums of A + I.

    This is the propagation of Kipf and Welling (2017), "Semi-Supervised Classification with Graph
    Convolutional Networks". `jraph.GraphConvolution` differs on a directed graph, since it
    normalises a receiver by its incoming edges.

    Args:
        graph: any graph whose `edges`, of shape (edges, 1), are the entries of A.
        aggregation: sums each node's weighted neighbours. Those of `graph_aggregation` all give the
            same result.

    Example:
        >>> pair = Snapshots.of(senders=[0], receivers=[1], present=[[True]], nodes=2)
        >>> nodes = graph_convolution(graphs_tuple(pair, jnp.ones((2, 1)))).nodes
        >>> print(f"{nodes[0, 0]:.3f} {nodes[1, 0]:.3f}")
        0.500 1.707
    """
    features: Any = graph.nodes
    scale = jax.lax.rsqrt(1 + jraph.segment_sum(graph.edges, graph.senders, len(features)))

    def weigh(edges: Array, sender: Any, receiver: Any, _: None) -> Array:
        return (edges * sender["scale"] * receiver["scale"]).astype(features.dtype)

    def sum_neighbours(weights: Array, ends: Array, _: int) -> Array | None:
        # Jraph also asks for a sum over each node's outgoing edges, which this layer does not use.
        return aggregation(graph._replace(edges=weights)) if ends is graph.receivers else None

    def add_self_loop(node: Any, sent: None, received: Array, _: None) -> Array:
        return received + (node["scale"] ** 2).astype(features.dtype) * node["features"]

    network = jraph.GraphNetwork(weigh, add_self_loop, aggregate_edges_for_nodes_fn=sum_neighbours)
    convolved = network(graph._replace(nodes={"features": features, "scale": scale}))
    return graph._replace(nodes=convolved.nodes)


def map_nodes(
    function: Callable[[Float[Array, "rows width"]], Any],
    features: Float[Array, "batch _padded width"],
    isolated_features: Float[Array, "nodes width"],
    connected: Bool[Array, "batch nodes"],
) -> Any:
    """A row-wise `function` of every node in every snapshot, as (batch, nodes, ...) arrays.

    A node with no edges has its `isolated_features` in every snapshot, so it is computed once. The
    other rows are packed to the front, and the chunks behind them are skipped. That pays on a CPU.
    """
    (batch, nodes), (_, padded, width) = connected.shape, features.shape
    flags = connected.ravel()
    snapshot, node = jnp.divmod(jnp.argsort(~flags), nodes)
    packed = features.reshape(-1, width).at[snapshot * padded + node].get(unique_indices=True)
    isolated = function(isolated_features)
    if nodes * width > 2**20:  # memory is then dearer than a second pass
        function = jax.checkpoint(function)

    def chunk(inputs: tuple[Array, Array]) -> Any:
        rows, needed = inputs
        return jax.lax.cond(
            needed, function, lambda _: jax.tree.map(jnp.zeros_like, isolated), rows
        )

    needed = jnp.arange(batch) * nodes < flags.sum()
    computed = jax.lax.map(chunk, (packed.reshape(batch, nodes, width), needed))
    place = jnp.cumsum(flags).reshape(batch, nodes) - 1

    def unpack(rows: Array, shared: Array) -> Array:
        return jnp.where(connected[..., None], rows.reshape(batch * nodes, -1)[place], shared[None])

    return jax.tree.map(unpack, computed, isolated)
