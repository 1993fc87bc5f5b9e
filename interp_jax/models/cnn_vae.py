"""The paper's convolutional VAE, for images of any size. The other image VAEs build on it."""

import flax.linen as nn
import jax.numpy as jnp
import optax
from jaxtyping import Array, Float

from interp_jax.distributions.gaussian import Gaussian
from interp_jax.distributions.von_mises_fisher import VonMisesFisher
from interp_jax.models.model import FlatVae
from interp_jax.nn.layers import dense, mean_head
from interp_jax.nn.networks import Decoder, Network, descend
from interp_jax.nn.shard import Shard
from interp_jax.pixels import Images, UnitImages, to_unit

LIKELIHOODS = ("gaussian", "bernoulli")
Codes = Float[Array, "batch d"]


def gaussian_head(features: Float[Array, "batch n"], size: int, rank: int = 0) -> Gaussian:
    """Inside a compact method."""
    return Gaussian(
        mean_head(features, size, rank).astype(jnp.float32),
        dense(features, size, "log_variance").astype(jnp.float32),
    )


class Encoder(nn.Module):
    network: Network
    latent_dim: int
    rank: int = 0

    def __call__(self, x: Images, shard: Shard | None) -> Gaussian:
        return self.with_features(x, shard)[0]

    @nn.compact
    def with_features(
        self, x: Images, shard: Shard | None
    ) -> tuple[Gaussian, Float[Array, "batch n"]]:
        features = descend(self.network, x, shard)[-1]
        return gaussian_head(features, self.latent_dim, self.rank), features


class CnnVae(FlatVae):
    """Stride-2 convolutions down to a Gaussian posterior, and their mirror image back up."""

    network: Network
    latent_dim: int = 512
    rank: int = 0
    likelihood: str = "gaussian"

    @property
    def latent_shape(self) -> tuple[int, ...]:
        return (self.latent_dim,)

    def setup(self) -> None:
        self.encoder: nn.Module = Encoder(self.network, self.latent_dim, self.rank)
        self.decoder = Decoder(self.network)

    def posterior(self, x: Images, shard: Shard | None = None) -> Gaussian | VonMisesFisher:
        return self.encoder(x, shard)

    def render(self, z: Codes, shard: Shard | None = None) -> Float[Array, "batch h w c"]:
        """The pixels before their tanh."""
        return self.decoder(z, shard)

    def from_code(self, code: Codes) -> Float[Array, "batch _z"]:
        """What `render` takes."""
        return code

    def decode(self, z: Codes, shard: Shard | None = None) -> UnitImages:
        if z.shape[1:] != self.latent_shape:
            raise ValueError(f"expected a batch of {self.latent_shape} codes, got {z.shape}")
        return (jnp.tanh(self.render(self.from_code(z), shard)) + 1) / 2

    def error(self, z: Codes, x: Images, shard: Shard | None = None) -> Float[Array, " batch"]:
        """Each image's mean squared error in [-1, 1], or its mean cross-entropy."""
        pixels, truth = (a.reshape(len(z), -1) for a in (self.render(z, shard), to_unit(x)))
        if self.likelihood == "bernoulli":
            return optax.sigmoid_binary_cross_entropy(2 * pixels, truth).mean(1)
        return 4 * jnp.square((jnp.tanh(pixels) + 1) / 2 - truth).mean(1)
