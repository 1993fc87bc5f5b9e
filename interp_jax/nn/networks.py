"""The stacks of layers between images and vectors, which all image models share."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import flax.linen as nn
import jax.numpy as jnp
from jaxtyping import Array, Float
from ml_collections import ConfigDict

from interp_jax.nn.convolution import Grid, Size, materialised
from interp_jax.nn.layers import Down, Hidden, Up, UpToPixels, dense
from interp_jax.nn.shard import Shard
from interp_jax.pixels import Images, to_unit

KINDS = ("cnn", "subpixel", "mlp")


class Network(NamedTuple):
    """A layer for each of `widths`: a stride-2 convolution or, for "mlp", a dense layer.

    A "cnn" ends as the paper's does, with features for every pixel. A "subpixel" network draws
    2 x 2 pixels from each cell of the grid before (Shi et al., 2016), at about half the cost.
    """

    image_shape: tuple[int, int, int]
    widths: tuple[int, ...] = (16, 32, 64, 128, 256, 512)
    activation: str = "leaky_relu"
    dtype: str = "float32"
    kind: str = "cnn"

    @classmethod
    def of(cls, settings: ConfigDict, shape: Sequence[int]) -> "Network":
        """From a config's `model` settings, for images of that shape."""
        height, width, channels = shape
        layers = (settings.widths, settings.activation, settings.dtype, settings.network)
        return cls((height, width, channels), *layers)

    def size(self, level: int) -> tuple[int, int]:
        """Of the grid after that many convolutions."""
        height, width, _ = self.image_shape
        return -(-height // 2**level), -(-width // 2**level)

    def centred(self, x: Images) -> Float[Array, "batch h w c"]:
        """The pixels in [-1, 1]."""
        if x.shape[1:] != self.image_shape:
            raise ValueError(f"expected a batch of {self.image_shape} images, got {x.shape}")
        return (2 * jnp.asarray(to_unit(x)) - 1).astype(self.dtype)


def to_cells(x: Grid) -> Grid:
    """Lays each 2 x 2 pixels along the channels. An odd last row or column is repeated."""
    x = jnp.pad(x, [(0, 0), (0, x.shape[1] % 2), (0, x.shape[2] % 2), (0, 0)], "edge")
    batch, height, width, _ = x.shape
    cells = x.reshape(batch, height // 2, 2, width // 2, -1).swapaxes(2, 3)
    return cells.reshape(batch, height // 2, width // 2, -1)


def from_cells(cells: Grid, size: Size) -> Grid:
    """The inverse of `to_cells`, for an image of `size`."""
    batch, rows, columns, _ = cells.shape
    pixels = cells.reshape(batch, rows, columns, 2, -1).swapaxes(2, 3)
    return materialised(pixels.reshape(batch, 2 * rows, 2 * columns, -1)[:, : size[0], : size[1]])


def u_net(grid: Grid, widths: Sequence[int], shard: Shard | None) -> Grid:
    """Inside a compact method: what each cell learns from ever wider surroundings."""
    grids = [grid]
    for level, width in enumerate(widths):
        grids.append(Down(width, "leaky_relu", name=f"down{level}")(grids[-1], shard))
    grid = grids.pop()
    grid += nn.relu(dense(grid.mean((1, 2), keepdims=True), grid.shape[-1], "whole"))
    for level, skip in reversed(list(enumerate(grids))):
        up = Up(skip.shape[-1], "leaky_relu", (skip.shape[1], skip.shape[2]), name=f"up{level}")
        grid = up(grid, shard) + (skip if level else 0)
    return grid


def descend(network: Network, x: Images, shard: Shard | None) -> list[Float[Array, "batch _n"]]:
    """Inside a compact method: the features after each layer."""
    grid, levels = network.centred(x), []
    for level, width in enumerate(network.widths):
        layer = Hidden if network.kind == "mlp" else Down
        grid = layer(width, network.activation, name=f"down{level}")(grid, shard)
        levels.append(grid.reshape(len(x), -1))
    return levels


class Decoder(nn.Module):
    """The mirror image of `descend`, from a code to unbounded pixel values.

    A code under key k of `side` joins in where `descend` is after k layers.
    """

    network: Network

    @nn.compact
    def __call__(
        self,
        z: Float[Array, "batch d"],
        shard: Shard | None,
        side: Mapping[int, Float[Array, "batch _d"]] | None = None,
    ) -> Float[Array, "batch h w c"]:
        shape, widths, activation, dtype, kind = network = self.network
        x = z.astype(dtype)
        if kind != "mlp":
            grid = (*network.size(len(widths)), widths[-1])
            x = dense(x, math.prod(grid), "project").reshape(-1, *grid)
        else:
            x = Hidden(widths[-1], activation, name="project")(x, shard)
        for level in reversed(range(1, len(widths))):
            if kind != "mlp":
                x = Up(widths[level - 1], activation, network.size(level), name=f"up{level}")(
                    x, shard
                )
            else:
                x = Hidden(widths[level - 1], activation, name=f"up{level}")(x, shard)
            if side and level in side:
                x += dense(side[level].astype(dtype), x[0].size, f"side{level}").reshape(x.shape)
        if kind == "cnn":
            return UpToPixels(widths[0], activation, shape[:2], shape[2], name="up0")(x, shard)
        if kind == "subpixel":
            return from_cells(dense(x, 4 * shape[2], "up0"), shape[:2]).astype(jnp.float32)
        return dense(x, math.prod(shape), "up0").astype(jnp.float32).reshape(-1, *shape)
