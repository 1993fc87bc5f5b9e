"""Meshes whose pictures are known in advance, and a short way to draw them."""

from pathlib import Path

import numpy as np
import pytest

from data_prep.renderer.stage import build_model
from data_prep.renderer.surface import read_surface
from data_prep.renderer.views import SUPERSAMPLING, render_views

ROOT = Path(__file__).resolve().parents[2]
UPRIGHT = np.eye(3)

SQUARE = "v -1 -1 0\nv 1 -1 0\nv 1 1 0\nv -1 1 0\n"  # faces +z when wound 1 2 3 4
MATERIALS = "newmtl red\nKd 1 0 0\nnewmtl green\nKd 0 1 0\nnewmtl blue\nKd 0 0 1\n"

# No two views of it are alike.
WEDGE_VERTICES = np.array([[0, 0, 0], [2, 0, 0], [0, 3, 0], [0.5, 0, 1]])
WEDGE_FACES = np.array([[0, 2, 1], [0, 1, 3], [1, 2, 3], [2, 0, 3]])


def write_obj(path, vertices=WEDGE_VERTICES, faces=WEDGE_FACES):
    path.parent.mkdir(parents=True, exist_ok=True)
    lines = [f"v {x} {y} {z}" for x, y, z in vertices]
    lines += [f"f {a} {b} {c}" for a, b, c in faces + 1]
    path.write_text("\n".join(lines))
    return path


def write_painted(folder, body, materials=MATERIALS):
    (folder / "mesh.mtl").write_text(materials)
    (folder / "mesh.obj").write_text("mtllib mesh.mtl\n" + body)
    return folder / "mesh.obj"


def draw(path, angles=(0,), elevation=0, size=32, rotation=UPRIGHT, **options):
    model = build_model(read_surface(path).parts, rotation, elevation, size * SUPERSAMPLING)
    return render_views(model, angles, elevation, size, **options)


def channels_lit(pixels):
    """The set of colours among the pixels, each as the letters of its non-zero channels."""
    lit = np.unique(np.reshape(pixels, (-1, 3)) > 0, axis=0)
    return {"".join(np.array(list("rgb"))[row]) for row in lit}


def real_data(name):
    path = ROOT.parent / "shared/data" / name
    if not path.exists():
        pytest.skip(f"../shared/data/{name} is absent")
    return path
