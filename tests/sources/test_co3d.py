"""On small trees built in the publisher's layouts; the data set itself is terabytes."""

import shutil

import numpy as np
import pytest
from frames import annotate, co3d_tree, items
from PIL import Image

from interp_jax import InputError, load_config, load_data
from interp_jax.config import override
from interp_jax.data.readers.registry import read_data


def read(root, **settings):
    settings = {f"data.{key}": value for key, value in {"path": str(root), **settings}.items()}
    return read_data(override(load_config("co3d"), settings).data, seed=0)


@pytest.mark.parametrize("version", [1, 2])
def test_t_is_the_annotated_number_and_the_split_is_60_20_20(tmp_path, version):
    co3d_tree(tmp_path, version)
    data = read(tmp_path, image_size=16)
    assert items(data) == [(name, t, 40 + 4 * t) for name in ("10_1_1", "9_1_1") for t in range(20)]
    assert data.x.shape[1:] == (16, 16, 3)
    assert data.summary()["splits"] == {"train": 24, "validation": 8, "test": 8}
    assert data.source.startswith(f"CO3D v{version} chair")


def test_the_root_or_a_category_is_recognised_by_any_image_config(tmp_path):
    co3d_tree(tmp_path)
    assert (
        items(load_data(tmp_path)) == items(load_data(tmp_path / "chair")) == items(read(tmp_path))
    )


def test_the_config_holds_the_papers_numbers():
    config = load_config("co3d")
    assert (config.data.max_objects, config.data.max_views) == (434, 100)
    assert (config.eval.triplets, config.model.latent_dim) == (21_700, 4096)


def test_hidden_frames_and_unusable_sequences_are_left_out_and_counted(tmp_path):
    black = [("1", number) for number in range(10)] + [("3", 0), ("3", 1)]
    co3d_tree(tmp_path, sequences=("1", "2", "3", "10"), frames=21, black=black)
    shutil.rmtree(tmp_path / "chair/2")
    data = read(tmp_path, max_objects=1, max_views=3)
    assert items(data) == [("3", t, 40 + 4 * t) for t in (2, 11, 20)]
    counts = {entry["reason"]: entry["count"] for entry in data.left_out}
    assert [counts[why] for why in ("black", "not downloaded", "under 15 frames")] == [12, 1, 1]


def test_the_mask_crop_centres_the_object(tmp_path):
    records = co3d_tree(tmp_path, sequences=["1"])
    for number, record in enumerate(records):
        scene = np.zeros((300, 400), np.uint8)
        scene[100:200, 20 + 10 * number :][:, :100] = 255
        Image.fromarray(scene).save(tmp_path / record["image"]["path"])
        Image.fromarray(scene).save(tmp_path / record["mask"]["path"])
        record["image"]["size"] = scene.shape
    records[0]["mask"], records[1]["mask"]["mass"] = None, 0
    annotate(tmp_path, records)
    data = read(tmp_path, crop="mask", image_size=26)
    assert data.t.tolist() == list(range(2, 20))
    expected = np.pad(np.ones((20, 20), bool), 3)
    assert ((data.x[..., 0] > 128) == expected).all()


@pytest.mark.parametrize(
    ("damage", "settings", "message"),
    [
        (lambda root: None, {"category": "car"}, "set data.category to one of chair"),
        (lambda root: min(root.rglob("*.jpg")).unlink(), {}, "000001.jpg is annotated but missing"),
        (lambda root: min(root.rglob("*.png")).unlink(), {"crop": "mask"}, "png is annotated but"),
        (lambda root: min(root.rglob("*.jgz")).unlink(), {}, "configs/images.py reads frames"),
        (lambda root: min(root.rglob("*.jgz")).write_text("x"), {}, "cannot read .*jgz"),
        (lambda root: annotate(root, [{"image": {}}]), {}, "must list frames"),
        (lambda root: annotate(root, []), {}, "no usable sequence"),
    ],
)
def test_a_damaged_tree_is_named(tmp_path, damage, settings, message):
    co3d_tree(tmp_path, sequences=["1"])
    damage(tmp_path)
    with pytest.raises(InputError, match=message):
        read(tmp_path, **settings)
