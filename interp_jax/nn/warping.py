"""Sampling a grid at moved positions, and finding the motion between two images."""

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from interp_jax.nn.convolution import Grid, materialised, two_by_two_windows

Shifts = Float[Array, "batch rows columns 2"]
Planes = Float[Array, "... _rows _columns"]

_COARSEST, _ITERATIONS = 6, 3
# The width of the matching window in cells, and how firmly a flat region follows its neighbours.
_WINDOW, _STIFFNESS = 3.0, 5e-3


def sampled(grid: Grid, shift: Shifts) -> Grid:
    """Each cell takes the value `shift` cells away, bilinearly. The border repeats."""
    _, rows, columns, channels = grid.shape
    row, column = (
        jnp.clip(place[None] + shift[..., axis], 0, place.max()).reshape(-1, 1)
        for axis, place in enumerate(np.indices((rows, columns)))
    )
    top, left = jnp.floor(row), jnp.floor(column)
    # With each cell's three neighbours beside it, one gather fetches all four corners.
    padded = jnp.pad(grid, [(0, 0), (0, 1), (0, 1), (0, 0)], "edge")
    table = materialised(two_by_two_windows(padded).reshape(-1, 4 * channels))
    first_rows = rows * (jnp.arange(len(table)) // (rows * columns))
    places = (first_rows + top[:, 0].astype(int)) * columns + left[:, 0].astype(int)
    a, b, c, d = jnp.split(materialised(table.at[places].get(mode="clip")), 4, axis=1)
    upper, lower = a + (column - left) * (b - a), c + (column - left) * (d - c)
    return materialised(upper + (row - top) * (lower - upper)).reshape(grid.shape)


def sharply_sampled(image: Grid, shift: Shifts) -> Grid:
    """`sampled`, less its blur: nearly as sharp as bicubic sampling, at a quarter of the taps.

    Sampling a share f of the way to the next pixel blurs with a variance of f (1 - f).
    """
    blurred = sampled(image, shift)
    share = jax.lax.stop_gradient(shift) % 1
    down, across = jnp.split(0.75 * share * (1 - share), 2, axis=-1)
    padded = jnp.pad(blurred, [(0, 0), (1, 1), (1, 1), (0, 0)], "edge")
    above_and_below = padded[:, :-2, 1:-1] + padded[:, 2:, 1:-1]
    either_side = padded[:, 1:-1, :-2] + padded[:, 1:-1, 2:]
    return blurred + down * (2 * blurred - above_and_below) + across * (2 * blurred - either_side)


def resampled(planes: Planes, size: tuple[int, ...], width: float) -> Planes:
    """Blurred by a Gaussian of `width` cells, and resized to `size`."""

    def matrix(new: int, old: int) -> np.ndarray:
        centres = (np.arange(new) + 0.5) * old / new - 0.5
        weights = np.exp(-0.5 * ((centres[:, None] - np.arange(old)) / width) ** 2)
        # Denormal numbers would slow the product down.
        weights[weights < 1e-6] = 0
        return (weights / weights.sum(1, keepdims=True)).astype(np.float32)

    down, across = map(matrix, size, planes.shape[-2:])
    return jnp.einsum("ri,...ij,cj->...rc", down, planes, across)


def flow_through_middle(ends: Float[Array, "2 batch h w c"], lam: Float[Array, " batch"]) -> Shifts:
    """For each pixel of the image at `lam`, how far it moves from the first end to the last.

    This is Lucas and Kanade's (1981) least squares, from coarse to fine, with both ends warped
    towards the middle so that the flow has no holes there.
    """
    pyramid = [ends.mean(-1)]
    while min(size := pyramid[-1].shape[-2:]) >= 2 * _COARSEST:
        pyramid.append(resampled(pyramid[-1], tuple(-(-n // 2) for n in size), 0.9))
    flow = jnp.zeros((2, *pyramid[-1].shape[1:]))
    for grey in reversed(pyramid):
        size = grey.shape[-2:]
        scale = np.reshape(np.divide(size, flow.shape[-2:]), (2, 1, 1, 1))
        flow = jax.lax.fori_loop(
            0,
            _ITERATIONS,
            lambda _, flow, grey=grey: _refined(flow, grey, lam[:, None, None]),
            resampled(flow, size, 0.6) * scale.astype(np.float32),
        )
    return jnp.moveaxis(flow, 0, -1)


def _refined(flow: Planes, grey: Planes, lam: Float[Array, "batch 1 1"]) -> Planes:
    """One Gauss-Newton step. The first axis of `flow` is down and across; of `grey`, the end."""
    size = grey.shape[-2:]
    shifts = jnp.moveaxis(jnp.concatenate([-lam[None] * flow, (1 - lam[None]) * flow], 1), 0, -1)
    first, last = sampled(grey.reshape(-1, *size, 1), shifts).reshape(grey.shape)
    blend = jnp.pad(lam * first + (1 - lam) * last, [(0, 0), (1, 1), (1, 1)], "edge")
    dy = (blend[:, 2:, 1:-1] - blend[:, :-2, 1:-1]) / 2
    dx = (blend[:, 1:-1, 2:] - blend[:, 1:-1, :-2]) / 2
    change = dy * flow[0] + dx * flow[1] - (last - first)
    terms = [dy * dy + _STIFFNESS, dy * dx, dx * dx + _STIFFNESS]
    terms += [dy * change + _STIFFNESS * flow[0], dx * change + _STIFFNESS * flow[1]]
    yy, xy, xx, y, x = resampled(jnp.stack(terms), size, _WINDOW)
    return jnp.stack([xx * y - xy * x, yy * x - xy * y]) / (yy * xx - xy**2)[None]
