"""Graph convolution for a batch of snapshots that share one list of edges.

Features are (nodes, batch, width), so that one gather along an edge serves the whole batch.
"""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import jraph
from jaxtyping import Array, Bool, Float

from interp_jax.graphs import Bundles, Snapshots

Features = Float[Array, "nodes batch width"]


def degrees(ends: Any, graphs: Snapshots) -> Float[Array, "nodes batch"]:
    """How many present edges have each node as their end in `ends`."""
    return jraph.segment_sum(jnp.asarray(graphs.present.T, jnp.float32), ends, graphs.nodes)


def propagate(features: Features, graphs: Snapshots) -> Features:
    """D^-1/2 (A + I)^T D^-1/2 times the features, where D holds the row sums of A + I."""
    scale = jax.lax.rsqrt(1 + degrees(graphs.senders, graphs))[..., None].astype(features.dtype)
    scaled = scale * features
    return scale * (scaled + _sum_incoming(scaled, graphs))


def _sum_along(bundles: Bundles, features: Features, graphs: Snapshots) -> Features:
    present = jnp.pad(graphs.present.T, ((0, 1), (0, 0))).astype(features.dtype)[bundles.edges]
    # Written out term by term, the sum fuses with the gathers: no message is ever stored.
    sums = sum(
        present[:, place, :, None] * features.at[neighbours].get(mode="promise_in_bounds")
        for place, neighbours in enumerate(bundles.neighbours.T)
    )
    return jraph.segment_sum(sums, bundles.owners, graphs.nodes, indices_are_sorted=True)


@jax.custom_vjp
def _sum_incoming(features: Features, graphs: Snapshots) -> Features:
    return _sum_along(graphs.incoming, features, graphs)


# The gradient is the same sum along reversed edges; autodiff would scatter every message instead.
_sum_incoming.defvjp(
    lambda features, graphs: (_sum_incoming(features, graphs), graphs),
    lambda graphs, gradient: (_sum_along(graphs.outgoing, gradient, graphs), None),
)


def map_nodes(
    function: Callable[[Float[Array, "rows width"]], Any],
    features: Features,
    isolated_features: Float[Array, "nodes width"],
    connected: Bool[Array, "nodes batch"],
) -> Any:
    """A row-wise `function` of every node in every snapshot, as (batch, nodes, ...) arrays.

    A node with no edges has its `isolated_features` in every snapshot, so it is computed once. The
    other rows are packed to the front, and the chunks behind them are skipped.
    """
    nodes, batch, width = features.shape
    flags = connected.ravel()
    packed = features.reshape(-1, width).at[jnp.argsort(~flags)].get(unique_indices=True)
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
    place = jnp.cumsum(flags).reshape(nodes, batch).T - 1

    def unpack(rows: Array, shared: Array) -> Array:
        return jnp.where(
            connected.T[..., None], rows.reshape(batch * nodes, -1)[place], shared[None]
        )

    return jax.tree.map(unpack, computed, isolated)
