"""Parts are reused only for the same work, and a crash costs one item."""

import os
from concurrent.futures.process import BrokenProcessPool

import numpy as np
import pytest
from PIL import Image
from shapes import SQUARE, write_painted

from data_prep.renderer.job import _render_part
from data_prep.renderer.settings import MeshFile, Settings
from data_prep.renderer.store import load_part, save_data_set
from data_prep.renderer.workers import run_each

SETTINGS = Settings(size=16, views=2)


@pytest.fixture
def mesh(tmp_path):
    """A textured mesh whose part is already in `tmp_path`."""
    Image.new("RGB", (2, 2), "red").save(tmp_path / "cloth.png")
    materials = "newmtl a\nmap_Kd cloth.png\nnewmtl b\nmap_Kd late.png\n"
    path = write_painted(tmp_path, SQUARE + "vt 0 0\nusemtl a\nf 1/1 2/1 3/1", materials)
    mesh = MeshFile("mesh", path, np.eye(3))
    rendered = _render_part(mesh, SETTINGS, tmp_path)
    np.testing.assert_array_equal(load_part(tmp_path, mesh, SETTINGS).images, rendered.images)
    return mesh


@pytest.mark.parametrize("field", Settings._fields)
def test_a_changed_setting_is_not_reused(tmp_path, mesh, field):
    value = "cuda" if field == "device" else getattr(SETTINGS, field) + 1
    assert load_part(tmp_path, mesh, SETTINGS._replace(**{field: value})) is None


def test_a_changed_axis_is_not_reused(tmp_path, mesh):
    assert load_part(tmp_path, mesh._replace(rotation=np.diag([-1.0, 1, -1])), SETTINGS) is None


@pytest.mark.parametrize("name", ["mesh.obj", "mesh.mtl", "cloth.png", "late.png"])
def test_a_changed_file_is_not_reused(tmp_path, mesh, name):
    with (tmp_path / name).open("ab") as file:
        file.write(b"\n")
    assert load_part(tmp_path, mesh, SETTINGS) is None


@pytest.mark.parametrize("kept", [0, 200])
def test_a_damaged_part_is_not_reused(tmp_path, mesh, kept):
    (part,) = tmp_path.glob("*.npz")
    part.write_bytes(part.read_bytes()[:kept])
    assert load_part(tmp_path, mesh, SETTINGS) is None


def test_a_failed_write_keeps_the_old_file(tmp_path, monkeypatch):
    def disk_full(_):
        raise OSError("No space left on device")

    output = tmp_path / "out.npz"
    output.write_bytes(b"old")
    monkeypatch.setattr(os, "fsync", disk_full)
    with pytest.raises(OSError, match="No space"):
        save_data_set(output, {"a": np.zeros((1, 8, 8, 3), np.uint8)}, np.zeros(1), "", False)
    assert list(tmp_path.iterdir()) == [output]
    assert output.read_bytes() == b"old"


@pytest.mark.parametrize("workers", [1, 2])
def test_a_dead_worker_costs_only_its_own_item(workers):
    # A builtin as the task spares each new process the imports of this module.
    crash = "__import__('os')._exit(1)"
    futures = dict(run_each(eval, ["1", crash, "2", "3", "4", "5"], workers))
    assert isinstance(futures.pop(crash).exception(), BrokenProcessPool)
    assert {item: future.result() for item, future in futures.items()} == {
        str(number): number for number in range(1, 6)
    }
