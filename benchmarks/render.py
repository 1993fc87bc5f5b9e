"""Time the renderer against a plain PyTorch3D loop, after checking that their pixels agree.

Run in data_prep/environment.yml, from the root of the checkout:

    python -m benchmarks.render            # the bundled chairs; needs sweethome3d-furniture
    python -m benchmarks.render --meshes DIR

Both sides draw the same posed meshes with the same shader, on one thread, timed in CPU seconds.
"""

from __future__ import annotations

import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
from pytorch3d.renderer import (
    BlendParams,
    MeshRasterizer,
    RasterizationSettings,
    hard_rgb_blend,
)

from data_prep.bundled_chairs import DEBIAN_LIBRARIES, extract_chairs
from data_prep.renderer import command
from data_prep.renderer.settings import MeshFile, Settings, draw_angles
from data_prep.renderer.sources import find_meshes
from data_prep.renderer.stage import Model, build_model, pose
from data_prep.renderer.surface import read_surface
from data_prep.renderer.views import SUPERSAMPLING, make_camera, render_views, shade, to_pixels

# Moving a face into its tile's coordinates can round it, which may flip a sample on its very edge.
MAX_DIFFERING_FRACTION = 1e-3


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


def _timed(render: Callable[..., np.ndarray], *arguments: object) -> tuple[np.ndarray, float]:
    start = time.process_time()
    return render(*arguments), time.process_time() - start


def compare(meshes: list[MeshFile], views: int, settings: Settings) -> None:
    # The plain loop takes seconds a view, so the recipe's angles are shared out among the meshes.
    angles = draw_angles(settings)
    picks = np.linspace(0, len(angles) - 1, len(meshes) * views).round().astype(int)
    ours_total = plain_total = 0.0
    differences = []
    print(f"{'mesh':<34}{'faces':>7}{'ours ms':>9}{'plain ms':>10}{'ratio':>7}{'differing':>11}")
    for index, mesh in enumerate(meshes):
        azimuths = angles[picks[index * views : (index + 1) * views]]
        parts = read_surface(mesh.path).parts
        model = build_model(parts, mesh.rotation, settings.elevation, settings.size * SUPERSAMPLING)
        arguments = (model, azimuths, settings.elevation, settings.size)
        ours, ours_seconds = _timed(render_views, *arguments)
        plain, plain_seconds = _timed(plain_loop, *arguments)
        differences.append(np.abs(ours.astype(int) - plain).max(axis=-1))
        ours_total, plain_total = ours_total + ours_seconds, plain_total + plain_seconds
        print(
            f"{mesh.name:<34}{len(model.corners):>7}{ours_seconds / views * 1e3:>9.0f}"
            f"{plain_seconds / views * 1e3:>10.0f}{plain_seconds / ours_seconds:>7.1f}"
            f"{np.count_nonzero(differences[-1]):>11}",
            flush=True,
        )

    difference = np.concatenate(differences)
    differing = np.count_nonzero(difference)
    print(f"{differing} of {difference.size} pixels differ, by at most {difference.max()} of 255")
    if differing > MAX_DIFFERING_FRACTION * difference.size:
        sys.exit("error: the two renderers disagree, so their times cannot be compared")
    print(
        f"A view takes {ours_total / len(difference) * 1e3:.0f} ms against "
        f"{plain_total / len(difference) * 1e3:.0f} ms: {plain_total / ours_total:.1f} times faster"
    )


def main() -> None:
    parser = command.Parser(prog="python -m benchmarks.render", description=__doc__.split("\n")[0])
    parser.add_argument("--meshes", type=Path, help="use these instead of the bundled chairs")
    parser.add_argument("--libraries", type=Path, default=DEBIAN_LIBRARIES, help=".sh3f folder")
    parser.add_argument("--views", type=command.number(int, 1), default=1, help="for each mesh")
    parser.add_argument("--size", type=command.number(int, 8, 1024), default=Settings().size)
    flags = parser.parse_args()
    torch.set_num_threads(1)
    with tempfile.TemporaryDirectory() as scratch:
        if flags.meshes:
            meshes, _ = find_meshes(flags.meshes)
        else:
            meshes = extract_chairs(flags.libraries, Path(scratch))
        compare(meshes, flags.views, Settings(size=flags.size))


if __name__ == "__main__":
    command.run(main)
