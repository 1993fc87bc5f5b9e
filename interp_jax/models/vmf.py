"""The hyperspherical VAE (Davidson et al., 2018), with a von Mises-Fisher posterior."""

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, PRNGKeyArray

from interp_jax.distributions.von_mises_fisher import VonMisesFisher
from interp_jax.models.cnn_vae import IMAGE_VAE, CnnVae, Codes, builder
from interp_jax.nn.layers import dense, mean_head
from interp_jax.nn.networks import Decoder, Network, descend
from interp_jax.nn.shard import Shard
from interp_jax.pixels import Images

SETTINGS = {"kappa": 0.0}


def _on_sphere(z: Codes) -> Codes:
    return z * jax.lax.rsqrt(jnp.square(z).sum(1, keepdims=True) + 1e-20)


class SphereEncoder(nn.Module):
    network: Network
    size: int
    rank: int
    kappa: float

    @nn.compact
    def __call__(self, x: Images, shard: Shard | None) -> VonMisesFisher:
        features = descend(self.network, x, shard)[-1]
        mean = _on_sphere(mean_head(features, self.size, self.rank).astype(jnp.float32))
        if self.kappa:
            return VonMisesFisher(mean, jnp.full(len(x), self.kappa, jnp.float32))
        # A draw starts to follow its mean when kappa passes the number of coordinates.
        log_ratio = dense(features, 1, "log_kappa")[:, 0].astype(jnp.float32)
        return VonMisesFisher(mean, self.size * jnp.exp(jnp.clip(log_ratio + 1, -12, 12)))


class VmfVae(CnnVae):
    """Codes have `latent_dim` coordinates and length 1. A `kappa` of 0 is learned for each item."""

    kappa: float = 0.0

    @property
    def prior(self) -> str:
        return "sphere"

    def setup(self) -> None:
        self.encoder = SphereEncoder(self.network, self.latent_dim, self.rank, self.kappa)
        self.decoder = Decoder(self.network)

    def from_code(self, code: Codes) -> Codes:
        return _on_sphere(code)

    def render(self, z: Codes, shard: Shard | None = None) -> Float[Array, "batch h w c"]:
        return self.decoder(z * self.latent_dim**0.5, shard)

    def prior_codes(self, key: PRNGKeyArray, count: int) -> Float[Array, "count d"]:
        return _on_sphere(jax.random.normal(key, (count, self.latent_dim)))


SPEC = IMAGE_VAE._replace(
    build=builder(VmfVae, *SETTINGS),
    settings=SETTINGS,
    ranges={"model.kappa": (0, 1e6)},
    rules=lambda config: [
        (config.model.latent_dim >= 2, "a sphere needs a model.latent_dim of at least 2")
    ],
).with_iat()
