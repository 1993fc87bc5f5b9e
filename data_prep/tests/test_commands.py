"""The commands, run as a user runs them."""

import csv
import subprocess
import sys

import numpy as np
import pytest
import torch
from shapes import ROOT, WEDGE_VERTICES, draw, write_obj

from benchmarks import renderers
from data_prep.renderer.settings import Settings
from data_prep.renderer.sources import find_meshes

BUNDLED = ROOT / "interp_jax/data/bundled"


def run(module, *arguments):
    command = [sys.executable, "-m", module, *map(str, arguments)]
    return subprocess.run(command, cwd=ROOT, capture_output=True, text=True, timeout=120)


def test_renders_a_folder_skips_a_bad_mesh_and_resumes(tmp_path):
    meshes, output = tmp_path / "meshes", tmp_path / "new/out.npz"
    shapes = {"flat": WEDGE_VERTICES * [1, 0.3, 1], "tall": WEDGE_VERTICES}
    for name, vertices in shapes.items():
        write_obj(meshes / f"{name}.obj", vertices[:, [0, 2, 1]] * [1, -1, 1])  # z up
    (meshes / "bad.ply").write_text("not a mesh")
    arguments = ("data_prep.render", meshes, output, "--size=24", "--views=5", "--up=z")

    first = run(*arguments)

    assert first.returncode == 0, first.stderr
    assert f"Skipped {meshes / 'bad.ply'}: cannot be read as PLY" in first.stderr
    assert "1 skipped" in first.stdout
    data = dict(np.load(output, allow_pickle=False))
    assert data["group"].tolist() == ["flat"] * 5 + ["tall"] * 5
    assert (data["x"].dtype, data["t"].dtype) == (np.uint8, np.float64)
    assert (data["format_version"].item(), data["stand_in"].item()) == (1, False)
    assert data["source"].item() == "2 rendered meshes from meshes"
    angles = data["t"][:5]
    assert data["t"][5:].tolist() == angles.tolist() == sorted(set(angles))
    assert 0 <= angles[0] < angles[-1] <= 180
    for name, vertices in shapes.items():
        expected = draw(write_obj(tmp_path / "y_up.obj", vertices), angles, 20, 24)
        np.testing.assert_array_equal(data["x"][data["group"] == name], expected)

    output.unlink()
    write_obj(meshes / "flat.obj", WEDGE_VERTICES[:, [0, 2, 1]] * [1, -1, 1])
    second = run(*arguments, "--workers=1")

    assert "Reusing 1 of 3" in second.stderr
    np.testing.assert_array_equal(np.load(output)["x"], np.concatenate([data["x"][5:]] * 2))


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("{}/gone {}/out.npz", "gone does not exist"),
        ("{}/empty {}/out.npz", "found no mesh"),
        ("{} {}/out.png", "ending in .npz"),
        ("{} {}/a.obj/out.npz", "a.obj"),
        ("{} {}/out.npz --size=0", "--size: must be from 8 to 1024"),
        ("{} {}/out.npz --views=many", "--views: invalid int"),
        ("{} {}/out.npz --elevation=nan", "--elevation: must be"),
        ("{} {}/out.npz --up=w", "--up: invalid choice"),
        ("{} {}/out.npz --front=-y", "different axes"),
        ("{} {}/out.npz --synset=04379243", "no ShapeNetCore models"),
        pytest.param(
            "{} {}/out.npz --device=cuda",
            "no CUDA device",
            marks=pytest.mark.skipif(torch.cuda.is_available(), reason="there is a GPU"),
        ),
    ],
)
def test_bad_input_gets_one_line(tmp_path, arguments, cause):
    (tmp_path / "empty").mkdir()
    write_obj(tmp_path / "a.obj")
    result = run("data_prep.render", *(word.format(tmp_path) for word in arguments.split()))
    assert result.returncode == 1
    (line,) = result.stderr.splitlines()
    assert cause in line


def test_remaking_the_chairs_without_the_libraries_says_what_to_install(tmp_path):
    result = run(
        "data_prep.bundled_chairs", "--libraries", tmp_path, "--output", tmp_path / "o.npz"
    )
    (line,) = result.stderr.splitlines()
    assert "install sweethome3d-furniture" in line


def test_the_benchmarks_two_renderers_agree(tmp_path):
    meshes, _ = find_meshes(write_obj(tmp_path / "a.obj"))
    ours, plain = (renderers.draw(meshes, Settings(size=16), k).work() for k in (False, True))
    assert ours.shape == (1, 16, 16, 3)
    assert ours.min() < 255
    assert (ours == plain).all()


def test_bundled_chairs_follow_the_recipe_and_are_credited():
    assert (BUNDLED / "chairs.npz").stat().st_size < 10_000_000
    data = dict(np.load(BUNDLED / "chairs.npz", allow_pickle=False))
    assert data["x"].shape == (1200, 128, 128, 3)
    assert data["stand_in"]
    assert (data["t"].reshape(20, 60) == data["t"][:60]).all()
    assert data["x"][:, [0, -1]].min() == data["x"][:, :, [0, -1]].min() == 255

    with (ROOT / "data_prep/bundled_chairs.csv").open() as file:
        selection = list(csv.DictReader(file))
    assert data["group"][::60].tolist() == [row["name"] for row in selection]
    credit_lines = (BUNDLED / "CREDITS.md").read_text().splitlines()
    for row in selection:
        (line,) = [line for line in credit_lines if f"`{row['name']}`" in line]
        assert row["mesh"] in line
        assert all(word in line for word in row["creator"].split())
