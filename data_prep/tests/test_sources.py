import itertools

import numpy as np
import pytest

from data_prep.renderer.errors import InputError
from data_prep.renderer.sources import AXES, find_meshes, upright_rotation

LAYOUTS = {"v1": "model.obj", "v2": "models/model_normalized.obj"}


def touch(root, *names):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).touch()


def names(root, **options):
    return [mesh.name for mesh in find_meshes(root, **options)[0]]


@pytest.mark.parametrize("version", LAYOUTS)
def test_shapenet_gives_twenty_chairs_by_seed(tmp_path, version):
    touch(tmp_path, *(f"03001627/chair{i}/{LAYOUTS[version]}" for i in range(40)))
    touch(tmp_path, f"04379243/table/{LAYOUTS[version]}")
    chosen = names(tmp_path)
    assert len(set(chosen)) == 20
    assert all(name.startswith("chair") for name in chosen)
    assert chosen == names(tmp_path / "03001627") != names(tmp_path, seed=1)
    assert set(chosen) < set(names(tmp_path, count=25))
    assert names(tmp_path, synset="04379243") == names(tmp_path / "04379243") == ["table"]
    assert version in find_meshes(tmp_path)[1]


def test_shapenet_without_chairs_lists_its_synsets(tmp_path):
    touch(tmp_path, "04379243/table/model.obj")
    with pytest.raises(InputError, match=r"03001627.*--synset from 04379243"):
        find_meshes(tmp_path)


def test_a_folder_gives_every_mesh_under_its_own_name(tmp_path):
    touch(tmp_path, "a.obj", "a.ply", "b/a.GLB", "é.v2.off", "a.mtl", "._a.obj", ".old/c.obj")
    assert names(tmp_path) == ["a.obj", "a.ply", "b/a", "é.v2"]
    assert names(tmp_path / "a.ply") == ["a"]


@pytest.mark.parametrize(("up", "front"), list(itertools.product(AXES, AXES)))
def test_axes_turn_the_mesh_and_never_mirror_it(up, front):
    if up[-1] == front[-1]:
        with pytest.raises(InputError, match="different axes"):
            upright_rotation(up, front)
        return
    rotation = upright_rotation(up, front)
    np.testing.assert_array_equal(rotation @ AXES[up], [0, 1, 0])
    np.testing.assert_array_equal(rotation @ AXES[front], [0, 0, 1])
    assert np.linalg.det(rotation) == pytest.approx(1)
