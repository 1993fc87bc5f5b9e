"""A VAE for arrays of any shape and range: the image VAE's networks, on standardised values."""

import math
from typing import Any

import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Float, PRNGKeyArray
from ml_collections import ConfigDict

from interp_jax.distributions.gaussian import Gaussian
from interp_jax.evaluation.disentanglement import code_statistics
from interp_jax.models.cnn_vae import CnnVae, Codes
from interp_jax.models.spec import ELBO_SETTINGS, NETWORK_SETTINGS, ModelSpec, Summary
from interp_jax.nn.networks import Network
from interp_jax.nn.shard import Shard
from interp_jax.objectives.iat import elbo_with_iat
from interp_jax.objectives.objective import Objective, Variables

Arrays = Float[ArrayLike, "batch ..."]
Grid = Float[Array, "batch h w c"]


def as_grid(shape: tuple[int, ...]) -> tuple[int, int, int]:
    """An item's shape as (height, width, channels). The channels are its last axis."""
    *leading, width, channels = (1, 1, *shape)
    return math.prod(leading), width, channels


def scaling_of(x: Grid) -> dict[str, Float[Array, "1 h w c"]]:
    """Each value's mean over the items, and each channel's standard deviation about those."""
    # Measured from one item and against the peak, so that no sum overflows or loses digits.
    mean = x[:1] + (x - x[:1]).mean(0, keepdims=True)
    peak = jnp.abs(x - mean).max((0, 1, 2), keepdims=True)
    relative = (x - mean) / jnp.where(peak > 0, peak, 1)
    scale = peak * jnp.sqrt(jnp.square(relative).mean((0, 1, 2), keepdims=True))
    return {"mean": mean, "scale": jnp.broadcast_to(scale, mean.shape)}


class ArrayVae(CnnVae):
    """It takes and returns the data's own units. A channel that never varied is decoded exactly."""

    item_shape: tuple[int, ...] = ()

    def setup(self) -> None:
        super().setup()
        shape = (1, *self.network.image_shape)
        self.mean = self.variable("scaling", "mean", jnp.zeros, shape)
        self.scale = self.variable("scaling", "scale", jnp.ones, shape)

    def standardised(self, x: Any) -> Grid:
        if x.shape[1:] != self.item_shape:
            raise ValueError(f"expected a batch of {self.item_shape} arrays, got {x.shape}")
        grid, scale = jnp.reshape(x, (-1, *self.network.image_shape)), self.scale.value
        return (grid - self.mean.value) / jnp.where(scale > 0, scale, jnp.inf)

    def posterior(self, x: Arrays, shard: Shard | None = None) -> Gaussian:
        # The encoder doubles its input and subtracts 1, as suits pixels.
        return self.encoder((self.standardised(x) + 1) / 2, shard)

    def decode(self, z: Codes, shard: Shard | None = None) -> Float[Array, "batch ..."]:
        values = self.mean.value + self.scale.value * self.render(z, shard)
        return values.reshape(-1, *self.item_shape)

    def error(self, z: Codes, x: Arrays, shard: Shard | None = None) -> Float[Array, " batch"]:
        """In standard deviations, so that one `train.kl_weight` suits data in any units."""
        return jnp.square(self.render(z, shard) - self.standardised(x)).reshape(len(z), -1).mean(1)


def build(config: ConfigDict, summary: Summary) -> ArrayVae:
    shape, own = tuple(summary["shape"]), config.model
    return ArrayVae(Network.of(own, as_grid(shape)), own.latent_dim, own.rank, item_shape=shape)


def objective(config: ConfigDict, model: ArrayVae) -> Objective:
    plain = elbo_with_iat(config, model)

    def init(data: Any, key: PRNGKeyArray) -> Variables:
        grids = jnp.reshape(data["items"], (-1, *model.network.image_shape))
        return {**plain.init(data, key), "scaling": scaling_of(grids)}

    return plain._replace(init=init, averaged=True)


SPEC = ModelSpec(
    kinds=("arrays",),
    build=build,
    objective=objective,
    reads=("model.latent_dim", "model.rank", *NETWORK_SETTINGS, *ELBO_SETTINGS),
    diagnostics=lambda trained: code_statistics(trained.codes(), trained.data, trained.items),
    baseline=True,
).with_iat()
