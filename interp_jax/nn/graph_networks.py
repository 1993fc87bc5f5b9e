"""The graph VAE's encoder and decoder."""

import functools

import flax.linen as nn
import jax.numpy as jnp
from jaxtyping import Array, Float

from interp_jax.distributions.gaussian import Gaussian
from interp_jax.graphs import Factors, Snapshots
from interp_jax.items import adjacency
from interp_jax.nn.graph_aggregation import fastest
from interp_jax.nn.graph_layers import Layer, degrees, graph_convolution, graphs_tuple, map_nodes
from interp_jax.nn.layers import dense, kernel_init

Codes = Float[Array, "batch nodes d"]

# Codes start out small; at a deviation of 1, noise would drown them for thousands of steps.
_FIRST_LOG_DEVIATION = -4
# Only out-degrees are normalised, so a much-cited node's features can overflow the exp.
_MAX_LOG_DEVIATION = 1


class Encoder(nn.Module):
    """A two-layer graph network with two heads, and a two-layer MLP on the mean's.

    It is eq. 6 of Mi et al., "Revisiting Latent-Space Interpolation via a Quantitative Evaluation
    Framework". docs/graphs.md has an example with another layer.

    Attributes:
        hidden_dim: the width of the graph layers.
        latent_dim: the size of each node's code.
        rank: if not 0, the means lie in a linear space of this many dimensions.
        dtype: of the arithmetic. The parameters are float32.
        layer: a function from a `jraph.GraphsTuple` to another with nodes of the same width, to use
            in place of `graph_convolution`. It is called twice, and may create Flax modules.
    """

    hidden_dim: int
    latent_dim: int
    rank: int = 0
    dtype: str = "float32"
    layer: Layer | None = None

    @nn.compact
    def __call__(self, graphs: Snapshots) -> Gaussian:
        hidden, latent = self.hidden_dim, self.latent_dim

        def matrix(
            name: str, *shape: int, init: nn.initializers.Initializer = kernel_init
        ) -> Array:
            return self.param(name, init, shape).astype(self.dtype)

        def bias(name: str, width: int) -> Array:
            return self.param(name, nn.initializers.zeros, (1, width)).astype(self.dtype)

        glorot = nn.initializers.glorot_uniform()
        # One-hot features times a matrix are that matrix's rows.
        table = matrix("table", graphs.nodes, hidden, init=glorot)
        to_log_deviation = matrix("log_deviation", hidden, latent, init=glorot)
        # Nothing bends between the GCN's last matrix and the MLP's first, so they act as one.
        to_hidden = matrix("embed", hidden, latent, init=glorot) @ matrix("hidden", latent, latent)
        deviation_bias = bias("deviation_bias", latent) + _FIRST_LOG_DEVIATION
        hidden_bias = bias("hidden_bias", latent)
        to_mean = matrix("mean", latent, self.rank or latent)
        mean_bias = bias("mean_bias", self.rank or latent)
        widen = matrix("widen", self.rank, latent) if self.rank else None

        def heads(rows: Float[Array, "rows hidden"]) -> tuple[Array, Array]:
            mean = nn.relu(rows @ to_hidden + hidden_bias) @ to_mean + mean_bias
            return mean if widen is None else mean @ widen, rows @ to_log_deviation + deviation_bias

        layer = self.layer or functools.partial(graph_convolution, aggregation=fastest(graphs))
        graph = layer(graphs_tuple(graphs, table))
        graph = layer(graph._replace(nodes=nn.relu(graph.nodes)))
        features = jnp.reshape(graph.nodes, (len(graphs), -1, hidden))

        if self.layer or adjacency.accelerated():
            outputs = heads(features[:, : graphs.nodes].reshape(-1, hidden))
            mean, log_deviation = (rows.reshape(len(graphs), -1, latent) for rows in outputs)
        else:
            connected = degrees(graphs.senders, graphs) + degrees(graphs.receivers, graphs) > 0
            mean, log_deviation = map_nodes(heads, features, nn.relu(table), connected.T)
        log_deviation = jnp.minimum(log_deviation.astype(jnp.float32), _MAX_LOG_DEVIATION)
        return Gaussian(mean.astype(jnp.float32), 2 * log_deviation)


class Decoder(nn.Module):
    """A two-layer MLP, whose output's two halves are a node's parts as source and as target."""

    @nn.compact
    def __call__(self, z: Codes) -> Factors:
        batch, nodes, width = z.shape
        hidden = nn.relu(dense(z.reshape(-1, width), width, "hidden"))
        source, target = (
            dense(hidden, width // 2, name).reshape(batch, nodes, -1).astype(jnp.float32)
            for name in ("source", "target")
        )
        return Factors(
            source, target, jnp.full(batch, self.param("bias", nn.initializers.zeros, ()))
        )
