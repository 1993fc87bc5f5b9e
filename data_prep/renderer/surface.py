"""Read a mesh file into coloured triangles, whatever its format."""

from __future__ import annotations

import contextlib
import io
from pathlib import Path
from typing import NamedTuple

import numpy as np
import trimesh
from PIL import Image
from trimesh.visual.material import PBRMaterial

from data_prep.renderer.errors import InputError
from data_prep.renderer.wavefront import simplify_obj


class Part(NamedTuple):
    """The triangles that share one material. Arrays are per corner: (faces, 3, ...)."""

    corners: np.ndarray
    colours: np.ndarray  # RGB in [0, 1]; multiplies the texture
    uv: np.ndarray | None = None
    texture: Image.Image | None = None


class Surface(NamedTuple):
    """A mesh as read from disk."""

    parts: list[Part]
    assets: list[str]  # every material or texture file tried, relative to the mesh's folder
    unusable: list[str]  # those of them that were missing or damaged


class _RecordingResolver(trimesh.resolvers.FilePathResolver):
    """Finds a mesh's side files and remembers which, so that an edit to one can be noticed."""

    def __init__(self, mesh: Path) -> None:
        super().__init__(str(mesh))
        self.assets: list[str] = []
        self.unusable: list[str] = []

    def get(self, name: str) -> bytes:
        relative = Path(name.strip().replace("\\", "/"))
        # Exporters leave their own machine's folders in texture names, so try the bare name too.
        for candidate in (str(relative), relative.name):
            self.assets.append(candidate)
            path = Path(self.parent, candidate)
            with contextlib.suppress(OSError):
                content = path.read_bytes()
                # trimesh would drop a damaged texture without a word.
                if path.suffix.lower() in Image.registered_extensions():
                    Image.open(io.BytesIO(content)).load()
                return content
        self.unusable.append(relative.name)
        raise FileNotFoundError(name)


def read_surface(path: Path) -> Surface:
    """Reads an OBJ, OFF, PLY or GLB file. Lines, points and broken triangles are left out."""
    resolver = _RecordingResolver(path)
    file_type = path.suffix[1:].lower()
    try:
        content = path.read_bytes()
        scene = trimesh.load_scene(
            io.BytesIO(simplify_obj(content) if file_type == "obj" else content),
            file_type=file_type,
            resolver=resolver,
            process=False,
        )
        placed = [scene.graph[node] for node in scene.graph.nodes_geometry]
        read = [
            _read_part(scene.geometry[name], transform)
            for transform, name in placed
            if len(getattr(scene.geometry[name], "faces", ()))
        ]
    except Exception as error:  # trimesh raises whatever its parsers trip over
        raise InputError(f"cannot be read as {file_type.upper()} ({error})") from error
    parts = [part for part in read if len(part.corners)]
    if not parts:
        raise InputError("has no faces")
    return Surface(parts, sorted(set(resolver.assets)), sorted(set(resolver.unusable)))


def _read_part(mesh: trimesh.Trimesh, transform: np.ndarray) -> Part:
    faces = np.asarray(mesh.faces)
    vertices = trimesh.transform_points(mesh.vertices, transform)
    kept = _has_area(vertices[faces])
    faces = faces[kept]
    if np.linalg.det(transform) < 0:  # a mirrored instance would be inside out
        faces = faces[:, ::-1]
    corners, visual = vertices[faces], mesh.visual

    def coloured(rgba: np.ndarray) -> Part:
        return Part(corners, np.broadcast_to(rgba[..., :3] / 255, corners.shape))

    if visual.kind == "vertex":
        return coloured(visual.vertex_colors[faces])
    if visual.kind != "texture":
        return coloured(visual.face_colors[kept, None])

    material, white = visual.material, np.full(3, 255)
    if isinstance(material, PBRMaterial):
        image = material.baseColorTexture
        plain = tint = white if material.baseColorFactor is None else material.baseColorFactor
        if "color" in visual.vertex_attributes:  # in glTF these multiply the material's colour
            painted = trimesh.visual.to_rgba(visual.vertex_attributes["color"])[faces]
            plain = tint = painted[..., :3] / 255 * tint[:3]
    else:
        # As in PyTorch3D, an OBJ texture replaces Kd: exporters leave any value there.
        image, plain, tint = material.image, material.diffuse, white
    if image is None or visual.uv is None:
        return coloured(plain)
    return coloured(tint)._replace(uv=np.nan_to_num(visual.uv[faces]), texture=_over_white(image))


def _has_area(corners: np.ndarray) -> np.ndarray:
    with np.errstate(invalid="ignore"):
        areas = triangle_areas(corners)
    return np.isfinite(areas) & (areas > 0)


def triangle_areas(corners: np.ndarray) -> np.ndarray:
    """Areas of (faces, 3, 2 or 3) triangles."""
    edges = np.pad(corners[:, 1:] - corners[:, :1], [(0, 0), (0, 0), (0, 3 - corners.shape[-1])])
    return np.linalg.norm(np.cross(edges[:, 0], edges[:, 1]), axis=-1) / 2


def _over_white(image: Image.Image) -> Image.Image:
    white = Image.new("RGBA", image.size, "white")
    return Image.alpha_composite(white, image.convert("RGBA")).convert("RGB")
