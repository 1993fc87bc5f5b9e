"""The .npz and named-image readers."""

import numpy as np
import pytest
from PIL import Image

from interp_jax import InputError, load_config
from interp_jax.config import override
from interp_jax.data.readers.arrays import BUNDLED_CHAIRS
from interp_jax.data.readers.registry import read_data


def read(path, config="images", **settings):
    settings = {f"data.{key}": value for key, value in {"path": str(path), **settings}.items()}
    return read_data(override(load_config(config), settings).data, seed=0)


def named_folder(folder, angles):
    for angle in angles:
        Image.new("RGB", (8, 6), (int(angle) % 256, 0, 9)).save(folder / f"obj3__{angle}.png")
    return folder


def test_the_bundled_chairs_follow_the_recipe_and_say_that_they_stand_in():
    data = read("", "shapenet")
    assert data.x.shape == (1200, 128, 128, 3)
    angles = data.t.reshape(20, 60)
    assert (angles == angles[0]).all()
    assert 0 <= angles.min() < angles.max() <= 180
    assert "STAND-IN" in repr(data)
    assert BUNDLED_CHAIRS.stat().st_size < 10e6


def test_an_npz_is_read_unchanged(tmp_path, spots):
    arrays = spots()
    np.savez(tmp_path / "a.npz", **arrays)
    data = read(tmp_path / "a.npz", "shapenet")
    assert (data.x == arrays["x"]).all()
    assert (data.t == arrays["t"]).all()
    assert not data.stand_in


def test_shrinking_keeps_the_aspect_ratio_and_the_brightness(tmp_path):
    np.savez(tmp_path / "a.npz", x=np.full((3, 20, 40), 0.4), t=[0, 1, 2])
    data = read(tmp_path / "a.npz", image_size=10)
    assert data.x.shape == (3, 5, 10, 1)
    assert (data.x == 102).all()


def test_names_give_the_object_and_t(tmp_path):
    (tmp_path / "notes.txt").write_text("not an image")
    (tmp_path / "._obj3__5.png").write_text("a Mac's resource fork")
    data = read(named_folder(tmp_path, [5, 10, 100, 12.5]))
    assert sorted(data.t) == [5, 10, 12.5, 100]
    assert (data.x[:, 0, 0, 0] == data.t.astype(int)).all()
    assert set(data.group) == {"obj3"}


@pytest.mark.parametrize(
    ("angles", "period"),
    [
        (range(0, 360, 5), 360),
        (range(0, 361, 30), 360),
        (range(-180, 180, 20), 360),
        (range(0, 181, 10), None),
        (range(0, 300, 5), None),
        (range(0, 800, 20), None),
        ([7], None),
    ],
)
def test_a_full_turn_is_circular(tmp_path, angles, period):
    assert read(named_folder(tmp_path, angles)).period == period


@pytest.mark.parametrize("days", [(0, 1, 2, 3, 5, 7, 14, 28, 60, 90, 180, 270), range(0, 360, 7)])
def test_days_are_not_degrees(tmp_path, days):
    assert read(named_folder(tmp_path, days)).period is None


def test_a_full_turn_that_does_not_come_back_is_a_question(tmp_path):
    for day in range(0, 360, 30):
        Image.new("L", (8, 6), day // 2).save(tmp_path / f"plant__{day}.png")
    with pytest.raises(InputError, match=r"set data\.period"):
        read(tmp_path)
    assert read(tmp_path, period=0).period is None


def test_the_period_setting_wins(tmp_path):
    named_folder(tmp_path, range(0, 360, 30))
    assert read(tmp_path, period=0).period is None
    assert read(tmp_path, period=720).period == 720


@pytest.mark.parametrize(
    ("name", "keep", "message"),
    [
        ("obj3__9.png", 0, "cannot read the image .*obj3__9.png"),
        ("obj3__9.png", 50, "cannot read the image .*obj3__9.png"),
        ("holiday.png", None, "holiday.png is not named"),
    ],
)
def test_a_bad_file_is_named(tmp_path, name, keep, message):
    good = named_folder(tmp_path, [0]) / "obj3__0.png"
    (tmp_path / name).write_bytes(good.read_bytes()[:keep])
    with pytest.raises(InputError, match=message):
        read(tmp_path)


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"images": [1]}, "needs arrays named x and t, but holds images"),
        ({"x": np.zeros((1, 2, 2)), "t": [0], "subject_ids": [1]}, "may name the objects"),
        ({"x": np.array([{}]), "t": [0]}, "allow_pickle=False"),
        ({"x": np.zeros((1, 2, 2)), "t": [0], "format_version": 99}, "newer"),
    ],
)
def test_a_bad_npz_is_refused(tmp_path, arrays, message):
    np.savez(tmp_path / "a.npz", **arrays)
    with pytest.raises(InputError, match=message):
        read(tmp_path / "a.npz")


def test_coil_is_a_full_turn_of_20_objects(real_data):
    summary = read(real_data("coil-100"), image_size=16).summary()
    assert (summary["items"], summary["groups"], summary["period"]) == (1440, 20, 360)
