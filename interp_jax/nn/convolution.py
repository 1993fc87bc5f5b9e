"""3 x 3 convolutions with padding 1, as matrix products on CPUs.

Grids are (batch, height, width, channels). `down` has stride 2 and `up` is its adjoint (the
transposed convolution), so both take a kernel of shape (3, 3, fine, coarse): the channels of the
larger grid, then those of the smaller.

XLA's CPU backend runs the gradient of a convolution 10 to 50 times slower than a matrix product of
the same size. Here patches are gathered with splits, shifts and joins alone. Each of those
transposes to another one, so plain autodiff stays fast, in forward mode too. Accelerators get the
native operation.
"""

from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Bool, Float

Grid = Float[Array, "_batch _height _width _channels"]
Kernel = Float[Array, "3 3 _fine _coarse"]
Size = tuple[int, int]


def use_native() -> bool:
    return jax.default_backend() != "cpu"


def materialised(array: Float[Array, "*shape"]) -> Float[Array, "*shape"]:
    """Has the CPU backend write `array` out once, and its gradient too.

    Left alone it redoes the work inside every reader: for each tap, or a channel's for each pixel.
    """
    return array if use_native() else lax.optimization_barrier(array)


def native(x: Grid, kernel: Kernel, stride: int) -> Grid:
    return lax.conv_general_dilated(
        x, kernel, (stride, stride), ((1, 1), (1, 1)), dimension_numbers=("NHWC", "HWIO", "NHWC")
    )


def down(x: Grid, kernel: Kernel) -> Grid:
    """Stride 2: halves the grid, rounding up."""
    if use_native():
        return native(x, kernel, 2)
    return _times(_patches(x), _live_taps(kernel, x.shape[1:3]))


def up(y: Grid, kernel: Kernel, size: Size) -> Grid:
    """The adjoint of `down` on a grid of `size`."""
    shape = (len(y), *size, kernel.shape[2])
    if use_native():
        return _adjoint(lambda x: native(x, kernel, 2), shape, y)
    return _adjoint(_patches, shape, _times(y, _live_taps(kernel, size).T))


# The last stage is the largest and has the fewest channels, which starves a matrix product. It is
# therefore kept in blocks of 2 x 2 pixels, laid along the channels. Block i holds rows 2i and
# 2i + 1, and each of the stage's convolutions touches only 2 x 2 neighbouring blocks.


def up_to_blocks(y: Grid, kernel: Kernel) -> Grid:
    """`up`, in blocks. The caller must zero what lies outside `block_mask`."""
    # Indexed by (input i or i + 1, place in the block, tap).
    taps = np.zeros((2, 2, 3), kernel.dtype)
    taps[0, 0, 1] = taps[0, 1, 2] = taps[1, 1, 0] = 1
    matrix = jnp.einsum("ipa,jqb,abfc->ijcpqf", taps, taps, kernel)
    windows = two_by_two_windows(jnp.pad(y, ((0, 0), (0, 1), (0, 1), (0, 0))))
    return _times(windows, matrix.reshape(4 * y.shape[-1], -1))


def block_mask(size: Size) -> Bool[np.ndarray, "rows columns 4"]:
    """Which places of which blocks lie inside an image of `size`."""
    rows, columns = (np.pad(np.ones(n, bool), (0, n % 2)).reshape(-1, 2) for n in size)
    return (rows[:, None, :, None] & columns[None, :, None, :]).reshape(len(rows), -1, 4)


def from_blocks(blocks: Grid, kernel: Kernel, size: Size) -> Grid:
    """A stride-1 convolution that reads blocks and writes an ordinary image of `size`."""
    batch, rows, columns, features = blocks.shape
    channels = kernel.shape[-1]
    # Indexed by (output pair i or i + 1, place in the pair, place in the block, tap). Pair i is
    # rows 2i - 1 and 2i.
    pair, output, place, tap = np.indices((2, 2, 2, 3))
    taps = (tap == 2 * (1 - pair) + place - output).astype(kernel.dtype)
    matrix = jnp.einsum("iopa,jrqb,abfc->pqfijorc", taps, taps, kernel).reshape(features, -1)
    shape = (batch, rows + 1, columns + 1, 4 * channels)
    pairs = materialised(_adjoint(two_by_two_windows, shape, _times(blocks, matrix)))
    image = pairs.reshape(*shape[:3], 2, -1).swapaxes(2, 3)
    image = image.reshape(batch, 2 * rows + 2, 2 * columns + 2, channels)
    return materialised(image[:, 1 : 1 + size[0], 1 : 1 + size[1]])


def _patches(x: Grid) -> Grid:
    """The 3 x 3 patch around every second pixel, along the channels, without dead taps."""
    batch, height, width, channels = x.shape
    x = jnp.pad(x, ((0, 0), (0, height % 2), (0, width % 2), (0, 0)))
    phases = x.reshape(batch, x.shape[1] // 2, 2, x.shape[2] // 2, 2, channels)

    def along_row(row: Array) -> list[Grid]:
        even, odd = jnp.unstack(row, axis=3)
        return [_shift(odd, 2), even, odd][_first_tap(width) :]

    even, odd = map(along_row, jnp.unstack(phases, axis=2))
    rows = [[_shift(tap, 1) for tap in odd], even, odd][_first_tap(height) :]
    return jnp.concatenate([tap for row in rows for tap in row], axis=-1)


def _first_tap(length: int) -> int:
    """On an axis of one or two pixels, tap 0 only ever meets padding."""
    return int(length <= 2)


def _live_taps(kernel: Kernel, size: tuple[int, ...]) -> Float[Array, "patch coarse"]:
    return kernel[_first_tap(size[0]) :, _first_tap(size[1]) :].reshape(-1, kernel.shape[-1])


def _shift(x: Grid, axis: int) -> Grid:
    """Moves everything one place on along `axis`, with zeros coming in."""
    padding = [(1, -1, 0) if other == axis else (0, 0, 0) for other in range(x.ndim)]
    return lax.pad(x, jnp.zeros((), x.dtype), padding)


def two_by_two_windows(y: Grid) -> Grid:
    """Every 2 x 2 window, along the channels."""
    rows, columns = y.shape[1] - 1, y.shape[2] - 1
    corners = [y[:, i : i + rows, j : j + columns] for i in (0, 1) for j in (0, 1)]
    return jnp.concatenate(corners, axis=-1)


def _times(x: Grid, matrix: Float[Array, "channels features"]) -> Grid:
    rows = x.reshape(-1, len(matrix))
    if len(rows) > 2 * max(matrix.shape):
        # The matrix's gradient, a sum over all rows, is found faster lying flat than upright.
        flat = len(matrix) <= matrix.shape[1]
        matrix = materialised(matrix) if flat else materialised(matrix.T).T
    return (rows @ matrix).reshape(*x.shape[:3], -1)


def _adjoint(linear: Callable[[Grid], Grid], shape: tuple[int, ...], y: Grid) -> Grid:
    return jax.linear_transpose(linear, jax.ShapeDtypeStruct(shape, y.dtype))(y)[0]
