"""A plain GAN. It has no encoder, so an image's code is found by inversion."""

import flax.linen as nn
import jax.numpy as jnp
from jaxtyping import Array, Float, PRNGKeyArray

from interp_jax.inversion import PRIOR_DRAWS, invert
from interp_jax.models.model import Model
from interp_jax.nn import convolution
from interp_jax.nn.layers import dense
from interp_jax.nn.networks import Decoder, Network
from interp_jax.nn.shard import Shard, whole_batch
from interp_jax.pixels import Images, UnitImages

Codes = Float[Array, "batch d"]
CRITIC_WIDTH = 256
_he = nn.initializers.he_normal()


def critic_layer(x: Float[Array, "batch n"], width: int, name: str) -> Float[Array, "batch width"]:
    return nn.leaky_relu(nn.Dense(width, dtype=x.dtype, kernel_init=_he, name=name)(x), 0.2)


class CriticFeatures(nn.Module):
    """The encoder's stack without BatchNorm, and a last feature: how much the batch varies.

    That lets the critic see a generator that makes one image only.
    """

    network: Network

    @nn.compact
    def __call__(self, x: Images, shard: Shard) -> Float[Array, "batch n"]:
        grid = self.network.centred(x)
        for level, width in enumerate(self.network.widths):
            if self.network.kind == "cnn" and max(grid.shape[1:3]) > 2:
                kernel = self.param(f"kernel{level}", _he, (3, 3, grid.shape[-1], width))
                bias = self.param(f"bias{level}", nn.initializers.zeros, (1, 1, 1, width))
                grid = convolution.down(grid, kernel.astype(grid.dtype)) + bias.astype(grid.dtype)
                grid = nn.leaky_relu(grid, 0.2)
            else:
                grid = critic_layer(grid.reshape(len(x), -1), width, f"dense{level}")[:, None, None]
        features = grid.reshape(len(x), -1)
        variance = shard.mean(jnp.square(features - shard.mean(features)[None]))
        return jnp.column_stack([features, jnp.full(len(x), jnp.sqrt(variance + 1e-6).mean())])


class Critic(nn.Module):
    network: Network

    @nn.compact
    def __call__(self, x: Images, z: Codes | None, shard: Shard) -> Float[Array, " batch"]:
        hidden = critic_layer(CriticFeatures(self.network)(x, shard), CRITIC_WIDTH, "image")
        return dense(hidden, 1, "logit")[:, 0].astype(jnp.float32)


class Gan(Model):
    """`judge` is the logit of "real". With real images, z is their `real_codes`."""

    network: Network
    latent_dim: int
    code_prior: str = "gaussian"
    inversion_steps: int = 100

    @property
    def latent_shape(self) -> tuple[int, ...]:
        return (self.latent_dim,)

    @property
    def prior(self) -> str:
        return self.code_prior

    def setup(self) -> None:
        self.decoder = Decoder(self.network)
        self.critic: nn.Module = Critic(self.network)

    def prior_codes(self, key: PRNGKeyArray, count: int) -> Float[Array, "count d"]:
        return PRIOR_DRAWS[self.prior](key, (count, self.latent_dim))

    def real_codes(self, x: Images, shard: Shard | None = None) -> Codes | None:
        return None

    def judge(self, x: Images, z: Codes | None, shard: Shard) -> Float[Array, " batch"]:
        return self.critic(x, z, shard)

    def decode(self, z: Codes, shard: Shard | None = None) -> UnitImages:
        return (jnp.tanh(self.decoder(z, shard)) + 1) / 2

    def encode(self, x: Images) -> Codes:
        def generate(z: Codes) -> Array:
            return jnp.asarray(self.clone(parent=None).apply(self.variables, z, method="decode"))

        return invert(generate, x, self.latent_dim, prior=self.prior, steps=self.inversion_steps).z

    def exercise(self, x: Images) -> Float[Array, " batch"]:
        fake = self.decode(jnp.zeros((len(x), self.latent_dim)))
        return self.judge(fake, self.real_codes(x), whole_batch(len(x)))
