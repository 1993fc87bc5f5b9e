"""The semi-supervised VAE: one part of the latent is a label, known for some items."""

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, PRNGKeyArray

from interp_jax.distributions.gaussian import Gaussian
from interp_jax.models.cnn_vae import CnnVae, Codes, Encoder, gaussian_head
from interp_jax.models.model import Draw, Keys
from interp_jax.nn.layers import ACTIVATIONS, dense
from interp_jax.nn.networks import Decoder, Network, descend
from interp_jax.nn.shard import Shard, split_rows
from interp_jax.pixels import Images

# One-hot, if the label is discrete; else scaled to a variance of 1.
Labels = Float[Array, "batch label"]
Features = Float[Array, "batch features"]


class Trunk(nn.Module):
    network: Network

    @nn.compact
    def __call__(self, x: Images, shard: Shard | None) -> Features:
        return descend(self.network, x, shard)[-1]


class StyleHead(nn.Module):
    """q(z | x, y)."""

    size: int
    activation: str

    @nn.compact
    def __call__(self, features: Features, y: Labels) -> Gaussian:
        width = min(features.shape[1], 256)
        hidden = dense(features, width, "features") + nn.Dense(width, name="label")(y)
        return gaussian_head(ACTIVATIONS[self.activation](hidden), self.size)


class SemiVae(CnnVae):
    """The code is the label (or its probabilities), then `latent_dim` values of style."""

    label_size: int = 1
    discrete: bool = False

    @property
    def latent_shape(self) -> tuple[int, ...]:
        return (self.label_size + self.latent_dim,)

    @property
    def prior(self) -> str:
        return "none" if self.discrete else "gaussian"

    @property
    def parts(self) -> dict[str, slice]:
        return {"label": slice(0, self.label_size), "style": slice(self.label_size, None)}

    def setup(self) -> None:
        # q(y | x). For a discrete label, only the mean is used, as the logits.
        self.classifier = Encoder(self.network, self.label_size)
        self.trunk = Trunk(self.network)
        self.style = StyleHead(self.latent_dim, self.network.activation)
        self.decoder = Decoder(self.network)

    def encode(self, x: Images) -> Codes:
        y = self.classifier(x, None).mean
        y = nn.softmax(y) if self.discrete else y
        return jnp.column_stack([y, self.style(self.trunk(x, None), y).mean])

    def render(self, z: Codes, shard: Shard | None = None) -> Float[Array, "batch h w c"]:
        # The label speaks as loudly as the whole style, so that the decoder leans on it first.
        y, style = (z[:, part] for part in self.parts.values())
        return self.decoder(jnp.column_stack([y * self.latent_dim**0.5, style]), shard)

    def infer(self, x: Images, keys: Keys, shard: Shard | None = None) -> Draw:
        """For unlabelled items. A discrete label is sampled, so this has no gradient in it."""
        label_keys, style_keys = split_rows(keys, 2)
        q = self.classifier(x, shard)
        if self.discrete:
            y = nn.one_hot(jax.vmap(jax.random.categorical)(label_keys, q.mean), self.label_size)
            ratios = nn.log_softmax(q.mean) + jnp.log(self.label_size)
            mean = nn.softmax(q.mean)
            ratio, kl = (y * ratios).sum(1), (mean * ratios).sum(1)
        else:
            y = q.sample(label_keys)
            mean, ratio, kl = q.mean, q.log_ratio(y), q.kl_to_prior()
        style = self.style(self.trunk(x, shard), y)
        z = style.sample(style_keys)
        log_ratio, kls = ratio + style.log_ratio(z), (kl, style.kl_to_prior())
        return Draw(jnp.column_stack([y, z]), log_ratio, kls, (mean, style.mean))

    def prior_codes(self, key: PRNGKeyArray, count: int) -> Float[Array, "count d"]:
        z = jax.random.normal(key, (count, *self.latent_shape))
        y = z[:, : self.label_size]
        return z.at[:, : self.label_size].set(y == y.max(1, keepdims=True) if self.discrete else y)
