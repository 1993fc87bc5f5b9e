"""Wide 3 x 3 convolutions on a CPU, with a quarter of the multiplications.

They are nearly all the work of an image autoencoder, and PyTorch's own already run at the CPU's
peak rate. Winograd's algorithm treats a 6 x 6 tile and the kernel as polynomials, multiplies their
values at a few points, and recovers 4 x 4 outputs: 36 products in place of 144. The result differs
from the direct one by float32 rounding only.

Lavin and Gray, "Fast Algorithms for Convolutional Neural Networks", 2016.
"""

import numpy as np
import torch
from jaxtyping import Float
from torch import Tensor, nn
from torch.nn import functional

_POINTS = (0, 1, -1, 2, -2)  # and infinity
_SIDE = len(_POINTS) - 1  # of a tile of outputs
# With fewer channels, transforming the tiles costs as much as is saved.
_MIN_CHANNELS = 128
# Enough tiles at a time to pay for reading the weights, and few enough to stay in the cache.
_TILES = 256


def speed_up(model: nn.Module) -> None:
    """Gives `model`'s wide convolutions this algorithm, in place. It is for inference only."""
    model.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
    folded = set()
    for layer in model.modules():
        if _is_upsampler(layer) and _suits(layer.conv):
            layer.interpolate = False  # type: ignore[assignment]
            folded.add(layer.conv)
        elif _suits(layer):
            layer.forward = Convolution(layer, upsample=layer in folded)  # type: ignore[arg-type,method-assign]


class Convolution:
    """What `layer` computes; with `upsample`, after every pixel is doubled in both directions."""

    def __init__(self, layer: nn.Conv2d, upsample: bool = False) -> None:
        tile, kernel, result = np.linalg.inv(_powers(_SIDE + 2)).T, _powers(3), _powers(_SIDE).T
        if upsample:
            # A row of the tile is now (a, b, b, c, c, d), whose value at one point is always zero.
            tile = tile @ np.eye(4)[[0, 1, 1, 2, 2, 3]]
            live = np.abs(tile).max(1) > 1e-9
            tile, kernel, result = tile[live], kernel[live], result[:, live]
        self.tile, self.result, both_ways = (
            torch.tensor(matrix, dtype=torch.float32)
            for matrix in (tile, result, np.kron(kernel, kernel))
        )
        taps = layer.weight.detach().permute(2, 3, 1, 0).reshape(9, -1)
        self.weights = (both_ways @ taps).view(-1, layer.in_channels, layer.out_channels)
        self.bias = torch.zeros(()) if layer.bias is None else layer.bias.detach()
        self.scale = 2 if upsample else 1

    def __call__(self, x: Float[Tensor, "batch c h w"]) -> Float[Tensor, "batch out _h _w"]:
        stride, (batch, _, height, width) = _SIDE // self.scale, x.shape
        rows, columns = -(-height // stride), -(-width // stride)
        margins = (0, 0, 1, columns * stride + 1 - width, 1, rows * stride + 1 - height)
        padded = functional.pad(x.permute(0, 2, 3, 1), margins)
        out = x.new_empty(batch, rows, _SIDE, columns, _SIDE, self.weights.shape[2])
        # Both are views, indexed by (row in tile, column in tile, image, row, column, channel).
        tiles = padded.unfold(1, stride + 2, stride).unfold(2, stride + 2, stride)
        tiles, results = tiles.permute(4, 5, 0, 1, 2, 3), out.permute(2, 4, 0, 1, 3, 5)
        images, bands = max(1, _TILES // (rows * columns)), max(1, _TILES // columns)
        for image in range(0, batch, images):
            for row in range(0, rows, bands):
                part = (
                    slice(None),
                    slice(None),
                    slice(image, image + images),
                    slice(row, row + bands),
                )
                values = _along_both(self.tile, tiles[part])
                products = torch.bmm(values.view(len(self.weights), -1, x.shape[1]), self.weights)
                summed = _along_both(self.result, products)
                torch.add(summed.view(results[part].shape), self.bias, out=results[part])
        image_grid = out.view(batch, rows * _SIDE, columns * _SIDE, -1)
        return image_grid[:, : height * self.scale, : width * self.scale].permute(0, 3, 1, 2)


def _powers(count: int) -> Float[np.ndarray, "points count"]:
    """From a polynomial's `count` coefficients to its values. At infinity that is the last one."""
    return np.vstack([np.vander(_POINTS, count, increasing=True), np.eye(count)[-1]])


def _along_both(matrix: Float[Tensor, "new old"], tiles: Tensor) -> Float[Tensor, "new new rest"]:
    """Applies `matrix` along the rows and the columns of tiles, which are the leading axes."""
    new, old = matrix.shape
    halfway = (matrix @ tiles.reshape(old, -1)).view(new, old, -1)
    return torch.bmm(matrix.expand(new, new, old), halfway)


def _suits(layer: object) -> bool:
    # A subclass may compute something else.
    return (
        type(layer) is nn.Conv2d
        and (layer.kernel_size, layer.stride, layer.dilation) == ((3, 3), (1, 1), (1, 1))
        and (layer.padding, layer.padding_mode, layer.groups) == ((1, 1), "zeros", 1)
        and min(layer.in_channels, layer.out_channels) >= _MIN_CHANNELS
    )


def _is_upsampler(layer: nn.Module) -> bool:
    """Whether it is diffusers' doubling of each pixel, followed by `layer.conv`."""
    return (
        type(layer).__name__ == "Upsample2D" and bool(layer.interpolate) and hasattr(layer, "conv")
    )
