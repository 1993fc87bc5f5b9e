"""The tiled rasteriser against PyTorch3D's own, run on the whole picture."""

import pytest
import torch
from pytorch3d.renderer import rasterize_meshes
from pytorch3d.structures import Meshes

from data_prep.renderer.tiles import rasterise_tiled


@pytest.mark.parametrize("size", [16, 50, 64, 97])
@pytest.mark.parametrize(("faces", "spread"), [(8, 3.0), (40, 1.0), (3000, 0.04)])
def test_matches_the_stock_rasteriser(size, faces, spread):
    torch.manual_seed(size)
    # Some faces cross the frame's edge and some lie outside it.
    corners = (torch.rand(faces, 1, 3) - 0.5) * 2.4 + (torch.rand(faces, 3, 3) - 0.5) * 2 * spread
    corners[..., 2] += 6
    mesh = Meshes(corners.reshape(1, -1, 3), torch.arange(3 * faces).reshape(1, -1, 3))
    face, depth, barycentric, _ = rasterize_meshes(
        mesh, size, faces_per_pixel=1, perspective_correct=True
    )

    tiled = rasterise_tiled(corners, size)

    assert (face >= 0).any()
    assert torch.equal(tiled.pix_to_face, face)
    torch.testing.assert_close(tiled.zbuf, depth, atol=1e-3, rtol=0)
    torch.testing.assert_close(tiled.bary_coords, barycentric, atol=1e-3, rtol=0)


def test_a_face_outside_the_frame_leaves_it_empty():
    corners = torch.tensor([[[2.0, 2, 1], [3, 2, 1], [2, 3, 1]]])
    assert (rasterise_tiled(corners, 16).pix_to_face == -1).all()
