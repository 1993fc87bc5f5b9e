"""Render a model from a list of angles: rasterise, texture, light, and average the samples."""

from __future__ import annotations

from typing import Callable

import numpy as np
import torch
from pytorch3d.ops import interpolate_face_attributes
from pytorch3d.renderer import (
    DirectionalLights,
    FoVPerspectiveCameras,
    Materials,
    MeshRasterizer,
    RasterizationSettings,
)
from pytorch3d.renderer.mesh.rasterizer import Fragments
from pytorch3d.renderer.mesh.shading import flat_shading
from pytorch3d.structures import Meshes
from torch.nn import functional

from data_prep.renderer.stage import FIELD_OF_VIEW, Model, pose
from data_prep.renderer.tiles import rasterise_tiled

SUPERSAMPLING = 2  # samples along each side of a pixel; without it thin legs flicker as they turn

Rasteriser = Callable[[Meshes, int], Fragments]


def make_camera(device: torch.device) -> FoVPerspectiveCameras:
    return FoVPerspectiveCameras(fov=FIELD_OF_VIEW, device=device)


def make_light(device: torch.device) -> DirectionalLights:
    """A matte light above and to the left of the camera.

    Its terms add up to less than one, so a white object still shows on the white background.
    """
    return DirectionalLights(
        ambient_color=[[0.42] * 3],
        diffuse_color=[[0.52] * 3],
        specular_color=[[0.0] * 3],
        direction=[[0.45, 0.6, -0.65]],
        device=device,
    )


def rasterise_whole(mesh: Meshes, size: int) -> Fragments:
    """PyTorch3D's stock rasteriser, which bins faces by itself on a GPU."""
    # A full bin drops faces, and the default allows it only a fifth of them.
    settings = RasterizationSettings(size, max_faces_per_bin=len(mesh.faces_packed()))
    return MeshRasterizer(make_camera(mesh.device), settings)(mesh)


def rasterise(mesh: Meshes, size: int) -> Fragments:
    """The faster of the two rasterisers for the device that holds the mesh."""
    if mesh.device.type != "cpu":
        return rasterise_whole(mesh, size)
    projected = MeshRasterizer(make_camera(mesh.device)).transform(mesh)
    # `pose` gives every face its own three vertices, in order.
    return rasterise_tiled(projected.verts_padded().reshape(-1, 3, 3), size)


@torch.no_grad()
def render_views(
    model: Model, azimuths: np.ndarray, elevation: float, size: int, draw: Rasteriser = rasterise
) -> np.ndarray:
    """Pictures on white, as uint8 of shape (views, size, size, 3)."""

    def render(azimuth: float) -> np.ndarray:
        mesh, is_back = pose(model, azimuth, elevation)
        fragments = draw(mesh, size * SUPERSAMPLING)
        covered = fragments.pix_to_face[0, :, :, 0] >= 0
        samples = torch.ones((*covered.shape, 3), device=mesh.device)
        if covered.any():
            hits = _select(fragments, covered)
            samples[covered] = shade(model, mesh, is_back, hits).view(-1, 3)
        return to_pixels(samples)

    return np.stack([render(float(azimuth)) for azimuth in azimuths])


def _select(fragments: Fragments, covered: torch.Tensor) -> Fragments:
    """The covered samples as a picture of one row: most of a view is background."""
    faces, barycentric = fragments.pix_to_face[:, covered], fragments.bary_coords[:, covered]
    return Fragments(faces[None], None, barycentric[None], None)


def shade(model: Model, mesh: Meshes, is_back: torch.Tensor, hits: Fragments) -> torch.Tensor:
    """The lit colour of each fragment.

    Shading is flat and two-sided, because scraped meshes have faces wound either way, and
    doubled faces whose vertex normals cancel.
    """
    faces = mesh.faces_packed()
    facing = torch.where(is_back[:, None], faces.flip(-1), faces)
    device = mesh.device
    return flat_shading(
        Meshes(mesh.verts_padded(), facing[None]),
        hits,
        make_light(device),
        make_camera(device),
        Materials(device=device),
        _surface_colours(model, hits),
    )


def _surface_colours(model: Model, hits: Fragments) -> torch.Tensor:
    """PyTorch3D's `TexturesUV` holds one image a mesh; these meshes have one a material."""
    colours = interpolate_face_attributes(hits.pix_to_face, hits.bary_coords, model.colours)
    if all(texture is None for texture in model.textures):
        return colours
    uv = interpolate_face_attributes(hits.pix_to_face, hits.bary_coords, model.uv)
    material = model.material[hits.pix_to_face]
    for index, texture in enumerate(model.textures):
        if texture is not None:
            uses_it = material == index
            colours[uses_it] *= _sample_repeating(texture, uv[uses_it])
    return colours


def _sample_repeating(texture: torch.Tensor, uv: torch.Tensor) -> torch.Tensor:
    grid = (uv % 1 * 2 - 1) * uv.new_tensor([1, -1])  # v runs upwards, image rows downwards
    sampled = functional.grid_sample(
        texture, grid[None, None], padding_mode="border", align_corners=False
    )
    return sampled[0, :, 0].T


def to_pixels(samples: torch.Tensor) -> np.ndarray:
    """Averages (height, width, 3) samples in [0, 1] into uint8 pixels."""
    pixels = functional.avg_pool2d(samples.permute(2, 0, 1), SUPERSAMPLING).permute(1, 2, 0)
    return (pixels.clamp(0, 1) * 255).round().to(torch.uint8).cpu().numpy()
