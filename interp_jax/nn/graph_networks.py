"""The graph VAE's encoder and decoder."""

import flax.linen as nn
import jax.numpy as jnp
from jaxtyping import Array, Float

from interp_jax.distributions.gaussian import Gaussian
from interp_jax.graphs import Factors, Snapshots
from interp_jax.nn.graph_layers import degrees, map_nodes, propagate
from interp_jax.nn.layers import dense, kernel_init

Codes = Float[Array, "batch nodes d"]


class Encoder(nn.Module):
    """A two-layer GCN with two heads, and a two-layer MLP on the mean's."""

    hidden_dim: int
    latent_dim: int
    rank: int
    dtype: str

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
        # Codes start out small; at a deviation of 1, noise would drown them for thousands of steps.
        deviation_bias = bias("deviation_bias", latent) - 4
        hidden_bias = bias("hidden_bias", latent)
        to_mean = matrix("mean", latent, self.rank or latent)
        mean_bias = bias("mean_bias", self.rank or latent)
        widen = matrix("widen", self.rank, latent) if self.rank else None

        def heads(rows: Float[Array, "rows hidden"]) -> tuple[Array, Array]:
            mean = nn.relu(rows @ to_hidden + hidden_bias) @ to_mean + mean_bias
            return mean if widen is None else mean @ widen, rows @ to_log_deviation + deviation_bias

        inputs = jnp.broadcast_to(table[:, None], (graphs.nodes, len(graphs), hidden))
        features = propagate(nn.relu(propagate(inputs, graphs)), graphs)
        connected = degrees(graphs.senders, graphs) + degrees(graphs.receivers, graphs) > 0
        mean, log_deviation = map_nodes(heads, features, nn.relu(table), connected)
        # Only out-degrees are normalised, so a much-cited node's features can overflow the exp.
        log_deviation = jnp.minimum(log_deviation.astype(jnp.float32), 1)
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
