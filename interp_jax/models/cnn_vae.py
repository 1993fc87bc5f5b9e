"""The paper's convolutional VAE, for images of any size."""

import math

import flax.linen as nn
import jax.numpy as jnp
from jaxtyping import Array, Float

from interp_jax.distributions.gaussian import Gaussian
from interp_jax.models.layers import Down, Up, UpToPixels, dense, mean_head
from interp_jax.pixels import Images, UnitImages, to_unit
from interp_jax.shard import Shard


class Encoder(nn.Module):
    widths: tuple[int, ...]
    activation: str
    latent_dim: int
    rank: int

    @nn.compact
    def __call__(self, x: Float[Array, "batch h w c"], shard: Shard | None) -> Gaussian:
        for level, width in enumerate(self.widths):
            x = Down(width, self.activation, name=f"down{level}")(x, shard)
        features = x.reshape(len(x), -1)
        return Gaussian(
            mean_head(features, self.latent_dim, self.rank).astype(jnp.float32),
            dense(features, self.latent_dim, "log_variance").astype(jnp.float32),
        )


class Decoder(nn.Module):
    widths: tuple[int, ...]
    activation: str
    image_shape: tuple[int, int, int]

    @nn.compact
    def __call__(self, z: Float[Array, "batch d"], shard: Shard | None) -> UnitImages:
        height, width, channels = self.image_shape
        depth = len(self.widths)
        sizes = [(-(-height // 2**level), -(-width // 2**level)) for level in range(depth + 1)]
        grid = (*sizes[depth], self.widths[-1])
        x = dense(z, math.prod(grid), "project").reshape(-1, *grid)
        for level in reversed(range(1, depth)):
            x = Up(self.widths[level - 1], self.activation, sizes[level], name=f"up{level}")(
                x, shard
            )
        pixels = UpToPixels(self.widths[0], self.activation, sizes[0], channels, name="up0")(
            x, shard
        )
        return (jnp.tanh(pixels) + 1) / 2


class CnnVae(nn.Module):
    """Stride-2 convolutions down to a Gaussian posterior, and their mirror image back up."""

    image_shape: tuple[int, int, int]
    latent_dim: int = 512
    rank: int = 0
    widths: tuple[int, ...] = (16, 32, 64, 128, 256, 512)
    dtype: str = "float32"
    activation: str = "leaky_relu"

    @property
    def latent_shape(self) -> tuple[int, ...]:
        return (self.latent_dim,)

    def setup(self) -> None:
        self.encoder = Encoder(self.widths, self.activation, self.latent_dim, self.rank)
        self.decoder = Decoder(self.widths, self.activation, self.image_shape)

    def posterior(self, x: Images, shard: Shard | None = None) -> Gaussian:
        if x.shape[1:] != self.image_shape:
            raise ValueError(f"expected a batch of {self.image_shape} images, got {x.shape}")
        return self.encoder((2 * jnp.asarray(to_unit(x)) - 1).astype(self.dtype), shard)

    def decode(self, z: Float[Array, "batch d"], shard: Shard | None = None) -> UnitImages:
        if z.shape[1:] != self.latent_shape:
            raise ValueError(f"expected codes of shape (batch, {self.latent_dim}), got {z.shape}")
        return self.decoder(z.astype(self.dtype), shard)

    def error(
        self, z: Float[Array, "batch d"], x: Images, shard: Shard | None = None
    ) -> Float[Array, " batch"]:
        """Each image's mean squared error when decoded from `z`, with pixels in [-1, 1]."""
        difference = (self.decode(z, shard) - to_unit(x)).reshape(len(z), -1)
        return 4 * jnp.square(difference).mean(1)
