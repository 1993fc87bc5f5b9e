"""Render turntable views of meshes into an .npz file that interp_jax reads."""

from __future__ import annotations

import argparse
from pathlib import Path
from typing import Callable

from data_prep.renderer import command
from data_prep.renderer.errors import InputError
from data_prep.renderer.job import render_meshes
from data_prep.renderer.settings import Settings, draw_angles
from data_prep.renderer.sources import AXES, CHAIR_SYNSET, PAPER_MODEL_COUNT, find_meshes
from data_prep.renderer.store import parts_folder, save_data_set


def _number(kind: type, low: float, high: float = float("inf")) -> Callable[[str], float]:
    def parse(text: str) -> float:
        if not low <= kind(text) <= high:
            bounds = f"at least {low}" if high == float("inf") else f"from {low} to {high}"
            raise argparse.ArgumentTypeError(f"must be {bounds}, not {text}")
        return kind(text)

    parse.__name__ = kind.__name__  # argparse names the type when the text is not a number
    return parse


def _parse_flags() -> argparse.Namespace:
    parser = command.Parser(prog="python -m data_prep.render", description=__doc__)
    add = parser.add_argument
    add("meshes", type=Path, help="a ShapeNetCore root, or OBJ, OFF, PLY or GLB files' folder")
    add("output", type=Path, help="the .npz file to write")
    add("--synset", help=f"ShapeNet category (default {CHAIR_SYNSET}, chairs)")
    add(
        "--count",
        type=_number(int, 1),
        help=f"meshes to draw by seed (default {PAPER_MODEL_COUNT} of ShapeNet, all of a folder)",
    )
    add("--up", choices=AXES, default="y", help="the meshes' up axis (default y; ModelNet has z)")
    add("--front", choices=AXES, help="the axis that faces the camera at angle 0, as --front=-z")
    add("--size", type=_number(int, 8, 1024), help="picture side in pixels (default %(default)s)")
    add("--views", type=_number(int, 1, 3600), help="angles for each mesh (default %(default)s)")
    add("--max-angle", type=_number(float, 1, 360), help="in degrees (default %(default)s)")
    add("--elevation", type=_number(float, -60, 60), help="in degrees (default %(default)s)")
    add("--seed", type=_number(int, 0), help="draws the angles and meshes (default %(default)s)")
    add("--device", choices=("cpu", "cuda"), help="(default %(default)s)")
    add("--workers", type=_number(int, 1), help="processes (default one a core, or one on a GPU)")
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
    command.run(main)
