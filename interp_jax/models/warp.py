"""A spatial code and an interpolator that warps it, for objects never seen in training."""

from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int, Key, PRNGKeyArray, Shaped
from ml_collections import ConfigDict

from interp_jax.distributions.posterior import split_rows
from interp_jax.models.model import Interpolant
from interp_jax.models.spec import ModelSpec
from interp_jax.nn.layers import dense
from interp_jax.nn.networks import Network, u_net
from interp_jax.nn.shard import Shard, local_shard
from interp_jax.nn.warping import sampled
from interp_jax.objectives.augmentation import Views, recoloured, stretched
from interp_jax.objectives.iat import triplet_pool
from interp_jax.objectives.objective import Objective, Parts, Step, objective_of
from interp_jax.objectives.optimisers import optimiser_of
from interp_jax.pixels import Images, UnitImages, clipped_error

_CELL, _CHANNELS = 4, 16
_WIDTHS = (32, 64, 96, 128)

Codes = Float[Array, "batch rows columns channels"]
Weights = Float[Array, " batch"]


class Between(nn.Module):
    """Moves and weighs each end's cells, and fills in what neither shows.

    Both ends go through the same layers, so swapping them with lam changes nothing; and every
    correction vanishes at the ends.
    """

    @nn.compact
    def __call__(self, z1: Codes, z2: Codes, lam: Weights, shard: Shard | None) -> Codes:
        _, rows, columns, channels = z1.shape
        ends, weights = jnp.stack([z1, z2]), jnp.stack([1 - lam, lam]).reshape(2, -1, 1, 1, 1)
        place = np.stack(np.meshgrid(*(np.linspace(-1, 1, n) for n in (columns, rows))), -1)
        context = [
            jnp.broadcast_to(a, (*ends.shape[:4], a.shape[-1])) for a in (4 * weights - 2, place)
        ]
        views = jnp.concatenate([ends, weights * ends, ends[::-1], *context], axis=-1)
        own = nn.relu(dense(views, _WIDTHS[0], "view"))

        grid = u_net(own.sum(0), _WIDTHS[1:], shard)
        hidden = nn.relu(dense(own, _WIDTHS[0], "own") + dense(grid, _WIDTHS[0], "shared")[None])
        strength = jnp.tanh(8 * lam * (1 - lam)).reshape(-1, 1, 1, 1)
        heads = strength[None] * dense(hidden, 3, "heads")
        moved = jax.vmap(sampled)(ends, 4 * (1 - weights) * heads[..., :2])
        fill = strength * dense(grid + hidden.sum(0), channels, "fill")
        return ((weights + heads[..., 2:] / 2) * moved).sum(0) + fill


class WarpModel(Interpolant):
    """The code is a grid, with a short vector for each cell of 4 x 4 pixels."""

    network: Network

    @property
    def latent_shape(self) -> tuple[int, ...]:
        return (*self.network.size(2), _CHANNELS)

    def setup(self) -> None:
        self.to_code = nn.Dense(_CHANNELS)
        self.to_pixels = nn.Dense(_CELL**2 * self.network.image_shape[2])
        self.interpolator = Between()

    def encode(self, x: Images) -> Codes:
        rows, columns, _ = self.latent_shape
        padding = [(0, 0), (0, -x.shape[1] % _CELL), (0, -x.shape[2] % _CELL), (0, 0)]
        pixels = jnp.pad(self.network.centred(x), padding, "edge")
        cells = pixels.reshape(len(x), rows, _CELL, columns, -1).swapaxes(2, 3)
        return self.to_code(cells.reshape(len(x), rows, columns, -1))

    def render(self, z: Codes) -> Float[Array, "batch h w c"]:
        """Pixels in [-1, 1], before clipping."""
        (height, width, channels), (rows, columns, _) = self.network.image_shape, self.latent_shape
        cells = self.to_pixels(z).reshape(len(z), rows, columns, _CELL, -1).swapaxes(2, 3)
        return cells.reshape(len(z), rows * _CELL, -1, channels)[:, :height, :width]

    def decode(self, z: Codes) -> UnitImages:
        return (self.render(z).clip(-1, 1) + 1) / 2

    def between(self, z1: Codes, z2: Codes, lam: Weights, shard: Shard | None = None) -> Codes:
        return self.interpolator(z1, z2, lam, shard)

    def initialise(self, x: Images) -> UnitImages:
        return self.decode(self.between(self.encode(x), self.encode(x), jnp.zeros(len(x))))


def _augmented(keys: Key[Array, " 5"], views: Shaped[Array, "3 h w c"]) -> Views:
    """Stretches, mirrors and recolours all of the views alike."""
    _, height, width, channels = views.shape

    def places(key: PRNGKeyArray, length: int, bend: float) -> Int[Array, " length"]:
        return jnp.rint(stretched(jax.random.uniform(key, (4,), minval=-1), length, bend)).astype(
            int
        )

    columns = places(keys[0], width, 0.0)
    columns = jnp.where(jax.random.bernoulli(keys[1]), columns, columns[::-1])
    order = jax.random.permutation(keys[3], channels)
    bend = jax.random.uniform(keys[4], minval=-0.9, maxval=0.9)
    return recoloured(views[:, places(keys[2], height, 0.15)][:, :, columns], order, bend)


def objective(config: ConfigDict, model: WarpModel) -> Objective:
    """Trains on augmented triplets, so that the model cannot learn the objects by heart."""
    batch_size = config.train.batch_size

    def batch_loss(bound: WarpModel, data: Any, key: PRNGKeyArray, step: Step) -> Parts:
        shard, (batch_key, augment_key) = local_shard(batch_size), jax.random.split(key)
        rows = shard.choose(batch_key, len(data["lam"]))
        views = jax.vmap(_augmented)(
            split_rows(shard.keys(augment_key), 5).T, data["items"][data["triplets"][rows]]
        )
        first, middle, last = jnp.unstack(views, axis=1)
        z1, z2 = bound.encode(first), jax.lax.stop_gradient(bound.encode(last))
        # The codes are shaped by reconstruction alone, which spares the warp's costly gradient.
        z = bound.between(jax.lax.stop_gradient(z1), z2, data["lam"][rows], shard)
        error = shard.mean(clipped_error(bound.render(z1), first))
        miss = shard.mean(clipped_error(bound.render(z), middle))
        return {"loss": error + miss, "reconstruction": error, "interpolation": miss}

    parts = ("loss", "reconstruction", "interpolation")
    return objective_of(model, batch_loss, parts, optimiser_of(config), averaged=True)


SPEC = ModelSpec(
    kinds=("images",),
    build=lambda config, summary: WarpModel(Network.of(config.model, summary["shape"])),
    objective=objective,
    reads=("train.batch_size",),
    training_extras=triplet_pool,
).trained_on_t()
