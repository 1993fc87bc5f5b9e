"""A spatial code and an interpolator that warps it, for objects never seen in training."""

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from interp_jax.models.model import Interpolant
from interp_jax.nn.layers import Down, Up, dense
from interp_jax.nn.networks import Network
from interp_jax.nn.shard import Shard
from interp_jax.pixels import Images, UnitImages

_CELL, _CHANNELS = 4, 16
_WIDTHS = (32, 64, 96, 128)

Codes = Float[Array, "batch rows columns channels"]
Weights = Float[Array, " batch"]


def _sampled(z: Codes, shift: Float[Array, "batch rows columns 2"]) -> Codes:
    """Each cell takes the value `shift` cells away, bilinearly. The border repeats."""
    batch, rows, columns, _ = z.shape
    limit = np.array([rows - 1, columns - 1]).reshape(1, 1, 1, 2)
    where = jnp.clip(np.moveaxis(np.indices((rows, columns)), 0, -1)[None] + shift, 0, limit)
    corner = jnp.floor(where).astype(int)
    items = np.arange(batch).reshape(-1, 1, 1)
    total = jnp.zeros_like(z)
    for offset in np.ndindex(2, 2):
        offset_array = np.reshape(offset, (1, 1, 1, 2))
        shares = jnp.where(offset_array, where - corner, 1 - (where - corner))
        row, column = jnp.unstack(jnp.minimum(corner + offset_array, limit), axis=-1)
        total += shares[..., :1] * shares[..., 1:] * z[items, row, column]
    return total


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

        grids = [own.sum(0)]
        for level, width in enumerate(_WIDTHS[1:]):
            grids.append(Down(width, "leaky_relu", name=f"down{level}")(grids[-1], shard))
        grid = grids.pop()
        grid += nn.relu(dense(grid.mean((1, 2), keepdims=True), grid.shape[-1], "whole"))
        for level, skip in reversed(list(enumerate(grids))):
            up = Up(skip.shape[-1], "leaky_relu", (skip.shape[1], skip.shape[2]), name=f"up{level}")
            grid = up(grid, shard) + (skip if level else 0)

        hidden = nn.relu(dense(own, _WIDTHS[0], "own") + dense(grid, _WIDTHS[0], "shared")[None])
        strength = jnp.tanh(8 * lam * (1 - lam)).reshape(-1, 1, 1, 1)
        heads = strength[None] * dense(hidden, 3, "heads")
        moved = jax.vmap(_sampled)(ends, 4 * (1 - weights) * heads[..., :2])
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

    def exercise(self, x: Images) -> UnitImages:
        return self.decode(self.between(self.encode(x), self.encode(x), jnp.zeros(len(x))))
