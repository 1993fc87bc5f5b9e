"""BiGAN (Donahue et al., 2017): a GAN with an encoder, and a critic of (image, code) pairs."""

import functools

import flax.linen as nn
import jax.numpy as jnp
from jaxtyping import Array, Float

from interp_jax.models import gan
from interp_jax.models.gan import CRITIC_WIDTH, Codes, CriticFeatures, Gan, critic_layer
from interp_jax.nn.layers import Hidden, dense
from interp_jax.nn.networks import Decoder, Network, descend
from interp_jax.nn.shard import Shard
from interp_jax.pixels import Images


class PairCritic(nn.Module):
    network: Network

    @nn.compact
    def __call__(self, x: Images, z: Codes, shard: Shard) -> Float[Array, " batch"]:
        image = critic_layer(CriticFeatures(self.network)(x, shard), CRITIC_WIDTH, "image")
        code = critic_layer(z.astype(image.dtype), CRITIC_WIDTH, "code")
        joint = critic_layer(jnp.column_stack([image, code]), CRITIC_WIDTH, "joint")
        # A product asks directly whether the code fits the image; layers of sums learn that slowly.
        fit = (dense(image, z.shape[1], "expected_code") * z).sum(1) / z.shape[1] ** 0.5
        return (dense(joint, 1, "logit")[:, 0] + fit).astype(jnp.float32)


class PointEncoder(nn.Module):
    network: Network
    size: int

    @nn.compact
    def __call__(self, x: Images, shard: Shard | None) -> Codes:
        # BatchNorm gives the codes the prior's spread, which the critic would otherwise dwell on.
        head = Hidden(self.size, None, name="code")
        return head(descend(self.network, x, shard)[-1], shard).astype(jnp.float32)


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


SPEC = gan.SPEC._replace(build=functools.partial(gan.build, module=BiGan), encodes_by_search=False)
