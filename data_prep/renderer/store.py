"""The files that the renderer writes: one part for each mesh, then the data set."""

from __future__ import annotations

import hashlib
import os
import zipfile
import zlib
from pathlib import Path
from typing import NamedTuple

import numpy as np

from data_prep.renderer.settings import MeshFile, Settings

FORMAT_VERSION = 1


class Rendered(NamedTuple):
    images: np.ndarray
    unusable: list[str]  # materials and textures that the mesh names and had to do without


def parts_folder(output: Path) -> Path:
    return output.with_name(output.name + ".parts")


def save_part(
    folder: Path, mesh: MeshFile, assets: list[str], made_from: str, rendered: Rendered
) -> None:
    """`made_from` is the `fingerprint` of the mesh and its `assets` when they were read."""
    _save_atomically(
        _part_path(folder, mesh),
        images=rendered.images,
        unusable=np.array(rendered.unusable, dtype=str),
        assets=np.array(assets, dtype=str),
        fingerprint=np.array(made_from),
    )


def load_part(folder: Path, mesh: MeshFile, settings: Settings) -> Rendered | None:
    """The saved views, unless they are absent, damaged or made from anything else."""
    try:
        with np.load(_part_path(folder, mesh), allow_pickle=False) as part:
            if part["fingerprint"] != fingerprint(mesh, settings, part["assets"].tolist()):
                return None
            return Rendered(part["images"], part["unusable"].tolist())
    except (OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile, zlib.error):
        return None


def save_data_set(
    output: Path, images: dict[str, np.ndarray], angles: np.ndarray, source: str, stand_in: bool
) -> None:
    """Writes the arrays that `interp_jax` reads."""
    _save_atomically(
        output,
        x=np.concatenate(list(images.values())),
        t=np.tile(angles, len(images)),
        group=np.repeat(list(images), len(angles)),
        format_version=np.array(FORMAT_VERSION),
        source=np.array(source),
        stand_in=np.array(stand_in),
    )


def _part_path(folder: Path, mesh: MeshFile) -> Path:
    return folder / f"{hashlib.sha256(os.fsencode(mesh.name)).hexdigest()[:20]}.npz"


def fingerprint(mesh: MeshFile, settings: Settings, assets: list[str]) -> str:
    """Covers the settings, the mesh, its side files, and this package, which sets the light."""
    digest = hashlib.sha256(repr((settings, mesh.rotation.tolist(), mesh.path.suffix)).encode())
    code = sorted(Path(__file__).parent.glob("*.py"))
    for path in (*code, mesh.path, *(mesh.path.parent / asset for asset in assets)):
        try:
            digest.update(hashlib.sha256(path.read_bytes()).digest())
        except OSError:
            digest.update(b"absent")
    return digest.hexdigest()


def _save_atomically(path: Path, **arrays: np.ndarray) -> None:
    unfinished = path.with_name(f".{path.name}.{os.getpid()}.tmp")
    try:
        with unfinished.open("wb") as file:
            np.savez_compressed(file, **arrays)
            file.flush()
            os.fsync(file.fileno())
        unfinished.replace(path)
    finally:
        unfinished.unlink(missing_ok=True)
