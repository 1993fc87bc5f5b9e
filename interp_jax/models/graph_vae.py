"""The paper's VAE for directed graphs (eq. 6 to 8). Every node has a latent of its own."""

from jaxtyping import Array, Float

from interp_jax.distributions.gaussian import Gaussian
from interp_jax.graphs import Factors, Snapshots
from interp_jax.items.adjacency import balancing_weights
from interp_jax.items.graph_loss import weighted_bce
from interp_jax.models.model import FlatVae
from interp_jax.nn.graph_networks import Codes, Decoder, Encoder
from interp_jax.nn.shard import Shard


class GraphVae(FlatVae):
    nodes: int
    latent_dim: int = 512
    rank: int = 0
    hidden_dim: int = 512
    dtype: str = "float32"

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
        return weighted_bce(balancing_weights, self.decode(z), x)
