"""BiGAN, or ALI: a GAN with an encoder, and a critic of (image, code) pairs."""

import flax.linen as nn
import jax.numpy as jnp
from jaxtyping import Array, Float

from interp_jax.models.gan import Codes, CriticFeatures, Gan, critic_layer
from interp_jax.models.layers import dense
from interp_jax.models.networks import Decoder, Network, descend
from interp_jax.pixels import Images
from interp_jax.shard import Shard

_WIDTH = 256


class PairCritic(nn.Module):
    network: Network

    @nn.compact
    def __call__(self, x: Images, z: Codes) -> Float[Array, " batch"]:
        image = critic_layer(CriticFeatures(self.network)(x), _WIDTH, "image")
        code = critic_layer(z.astype(image.dtype), _WIDTH, "code")
        joint = critic_layer(jnp.column_stack([image, code]), _WIDTH, "joint")
        # A product asks directly whether the code fits the image; layers of sums learn that slowly.
        fit = (dense(image, z.shape[1], "expected_code") * z).sum(1) / z.shape[1] ** 0.5
        return (dense(joint, 1, "logit")[:, 0] + fit).astype(jnp.float32)


class PointEncoder(nn.Module):
    network: Network
    size: int

    @nn.compact
    def __call__(self, x: Images, shard: Shard | None) -> Codes:
        return dense(descend(self.network, x, shard)[-1], self.size, "code").astype(jnp.float32)


class BiGan(Gan):
    def setup(self) -> None:
        self.encoder = PointEncoder(self.network, self.latent_dim)
        self.decoder = Decoder(self.network)
        self.critic = PairCritic(self.network)

    def real_codes(self, x: Images, shard: Shard | None = None) -> Codes:
        z = self.encoder(x, shard)
        return jnp.tanh(z) if self.prior == "uniform" else z

    def encode(self, x: Images) -> Codes:
        return self.real_codes(x)
