"""Find the meshes under a path: a ShapeNetCore root, any folder, or one file."""

from __future__ import annotations

import re
from collections import Counter
from pathlib import Path
from typing import NamedTuple

import numpy as np

from data_prep.renderer.errors import InputError
from data_prep.renderer.settings import MeshFile

CHAIR_SYNSET = "03001627"
PAPER_MODEL_COUNT = 20
SUFFIXES = (".obj", ".off", ".ply", ".glb")
AXES = {
    f"{sign}{letter}": direction * np.eye(3)[index]
    for index, letter in enumerate("xyz")
    for sign, direction in (("", 1), ("-", -1))
}
_USUAL_FRONT = {"x": "z", "-x": "z", "y": "z", "-y": "z", "z": "-y", "-z": "y"}


class Layout(NamedTuple):
    name: str
    mesh: str  # the path inside a model's folder
    front: str


SHAPENET_LAYOUTS = (
    Layout("ShapeNetCore v2", "models/model_normalized.obj", front="-z"),
    Layout("ShapeNetCore v1", "model.obj", front="x"),
)


def find_meshes(
    root: Path,
    *,
    synset: str | None = None,
    count: int | None = None,
    seed: int = 0,
    up: str = "y",
    front: str | None = None,
) -> tuple[list[MeshFile], str]:
    """The meshes to render, sorted by name, and a few words on where they are from.

    `count` of them are drawn by `seed`; by default 20 from ShapeNet and all from a folder.
    """
    if not root.exists():
        raise InputError(f"{root} does not exist")
    root = root.absolute()
    shapenet = _find_shapenet(root, synset)
    if shapenet:
        layout, folder, paths = shapenet
        origin = f"{layout.name}, synset {folder.name}"
        count, front = count or PAPER_MODEL_COUNT, front or layout.front
    else:
        paths, origin = _find_files(root), root.resolve().name
    rotation = upright_rotation(up, front or _USUAL_FRONT[up])
    names = sorted(paths)
    # A prefix of one permutation, so that a larger count keeps the meshes already rendered.
    chosen = sorted(np.random.default_rng(seed).permutation(len(names))[:count])
    return [MeshFile(names[i], paths[names[i]], rotation) for i in chosen], origin


def upright_rotation(up: str, front: str) -> np.ndarray:
    """The rotation that takes the axis `up` to +y and the axis `front` to +z."""
    if AXES[up] @ AXES[front] != 0:
        raise InputError(f"up ({up}) and front ({front}) must be different axes")
    return np.stack([np.cross(AXES[up], AXES[front]), AXES[up], AXES[front]])


def _find_shapenet(root: Path, synset: str | None) -> tuple[Layout, Path, dict[str, Path]] | None:
    """The layout, the synset's folder and its models, if `root` is ShapeNet or one synset of it."""
    wanted = synset or CHAIR_SYNSET
    is_the_synset = _is_synset(root) and synset in (None, root.name)
    folder = root if is_the_synset else root / wanted
    for layout in SHAPENET_LAYOUTS:
        paths = {p.relative_to(folder).parts[0]: p for p in folder.glob(f"*/{layout.mesh}")}
        if paths:
            return layout, folder, paths
    # Taken as a plain folder, a root without the synset would be rendered whole.
    others = [
        other.name
        for other in sorted(filter(_is_synset, root.glob("*")))
        if any(any(other.glob(f"*/{layout.mesh}")) for layout in SHAPENET_LAYOUTS)
    ]
    if others or synset:
        hint = f"; choose with --synset from {', '.join(others)}" if others else ""
        raise InputError(f"{root} has no ShapeNetCore models of synset {wanted}{hint}")
    return None


def _is_synset(folder: Path) -> bool:
    return re.fullmatch(r"0\d{7}", folder.name) is not None


def _find_files(root: Path) -> dict[str, Path]:
    """Meshes at any depth, named by their relative path; the ending is kept only if needed."""
    folder, candidates = (root, root.rglob("*")) if root.is_dir() else (root.parent, [root])
    relative = [path.relative_to(folder) for path in candidates if path.is_file()]
    meshes = [
        path
        for path in relative
        if path.suffix.lower() in SUFFIXES and not any(part.startswith(".") for part in path.parts)
    ]
    if not meshes:
        raise InputError(f"found no mesh ({', '.join(SUFFIXES)}) at {root}")
    uses = Counter(path.with_suffix("") for path in meshes)
    return {
        (path if uses[path.with_suffix("")] > 1 else path.with_suffix("")).as_posix(): folder / path
        for path in meshes
    }
