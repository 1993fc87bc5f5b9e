"""Render turntable views of meshes into an .npz file that interp_jax reads."""

from __future__ import annotations

import argparse
from pathlib import Path

from data_prep.renderer.command import Parser, number, run
from data_prep.renderer.errors import InputError
from data_prep.renderer.job import render_meshes
from data_prep.renderer.settings import Settings, draw_angles
from data_prep.renderer.sources import AXES, CHAIR_SYNSET, PAPER_MODEL_COUNT, find_meshes
from data_prep.renderer.store import parts_folder, save_data_set


def _parse_flags() -> argparse.Namespace:
    parser = Parser(prog="python -m data_prep.render", description=__doc__)
    add = parser.add_argument
    add("meshes", type=Path, help="a ShapeNetCore root, or a folder of OBJ, OFF, PLY or GLB")
    add("output", type=Path, help="the .npz file to write")
    add("--synset", help=f"ShapeNet category (default {CHAIR_SYNSET}, chairs)")
    add(
        "--count",
        type=number(int, 1),
        help=f"meshes to draw by seed (default {PAPER_MODEL_COUNT} of ShapeNet, all of a folder)",
    )
    add("--up", choices=AXES, default="y", help="the meshes' up axis (default y; ModelNet has z)")
    add("--front", choices=AXES, help="the axis that faces the camera at angle 0, as --front=-z")
    add("--size", type=number(int, 8, 1024), help="picture side in pixels (default %(default)s)")
    add("--views", type=number(int, 1, 3600), help="angles for each mesh (default %(default)s)")
    add("--max-angle", type=number(float, 1, 360), help="in degrees (default %(default)s)")
    add("--elevation", type=number(float, -60, 60), help="in degrees (default %(default)s)")
    add("--seed", type=number(int, 0), help="draws the angles and meshes (default %(default)s)")
    add("--device", choices=("cpu", "cuda"), help="(default %(default)s)")
    add("--workers", type=number(int, 1), help="processes (default one a core, or one on a GPU)")
    parser.set_defaults(**Settings()._asdict())
    return parser.parse_args()


def main() -> None:
    flags = _parse_flags()
    if flags.output.suffix != ".npz" or flags.output.is_dir():
        raise InputError(f"the output must be a file ending in .npz, not {flags.output}")
    settings = Settings(*(getattr(flags, name) for name in Settings._fields))
    meshes, origin = find_meshes(
        flags.meshes,
        synset=flags.synset,
        count=flags.count,
        seed=flags.seed,
        up=flags.up,
        front=flags.front,
    )
    images = render_meshes(meshes, settings, parts_folder(flags.output), flags.workers)
    source = f"{len(images)} rendered {'mesh' if len(images) == 1 else 'meshes'} from {origin}"
    save_data_set(flags.output, images, draw_angles(settings), source, stand_in=False)
    skipped = f"; {len(meshes) - len(images)} skipped" if len(images) < len(meshes) else ""
    print(f"Wrote {flags.output}: {source}, {settings.views} views each{skipped}")


if __name__ == "__main__":
    run(main)
