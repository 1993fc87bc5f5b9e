import io
import runpy
import socket
import struct
import sys
from pathlib import Path

import numpy as np
import pytest
from frames import co3d_tree, items
from PIL import Image

from interp_jax import InputError, load_data

tfds = pytest.importorskip("tensorflow_datasets")
BUILDERS = runpy.run_path(str(Path(__file__).parents[2] / "data_prep" / "tfds_builders.py"))


@pytest.fixture(autouse=True)
def offline(monkeypatch):
    """Nothing may open a socket or load TensorFlow."""
    monkeypatch.setattr(socket.socket, "connect", lambda *_: pytest.fail("used the network"))
    yield
    assert "tensorflow" not in sys.modules


def pack(name, source, output):
    BUILDERS["main"]([name, f"--output={output}", f"--config.data.path={source}"])


def prepared(folder, features, splits, file_format="array_record"):
    """Someone else's data set. TFDS needs TensorFlow to write TFRecord, so that is done here."""
    features = tfds.features.FeaturesDict(features)
    for split, examples in splits.items():
        records = [features.serialize_example(example) for example in examples]
        shard = folder / f"theirs-{split}.{file_format}-00000-of-00001"
        if file_format == "tfrecord":
            shard.write_bytes(
                b"".join(struct.pack("<QI", len(r), 0) + r + b"crc." for r in records)
            )
        else:
            adapter = tfds.core.file_adapters.ADAPTER_FOR_FORMAT[tfds.core.FileFormat(file_format)]
            adapter.write_examples(shard, enumerate(records))
    infos = [tfds.core.SplitInfo(name, [len(rows)], num_bytes=1) for name, rows in splits.items()]
    tfds.folder_dataset.write_metadata(
        data_dir=folder, features=features, split_infos=infos, version="1.0.0", check_data=False
    )
    return folder


def grey(level, encoded=True):
    pixels, png = np.full((6, 8, 1), level, np.uint8), io.BytesIO()
    Image.fromarray(pixels[..., 0]).save(png, "png")
    return io.BytesIO(png.getvalue()) if encoded else pixels


def test_packed_chairs_come_back_unchanged(tmp_path, spots):
    arrays = spots()
    np.savez(tmp_path / "a.npz", **arrays, stand_in=True, period=2.0, source="spots")
    pack("rendered_chairs", tmp_path / "a.npz", tmp_path / "out")
    data = load_data(tmp_path / "out")
    assert np.array_equal(data.x, arrays["x"])
    assert np.array_equal(data.t, arrays["t"])
    assert np.array_equal(data.group, arrays["group"].astype(str))
    assert (data.stand_in, data.period, data.source) == (True, 2, "spots")
    with pytest.raises(SystemExit, match="exists; remove it"):
        pack("rendered_chairs", tmp_path / "a.npz", tmp_path / "out")


def test_packed_co3d_is_an_ordinary_tfds_data_set(tmp_path):
    co3d_tree(tmp_path / "co3d", sequences=["007"])
    pack("co3d", tmp_path / "co3d", tmp_path / "out")
    example = tfds.builder_from_directory(tmp_path / "out/co3d/1.0.0").as_data_source("train")[5]
    assert (example["t"], example["group"], example["image"].mean()) == (5, b"007", 60)


@pytest.mark.parametrize("file_format", ["array_record", "tfrecord", "parquet"])
@pytest.mark.parametrize("encoded", [True, False])
def test_any_data_set_is_read_by_the_names_of_its_features(tmp_path, file_format, encoded):
    picture = tfds.features.Tensor(shape=(6, 8, 1), dtype=np.uint8, encoding="zlib")
    if encoded:
        picture = tfds.features.Image(shape=(None, None, 1))
    features = {"photo": picture, "pose": {"yaw": np.float32}, "id": np.int64}
    rows = [{"photo": grey(t, encoded), "pose": {"yaw": t / 2}, "id": t % 2} for t in range(4)]
    prepared(tmp_path, features, {"train": rows[:3], "test": rows[3:]}, file_format)
    data = load_data(tmp_path, columns="photo,pose/yaw,id")
    assert items(data) == [("0", 0, 0), ("0", 1, 2), ("1", 0.5, 1), ("1", 1.5, 3)]
    assert data.t[data.split == "test"].tolist() == [1.5]
    with pytest.raises(InputError, match=r"set data\.columns to .* from id, photo, pose/yaw"):
        load_data(tmp_path, columns="photo")


def test_an_example_may_be_a_whole_sequence(tmp_path):
    features = {"image": tfds.features.Sequence(tfds.features.Image(shape=(6, 8, 1)))}
    prepared(tmp_path, features, {"train": [{"image": [grey(n), grey(n + 1)]} for n in (0, 10)]})
    expected = [("train/0", 0, 0), ("train/0", 1, 1), ("train/1", 0, 10), ("train/1", 1, 11)]
    assert items(load_data(tmp_path)) == expected


@pytest.mark.parametrize("file_format", ["array_record", "tfrecord"])
def test_a_shard_cut_short_is_named(tmp_path, file_format):
    features = {"image": tfds.features.Image(shape=(6, 8, 1)), "t": np.int64}
    prepared(tmp_path, features, {"train": [{"image": grey(1), "t": 1}]}, file_format)
    (shard,) = tmp_path.glob("theirs-*")
    shard.write_bytes(shard.read_bytes()[:40])
    with pytest.raises(InputError, match="cannot read the train split"):
        load_data(tmp_path)
