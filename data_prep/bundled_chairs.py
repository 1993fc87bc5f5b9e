"""Remake the chairs that ship in interp_jax, from Debian's sweethome3d-furniture package."""

from __future__ import annotations

import csv
import tempfile
import zipfile
from pathlib import Path, PurePosixPath

import numpy as np

from data_prep.renderer import command
from data_prep.renderer.errors import InputError
from data_prep.renderer.job import render_meshes
from data_prep.renderer.settings import MeshFile, Settings, draw_angles
from data_prep.renderer.store import save_data_set

SELECTION = Path(__file__).with_suffix(".csv")
BUNDLED = Path(__file__).parent.parent / "interp_jax/data/bundled/chairs.npz"
DEBIAN_LIBRARIES = Path("/usr/share/sweethome3d/furniture")


def extract_chairs(libraries: Path, folder: Path) -> list[MeshFile]:
    """Unpacks the selected chairs, with their materials and textures, from the .sh3f archives."""
    with SELECTION.open(newline="", encoding="utf-8") as file:
        return [_extract_chair(row, libraries, folder) for row in csv.DictReader(file)]


def _extract_chair(row: dict[str, str], libraries: Path, folder: Path) -> MeshFile:
    library = libraries / row["library"]
    if not zipfile.is_zipfile(library):
        raise InputError(f"{library} is missing or damaged: install sweethome3d-furniture")
    with zipfile.ZipFile(library) as archive:
        if row["mesh"] not in archive.namelist():
            raise InputError(f"{library} lacks {row['mesh']}: use sweethome3d-furniture 1.8")
        prefix = f"{PurePosixPath(row['mesh']).parent}/"
        archive.extractall(folder, [name for name in archive.namelist() if name.startswith(prefix)])
    rotation = np.array(row["rotation"].split(), dtype=float) if row["rotation"] else np.eye(3)
    return MeshFile(row["name"], folder / row["mesh"], rotation.reshape(3, 3))


def main() -> None:
    parser = command.Parser(prog="python -m data_prep.bundled_chairs", description=__doc__)
    parser.add_argument(
        "--libraries", type=Path, default=DEBIAN_LIBRARIES, help="the folder of .sh3f files"
    )
    parser.add_argument("--output", type=Path, default=BUNDLED, help="the .npz file to write")
    flags = parser.parse_args()
    flags.output.parent.mkdir(parents=True, exist_ok=True)
    settings = Settings()
    # The parts stay out of the package's folder, or they would ship with it.
    with tempfile.TemporaryDirectory() as scratch:
        chairs = extract_chairs(flags.libraries, Path(scratch))
        images = render_meshes(chairs, settings, Path(scratch, "parts"))
    if len(images) < len(chairs):
        raise InputError(f"not every chair was rendered, so {flags.output} is unchanged")
    source = f"{len(images)} Sweet Home 3D chairs, stand-ins for ShapeNet"
    save_data_set(flags.output, images, draw_angles(settings), source, stand_in=True)
    print(f"Wrote {flags.output}: {source}")


if __name__ == "__main__":
    command.run(main)
