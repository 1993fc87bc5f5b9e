"""PyTorch3D's CPU rasteriser, run on small tiles of the picture.

The stock CPU path tests every face against every pixel. Here each tile becomes a tiny picture of
its own, holding only the faces whose bounding box covers one of its pixel centres, and all tiles
go through the same kernel as one batch.
"""

from __future__ import annotations

import numpy as np
import torch
from pytorch3d import _C
from pytorch3d.renderer.mesh.rasterizer import Fragments

_TILE_COST = 5000  # the kernel's cost of starting a tile, in tests of a face against a pixel
_BOX_MARGIN = 1e-3  # in pixels; rounding must not drop a face that just touches a pixel centre
_KERNEL_MIN_AREA = 1e-8  # the kernel skips smaller faces, which magnifying would bring back


def rasterise_tiled(corners: torch.Tensor, size: int) -> Fragments:
    """The nearest face at each pixel, for (faces, 3, 3) corners in normalised device coordinates.

    Gives what `MeshRasterizer` gives with its defaults and a perspective camera, for faces wholly
    in front of that camera. Distances to edges, which only soft shaders read, are left out.
    """
    triangles = corners.numpy()
    side = _tile_side(size, len(triangles))
    tiles_per_side = -(-size // side)
    face, tile = _bin_faces(triangles, size, side, tiles_per_side)
    occupied, first, count = np.unique(tile, return_index=True, return_counts=True)

    # Device coordinates run from +1 at the top left to -1 at the bottom right.
    centres = 1 - (np.stack(np.divmod(tile, tiles_per_side)[::-1], axis=-1) + 0.5) * 2 * side / size
    magnified = triangles[face]
    magnified[..., :2] = (magnified[..., :2] - centres[:, None]) * (size / side)

    # The public wrapper wants a `Meshes`, which loops in Python over the thousands of tiles.
    nearest, depth, barycentric, _ = _C.rasterize_meshes(
        torch.from_numpy(magnified),
        torch.from_numpy(first),
        torch.from_numpy(count),
        torch.full((len(face),), -1),  # no face was split by clipping
        (side, side),
        0.0,  # blur radius
        1,  # faces a pixel
        0,  # bin size: none on CPU
        0,  # faces a bin
        True,  # perspective correction
        False,  # clip barycentric coordinates
        False,  # cull back faces
    )

    def assemble(tiles: torch.Tensor) -> torch.Tensor:
        trailing = tiles.shape[3:]
        grid = tiles.new_full((tiles_per_side**2, *tiles.shape[1:]), -1)
        grid[torch.from_numpy(occupied)] = tiles
        grid = grid.view(tiles_per_side, tiles_per_side, side, side, *trailing).transpose(1, 2)
        padded = tiles_per_side * side
        return grid.reshape(1, padded, padded, *trailing)[:, :size, :size].contiguous()

    original_face = torch.from_numpy(np.append(face, -1))  # an empty pixel's -1 picks the last
    return Fragments(assemble(original_face[nearest]), assemble(depth), assemble(barycentric), None)


def _tile_side(size: int, faces: int) -> int:
    """Minimises `_TILE_COST * (size / side)**2 + faces * side**2`.

    A power of two, so that magnifying a tile rounds nothing at the usual picture sizes.
    """
    return 2 ** max(1, round(np.log2(_TILE_COST * size**2 / faces) / 4))


def _bin_faces(
    triangles: np.ndarray, size: int, side: int, tiles_per_side: int
) -> tuple[np.ndarray, np.ndarray]:
    """Every (face, tile) pair that may overlap, sorted by tile."""
    a, b, c = triangles[:, 0, :2], triangles[:, 1, :2], triangles[:, 2, :2]

    def to_pixel(device_coordinate: np.ndarray) -> np.ndarray:
        return (1 - device_coordinate) * (size / 2) - 0.5

    low = np.ceil(to_pixel(np.maximum(np.maximum(a, b), c)) - _BOX_MARGIN).clip(min=0)
    high = np.floor(to_pixel(np.minimum(np.minimum(a, b), c)) + _BOX_MARGIN).clip(max=size - 1)
    area = (a - b)[:, 0] * (c - b)[:, 1] - (a - b)[:, 1] * (c - b)[:, 0]
    covers_a_centre = (low[:, 0] <= high[:, 0]) & (low[:, 1] <= high[:, 1])
    visible = np.flatnonzero(covers_a_centre & (np.abs(area) > _KERNEL_MIN_AREA))

    left, top = (low[visible].astype(np.int64) // side).T
    right, bottom = (high[visible].astype(np.int64) // side).T
    columns = right - left + 1
    count = columns * (bottom - top + 1)
    owner = np.repeat(np.arange(len(visible)), count)
    row, column = np.divmod(np.arange(len(owner)) - (count.cumsum() - count)[owner], columns[owner])
    tile = (top[owner] + row) * tiles_per_side + left[owner] + column
    # Stable, so that faces at exactly the same depth are settled as in the whole picture.
    order = np.argsort(tile, kind="stable")
    return visible[owner[order]], tile[order]
