"""Frame interpolation as a latent model, for objects and stretches never seen in training."""

from collections.abc import Callable
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, PRNGKeyArray
from ml_collections import ConfigDict

from interp_jax.models.model import Interpolant
from interp_jax.models.spec import ModelSpec, Rules
from interp_jax.nn.layers import dense
from interp_jax.nn.networks import Network, from_cells, to_cells, u_net
from interp_jax.nn.shard import Shard, local_shard
from interp_jax.nn.warping import flow_through_middle, resampled, sharply_sampled
from interp_jax.objectives.augmentation import varied
from interp_jax.objectives.iat import triplets_like_those_scored
from interp_jax.objectives.objective import Objective, Parts, Step, objective_of
from interp_jax.objectives.optimisers import optimiser_of
from interp_jax.pixels import Images, UnitImages, clipped_error

Codes = Float[Array, "batch h w _c"]
Ends = Float[Array, "2 batch _h _w _n"]
Weights = Float[Array, " batch"]
# With this many training items, half of the triplets are given invented motion.
_ENOUGH_ITEMS = 250
# Gains that let the heads reach shifts of several pixels, and whole missing parts, in few steps.
_REACH, _FILL = 4.0, 2.0


def _both(function: Callable[..., Array], *arrays: Ends) -> Ends:
    """`function` of both ends, as one batch."""
    result = function(*(a.reshape(-1, *a.shape[2:]) for a in arrays))
    return result.reshape(2, -1, *result.shape[1:])


def _blurred(images: Codes, width: float) -> Codes:
    planes = jnp.moveaxis(images, -1, 1)
    return jnp.moveaxis(resampled(planes, planes.shape[2:], width), 1, -1)


def _features(ends: Ends, weights: Ends, towards: Ends) -> Ends:
    """What each end shows in each cell of 2 x 2 pixels, and how well the flow `towards` it fits."""
    warped = _both(sharply_sampled, ends, (1 - weights) * towards)
    differences = jnp.concatenate([warped - warped[::-1], ends - ends[::-1]], axis=-1)
    # Differences are small in a video and large on a turntable, and both must register.
    cells = _both(to_cells, jnp.concatenate([ends, jnp.tanh(4 * differences)], axis=-1))
    place = np.stack(np.meshgrid(*(np.linspace(-1, 1, n) for n in cells.shape[3:1:-1])), -1)
    context = [jnp.arcsinh(towards[:, :, ::2, ::2]), 4 * weights - 2, jnp.asarray(place)]
    context = [jnp.broadcast_to(a, (*cells.shape[:4], a.shape[-1])) for a in context]
    return jnp.concatenate([cells, *context], axis=-1)


class Between(nn.Module):
    """Corrects the flow, weighs the two warped ends, and fills in what neither shows.

    It starts as a warp along the flow. Both ends go through the same layers, so swapping them with
    lam changes nothing, and every correction vanishes at the ends.
    """

    widths: tuple[int, ...]

    @nn.compact
    def __call__(self, z1: Codes, z2: Codes, lam: Weights, shard: Shard | None) -> Codes:
        ends, size, width = jnp.stack([z1, z2]), (z1.shape[1], z1.shape[2]), self.widths[0]
        weights = jnp.stack([1 - lam, lam]).reshape(2, -1, 1, 1, 1)
        strength = jnp.tanh(8 * lam * (1 - lam)).reshape(-1, 1, 1, 1)
        flow = flow_through_middle(ends, lam)
        towards = jnp.stack([-flow, flow])

        own = nn.relu(3 * dense(_features(ends, weights, towards), width, "view"))
        grid = u_net(((weights + 0.5) * own).sum(0), self.widths[1:], shard)
        hidden = nn.relu(dense(own, width, "own") + dense(grid, width, "shared")[None])

        def head(x: Array, name: str, channels: int) -> Array:
            values = nn.Dense(4 * channels, kernel_init=nn.initializers.zeros, name=name)(x)
            return from_cells(values, size)

        heads = strength[None] * _both(lambda x: head(x, "heads", 4), hidden)
        shift, speed, share = jnp.split(heads, [2, 3], axis=-1)
        moved = _both(
            sharply_sampled, ends, (1 - weights) * ((1 + speed) * towards + _REACH * shift)
        )
        blend = ((weights + (share - share[::-1]) / 2) * moved).sum(0)

        heads = strength * head(grid + hidden.sum(0), "fill", 2 + z1.shape[-1])
        fade, blur, fill = jnp.split(heads, [1, 2], axis=-1)
        # Where the flow is in doubt, a fade or a blur is the better guess.
        hedge = (fade + 0.2 * strength) * ((weights * ends).sum(0) - blend)
        hedge += blur * (_blurred(blend, 1.5) - blend)
        # Where the ends agree, as in a still background, there is nothing to fill in.
        change = _blurred(jnp.abs(z1 - z2).mean(-1, keepdims=True), 0.05 * max(size))
        return blend + hedge + _FILL * jnp.tanh(2 * change) * fill


class MotionModel(Interpolant):
    """The code is the image itself, in [-1, 1]. All the weights are the interpolator's."""

    network: Network

    @property
    def latent_shape(self) -> tuple[int, ...]:
        return self.network.image_shape

    def setup(self) -> None:
        self.interpolator = Between(self.network.widths)

    def encode(self, x: Images) -> Codes:
        return self.network.centred(x).astype(jnp.float32)

    def decode(self, z: Codes) -> UnitImages:
        return (z.clip(-1, 1) + 1) / 2

    def between(self, z1: Codes, z2: Codes, lam: Weights, shard: Shard | None = None) -> Codes:
        return self.interpolator(z1, z2, lam, shard)

    def initialise(self, x: Images) -> Codes:
        return self.between(self.encode(x), self.encode(x), jnp.zeros(len(x)))


def objective(config: ConfigDict, model: MotionModel) -> Objective:
    """The error relative to the cross-fade's, so that a few fast scenes do not drown the rest."""
    triplets = max(config.train.batch_size // 3, 2)

    def batch_loss(bound: MotionModel, data: Any, key: PRNGKeyArray, step: Step) -> Parts:
        shard, (batch_key, change_key) = local_shard(triplets), jax.random.split(key)
        rows = shard.choose(batch_key, len(data["lam"]))
        views, lam = data["items"][data["triplets"][rows]], data["lam"][rows]
        scarcity = 1 / (1 + (len(data["items"]) / _ENOUGH_ITEMS) ** 2)
        views = jax.vmap(varied, (0, 0, 0, None))(shard.keys(change_key), views, lam, scarcity)
        first, middle, last = jnp.unstack(views, axis=1)
        z1, z2 = bound.encode(first), bound.encode(last)
        error = clipped_error(bound.between(z1, z2, lam, shard), middle)
        faded = clipped_error(z1 + lam[:, None, None, None] * (z2 - z1), middle)
        return {"loss": shard.mean(error / (faded + 1e-3))}

    return objective_of(model, batch_loss, ("loss",), optimiser_of(config), averaged=True)


def rules(config: ConfigDict) -> Rules:
    return [(len(config.model.widths) > 1, "motion needs at least two model.widths")]


SPEC = ModelSpec(
    kinds=("images",),
    build=lambda config, summary: MotionModel(Network.of(config.model, summary["shape"])),
    objective=objective,
    reads=("model.widths", "train.batch_size"),
    rules=rules,
    training_extras=triplets_like_those_scored,
).trained_on_t()
