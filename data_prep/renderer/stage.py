"""Put a surface on the turntable, and pose it in front of the camera.

The turntable's frame has y up and the object's front towards +z. The camera's frame is
PyTorch3D's: the eye at the origin, looking along +z, with x to the left.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
import torch
from PIL import Image
from pytorch3d.renderer import look_at_view_transform
from pytorch3d.structures import Meshes

from data_prep.renderer.surface import Part, triangle_areas

FIELD_OF_VIEW = 30.0
DISTANCE = 4.0
FRAME_FILLED = 0.96  # of the frame's width or height, at the object's largest

# Coplanar faces tie in depth, and rounding then picks a winner pixel by pixel: speckle. Sliding
# each face along the line of sight by a fraction of its depth settles ties and moves no outline.
# The fractions are far above float32 rounding, and together a sixth of a pixel at 128 pixels.
_MATERIAL_SETBACK = 2e-4
_BACK_FACE_SETBACK = 4e-4


class Model(NamedTuple):
    """Triangles on the turntable. Tensors have one row a face."""

    corners: torch.Tensor  # (faces, 3, 3)
    colours: torch.Tensor  # (faces, 3, 3)
    uv: torch.Tensor  # (faces, 3, 2)
    material: torch.Tensor  # (faces,); the lower index wins a tie in depth
    textures: list[torch.Tensor | None]  # (1, 3, height, width) for each material


def build_model(
    parts: list[Part], rotation: np.ndarray, elevation: float, samples: int, device: str = "cpu"
) -> Model:
    """Rotates the parts into the turntable's frame and sizes them to fill the picture.

    `samples` is the side of the grid to be rasterised, to which textures are reduced.
    """
    # A texture beats the plain colour it is laid over, and a small patch the large panel under it.
    parts = sorted(parts, key=lambda p: (p.texture is None, triangle_areas(p.corners).sum()))
    corners = np.concatenate([part.corners for part in parts]) @ rotation.T
    centre, scale = _fit_to_frame(corners.reshape(-1, 3), elevation)
    samples_per_unit = scale * samples / (2 * DISTANCE * np.tan(np.radians(FIELD_OF_VIEW / 2)))

    def tensor(array: np.ndarray) -> torch.Tensor:
        return torch.tensor(array, dtype=torch.float32, device=device)

    def texture(part: Part) -> torch.Tensor:
        pixels = np.asarray(_reduce_texture(part, samples_per_unit))
        return tensor(pixels / 255).permute(2, 0, 1)[None]

    uv = [np.zeros((len(p.corners), 3, 2)) if p.uv is None else p.uv for p in parts]
    material = np.repeat(np.arange(len(parts)), [len(part.corners) for part in parts])
    return Model(
        corners=tensor((corners - centre) * scale),
        colours=tensor(np.concatenate([part.colours for part in parts])),
        uv=tensor(np.concatenate(uv)),
        material=torch.tensor(material, device=device),
        textures=[None if part.texture is None else texture(part) for part in parts],
    )


def _fit_to_frame(points: np.ndarray, elevation: float) -> tuple[np.ndarray, float]:
    """The centre and the largest scale at which a full turn stays inside the frame."""
    centre = (points.min(axis=0) + points.max(axis=0)) / 2
    x, height, z = (points - centre).T
    radius = np.hypot(x, z)

    # Outward normals of the frustum's top, bottom and side; all pass equally far from the origin.
    half_angle = np.arctan(FRAME_FILLED * np.tan(np.radians(FIELD_OF_VIEW / 2)))
    tilt = np.radians(elevation)
    upward = np.array(
        [np.cos(tilt - half_angle), -np.cos(tilt + half_angle), np.sin(half_angle) * np.sin(tilt)]
    )
    # A point sweeps a circle, so its reach towards a plane has a closed form.
    reach = (np.outer(height, upward) + np.outer(radius, np.sqrt(1 - upward**2))).max(axis=0)
    drop = (reach[0] - reach[1]) / (upward[0] - upward[1])  # leaves equal room above and below
    scale = DISTANCE * np.sin(half_angle) / (reach - drop * upward).max()
    return centre + np.array([0, drop, 0]), float(scale)


def _reduce_texture(part: Part, samples_per_unit: float) -> Image.Image:
    """Shrinks a texture to about one texel a sample, so that fine weave does not shimmer."""
    width, height = part.texture.size
    texels = triangle_areas(part.uv).sum() * width * height
    samples = triangle_areas(part.corners).sum() * samples_per_unit**2
    factor = max(1.0, np.sqrt(texels / samples))
    size = (max(1, round(width / factor)), max(1, round(height / factor)))
    return part.texture.resize(size, Image.Resampling.BOX)


def pose(model: Model, azimuth: float, elevation: float) -> tuple[Meshes, torch.Tensor]:
    """The model in the camera's frame, and which of its faces turn their back on the camera."""
    device = model.corners.device
    rotation, translation = look_at_view_transform(DISTANCE, elevation, azimuth, device=device)
    corners = model.corners @ rotation[0] + translation[0]
    first, second, third = corners.unbind(dim=1)
    is_back = (torch.cross(second - first, third - first, dim=-1) * first).sum(dim=-1) > 0
    setback = (
        _MATERIAL_SETBACK * model.material / len(model.textures) + _BACK_FACE_SETBACK * is_back
    )
    vertices = (corners * (1 + setback)[:, None, None]).reshape(1, -1, 3)
    faces = torch.arange(vertices.shape[1], device=device).reshape(1, -1, 3)
    return Meshes(vertices, faces), is_back
