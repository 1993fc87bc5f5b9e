"""The paper's VAE for directed graphs (eq. 6 to 8). Every node has a latent of its own."""

import functools

import jax.numpy as jnp
from jaxtyping import Array, Bool, Float
from ml_collections import ConfigDict

from interp_jax.distributions.gaussian import Gaussian
from interp_jax.graphs import Factors, Snapshots
from interp_jax.items.adjacency import balancing_weights
from interp_jax.items.graph_loss import weighted_bce
from interp_jax.models.model import FlatVae
from interp_jax.models.spec import ELBO_SETTINGS, ModelSpec, Rules, Summary
from interp_jax.nn.graph_networks import Codes, Decoder, Encoder
from interp_jax.nn.shard import Shard
from interp_jax.objectives.elbo import Elbo
from interp_jax.objectives.iat import elbo_with_iat
from interp_jax.objectives.objective import Objective

SETTINGS = {"edge_balance": 1.0}


class GraphVae(FlatVae):
    nodes: int
    latent_dim: int = 512
    rank: int = 0
    hidden_dim: int = 512
    dtype: str = "float32"
    edge_balance: float = 1.0

    @property
    def latent_shape(self) -> tuple[int, ...]:
        return (self.nodes, self.latent_dim)

    def setup(self) -> None:
        self.encoder = Encoder(self.hidden_dim, self.latent_dim, self.rank, self.dtype)
        self.decoder = Decoder()

    def posterior(self, x: Snapshots, shard: Shard | None = None) -> Gaussian:
        return self.encoder(x)

    def decode(self, z: Codes, shard: Shard | None = None) -> Factors:
        if z.shape[1:] != self.latent_shape:
            raise ValueError(f"expected a batch of {self.latent_shape} codes, got {z.shape}")
        return self.decoder(z.astype(self.dtype))

    def error(self, z: Codes, x: Snapshots, shard: Shard | None = None) -> Float[Array, " batch"]:
        """Each snapshot's class-weighted cross-entropy when decoded from `z`."""
        partly = functools.partial(_partly_balancing_weights, self.edge_balance)
        weigh = balancing_weights if self.edge_balance == 1 else partly
        return weighted_bce(weigh, self.decode(z), x)


def _partly_balancing_weights(
    balance: float, edges: Bool[Array, " edges"], nodes: int, pairs: int
) -> Float[Array, " 2"]:
    """An edge outweighs another pair by their ratio in number, to the power `balance`.

    At 1 a false edge costs next to nothing, though eIoU counts it as it does a missed one. A nearly
    empty snapshot is weighed as if it had an edge for each node, or it would drown the others.
    """
    count = jnp.maximum(edges.sum(), nodes)
    return jnp.array([1, (count / jnp.maximum(pairs - count, 1)) ** balance]) / (2 * count)


def build(config: ConfigDict, summary: Summary) -> GraphVae:
    own = config.model
    sizes = (summary["nodes"], own.latent_dim, own.rank, own.hidden_dim)
    return GraphVae(*sizes, own.dtype, own.edge_balance)


def objective(config: ConfigDict, model: GraphVae) -> Objective:
    # The error is a mean over N^2 pairs, so a weight of 1 gives the (class-weighted) ELBO.
    return elbo_with_iat(config, model, Elbo.of(config, kl_scale=1 / model.nodes**2))


def rules(config: ConfigDict) -> Rules:
    even = config.model.latent_dim % 2 == 0
    return [(even, "model.latent_dim must be even: the graph decoder splits it in halves")]


SPEC = ModelSpec(
    kinds=("graphs",),
    build=build,
    objective=objective,
    reads=("model.latent_dim", "model.rank", "model.hidden_dim", "model.dtype", *ELBO_SETTINGS),
    settings=SETTINGS,
    ranges={"model.edge_balance": (0, 1.0)},
    rules=rules,
    baseline=True,
).with_iat()
