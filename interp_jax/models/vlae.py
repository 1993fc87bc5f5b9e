"""The variational ladder autoencoder (Zhao et al., 2017): a latent with parts at several depths."""

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float
from ml_collections import ConfigDict

from interp_jax.distributions.gaussian import Gaussian
from interp_jax.models.cnn_vae import IMAGE_VAE, VAE_SETTINGS, CnnVae, Codes, builder, gaussian_head
from interp_jax.models.model import named_parts
from interp_jax.models.spec import Rules
from interp_jax.nn.networks import Decoder, Network, descend
from interp_jax.nn.shard import Shard
from interp_jax.pixels import Images

SETTINGS = {"layers": 3}


class Head(nn.Module):
    size: int

    @nn.compact
    def __call__(self, features: Float[Array, "batch n"]) -> Gaussian:
        return gaussian_head(features, self.size)


class LadderEncoder(nn.Module):
    network: Network
    depths: tuple[int, ...]
    sizes: tuple[int, ...]

    @nn.compact
    def __call__(self, x: Images, shard: Shard | None) -> Gaussian:
        features = descend(self.network, x, shard)
        heads = [
            Head(size)(features[depth - 1])
            for depth, size in zip(self.depths, self.sizes, strict=True)
        ]
        return jax.tree.map(lambda *parts: jnp.concatenate(parts, axis=1), *heads)


class Vlae(CnnVae):
    """The latent is shared evenly among `layers` levels, from the shallowest to the deepest."""

    layers: int = 3

    @property
    def sizes(self) -> tuple[int, ...]:
        return tuple((self.latent_dim + level) // self.layers for level in range(self.layers))

    @property
    def depths(self) -> tuple[int, ...]:
        deepest = len(self.network.widths)
        return tuple(-(-deepest * level // self.layers) for level in range(1, self.layers + 1))

    @property
    def parts(self) -> dict[str, slice]:
        return named_parts("level", self.sizes)

    def setup(self) -> None:
        self.encoder = LadderEncoder(self.network, self.depths, self.sizes)
        self.decoder = Decoder(self.network)

    def render(self, z: Codes, shard: Shard | None = None) -> Float[Array, "batch h w c"]:
        *shallow, deepest = (z[:, part] for part in self.parts.values())
        return self.decoder(deepest, shard, dict(zip(self.depths[:-1], shallow, strict=True)))


def rules(config: ConfigDict) -> Rules:
    fits = config.model.layers <= min(config.model.latent_dim, len(config.model.widths))
    return [(fits, "model.layers is above model.latent_dim or the number of model.widths")]


SPEC = IMAGE_VAE._replace(
    build=builder(Vlae, *SETTINGS),
    settings=SETTINGS,
    reads=VAE_SETTINGS,
    ranges={"model.layers": (1, 8)},
    rules=rules,
).with_iat()
