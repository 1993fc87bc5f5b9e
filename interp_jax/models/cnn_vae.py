"""The paper's convolutional VAE, for images of any size. The other image VAEs build on it."""

from collections.abc import Callable
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import optax
from jaxtyping import Array, Float
from ml_collections import ConfigDict

from interp_jax.distributions.gaussian import Gaussian
from interp_jax.distributions.posterior import ACTIVE_VARIANCE
from interp_jax.distributions.von_mises_fisher import VonMisesFisher
from interp_jax.evaluation import likelihood
from interp_jax.evaluation.disentanglement import code_statistics
from interp_jax.evaluation.intervals import Units, estimate
from interp_jax.models.model import FlatVae
from interp_jax.models.spec import (
    ELBO_SETTINGS,
    NETWORK_SETTINGS,
    ModelSpec,
    Summary,
    TrainedModel,
)
from interp_jax.nn.layers import dense, mean_head
from interp_jax.nn.networks import Decoder, Network, descend
from interp_jax.nn.shard import Shard
from interp_jax.objectives.iat import elbo_with_iat
from interp_jax.pixels import Images, UnitImages, binarised, clipped_misses, to_unit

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
    colour_weight: float = 1.0

    @property
    def latent_shape(self) -> tuple[int, ...]:
        return (self.latent_dim,)

    def setup(self) -> None:
        self.encoder: nn.Module = Encoder(self.network, self.latent_dim, self.rank)
        self.decoder = Decoder(self.network)

    def posterior(self, x: Images, shard: Shard | None = None) -> Gaussian | VonMisesFisher:
        return self.encoder(x, shard)

    def render(self, z: Codes, shard: Shard | None = None) -> Float[Array, "batch h w c"]:
        """The pixels before they are brought into [-1, 1]."""
        return self.decoder(z, shard)

    def from_code(self, code: Codes) -> Float[Array, "batch _z"]:
        """What `render` takes."""
        return code

    def decode(self, z: Codes, shard: Shard | None = None) -> UnitImages:
        if z.shape[1:] != self.latent_shape:
            raise ValueError(f"expected a batch of {self.latent_shape} codes, got {z.shape}")
        return self._shades(self.render(self.from_code(z), shard))

    @property
    def _clips(self) -> bool:
        """A tanh learns black and white slowly. Only the paper's networks, and chances, keep it."""
        return self.network.kind == "subpixel" and self.likelihood == "gaussian"

    def _shades(self, pixels: Float[Array, "*shape"]) -> Float[Array, "*shape"]:
        return ((pixels.clip(-1, 1) if self._clips else jnp.tanh(pixels)) + 1) / 2

    def error(self, z: Codes, x: Images, shard: Shard | None = None) -> Float[Array, " batch"]:
        """Each image's mean squared error in [-1, 1], or its mean cross-entropy.

        In training, an error in colour counts `colour_weight` times as much as one in brightness.
        """
        pixels, truth = self.render(z, shard).reshape(len(z), -1), to_unit(x).reshape(len(z), -1)
        if self.likelihood == "bernoulli":
            return optax.sigmoid_binary_cross_entropy(2 * pixels, truth).mean(1)
        training = shard is not None
        if training and self._clips:
            misses = clipped_misses(pixels, truth)
        else:
            misses = 2 * (self._shades(pixels) - truth)
        error = jnp.square(misses).mean(1)
        if not training or self.colour_weight == 1 or x.shape[-1] == 1:
            return error
        brightness = jnp.square((misses[:, 0::3] + misses[:, 1::3] + misses[:, 2::3]) / 3).mean(1)
        return brightness + self.colour_weight * (error - brightness)


def builder(module: type[CnnVae], *settings: str) -> Callable[..., CnnVae]:
    """`ModelSpec.build` for a subclass that also has these `model` settings as fields."""

    def build(config: ConfigDict, summary: Summary, **fields: Any) -> CnnVae:
        names = ("latent_dim", "rank", "likelihood", "colour_weight", *settings)
        fields |= {name: config.model[name] for name in names}
        return module(Network.of(config.model, summary["shape"]), **fields)

    return build


def diagnostics(trained: TrainedModel) -> dict[str, Any]:
    z = trained.codes()
    found = code_statistics(z, trained.data, trained.items)
    # With no weight on the KL, a Gaussian pixel's variance is 0 and there is no likelihood.
    has_likelihood = trained.config.train.kl_weight or trained.model.likelihood == "bernoulli"
    return found | _likelihood_and_parts(trained, z) if found and has_likelihood else found


def _likelihood_and_parts(trained: TrainedModel, z: Float[np.ndarray, "items d"]) -> dict[str, Any]:
    config, model, data, items = trained.config, trained.model, trained.data, trained.items
    kl_weight, samples = config.train.kl_weight, config.eval.samples
    gaussian = model.likelihood == "gaussian"

    def bounds(rows: np.ndarray) -> dict[str, Any]:
        pixel_key, key = jax.random.split(jax.random.fold_in(jax.random.key(config.seed), rows[0]))
        x = data.x[items[rows]]
        x = x if gaussian else binarised(x, jax.random.split(pixel_key, len(x)))
        return likelihood.bounds(model, kl_weight, samples, trained.variables, x, key)

    values, units = trained.batches.map(bounds, len(items)), Units.of(data.group, items[:, None])
    parts = zip((model.parts or {"latent": slice(None)}).items(), values["kl"].mean(0), strict=True)
    return {
        "likelihood": {
            "samples": samples,
            "pixel_variance": likelihood.pixel_variance(model, kl_weight) if gaussian else None,
            **{key: estimate(values[key], units)._asdict() for key in ("log_likelihood", "elbo")},
        },
        "parts": {
            name: {
                "size": z[:, part].shape[1],
                "kl": float(kl),
                "active_units": int((z[:, part].var(0) > ACTIVE_VARIANCE).sum()),
            }
            for (name, part), kl in parts
        },
    }


_PIXEL_SETTINGS = ("model.likelihood", "model.colour_weight")
VAE_SETTINGS = ("model.latent_dim", *_PIXEL_SETTINGS, *NETWORK_SETTINGS, *ELBO_SETTINGS)
# The other image VAEs change fields of this.
IMAGE_VAE = ModelSpec(
    kinds=("images",),
    build=builder(CnnVae),
    objective=elbo_with_iat,
    reads=("model.rank", *VAE_SETTINGS),
    diagnostics=diagnostics,
)
SPEC = IMAGE_VAE._replace(baseline=True).with_iat()
