"""Our renderer and a plain PyTorch3D loop. They run in data_prep/environment.yml.

Both draw the same posed meshes with the same shader, on one thread.
"""

from __future__ import annotations

import tempfile
from pathlib import Path

import numpy as np
import torch
from pytorch3d.renderer import BlendParams, MeshRasterizer, RasterizationSettings, hard_rgb_blend

from benchmarks.worker import Entrant
from data_prep.bundled_chairs import extract_chairs
from data_prep.renderer.settings import MeshFile, Settings, draw_angles
from data_prep.renderer.stage import Model, build_model, pose
from data_prep.renderer.surface import read_surface
from data_prep.renderer.views import SUPERSAMPLING, make_camera, render_views, shade, to_pixels


@torch.no_grad()
def plain_loop(model: Model, azimuths: np.ndarray, elevation: float, size: int) -> np.ndarray:
    """One whole picture at a time through the stock rasteriser, shading and blending."""
    settings = RasterizationSettings(size * SUPERSAMPLING)
    rasteriser = MeshRasterizer(make_camera(model.corners.device), settings)

    def render(azimuth: float) -> np.ndarray:
        mesh, is_back = pose(model, azimuth, elevation)
        fragments = rasteriser(mesh)
        image = hard_rgb_blend(shade(model, mesh, is_back, fragments), fragments, BlendParams())
        return to_pixels(image[0, ..., :3])

    return np.stack([render(float(azimuth)) for azimuth in azimuths])


def draw(meshes: list[MeshFile], settings: Settings, plain: bool) -> Entrant:
    """The plain loop takes seconds a view, so the recipe's angles are shared out: one a mesh."""
    torch.set_num_threads(1)
    angles, side = draw_angles(settings), settings.size * SUPERSAMPLING
    picks = angles[np.linspace(0, len(angles) - 1, len(meshes)).round().astype(int)]
    models = [
        build_model(read_surface(mesh.path).parts, mesh.rotation, settings.elevation, side)
        for mesh in meshes
    ]

    def work(count: int = len(meshes)) -> np.ndarray:
        render, view = plain_loop if plain else render_views, (settings.elevation, settings.size)
        return np.concatenate([render(models[k], picks[k : k + 1], *view) for k in range(count)])

    return Entrant(work, lambda pixels: {"pixels": pixels}, lambda: work(1))


def chairs(libraries: str, plain: bool) -> Entrant:
    with tempfile.TemporaryDirectory() as scratch:
        return draw(extract_chairs(Path(libraries), Path(scratch)), Settings(), plain)
