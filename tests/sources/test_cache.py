import errno
import os

import numpy as np
import pytest
from frames import annotate, co3d_tree, items, save
from PIL import Image

from interp_jax import load_data
from interp_jax.data import cache
from interp_jax.data.readers import images

pytestmark = pytest.mark.usefixtures("data_cache")


@pytest.fixture
def folder(tmp_path):
    for number in range(3):
        save(tmp_path / "a" / f"{number}.bmp", number)
    return tmp_path


def test_a_second_read_decodes_nothing_and_maps_the_same_data(folder, monkeypatch):
    first = load_data(folder)
    monkeypatch.setattr(Image, "open", None)
    second = load_data(folder)
    assert isinstance(second.x.base, np.memmap)
    cache.release(second.x)
    assert items(second) == [("a", t, t) for t in range(3)]
    assert (second.fingerprint, second.summary()) == (first.fingerprint, first.summary())


def disguised_edit(folder):
    before = (folder / "a/1.bmp").stat()
    os.utime(save(folder / "a/1.bmp", 99), ns=(before.st_atime_ns, before.st_mtime_ns))


@pytest.mark.parametrize(
    ("change", "middle"),
    [
        (disguised_edit, [("a", 1, 99)]),
        (lambda folder: (folder / "a/1.bmp").unlink(), []),
        (lambda folder: (folder / "a/1.bmp").rename(folder / "a/1.5.bmp"), [("a", 1.5, 1)]),
        (lambda folder: save(folder / "a/1.5.bmp", 7), [("a", 1, 1), ("a", 1.5, 7)]),
    ],
)
def test_a_changed_folder_is_read_again(folder, data_cache, change, middle):
    load_data(folder)
    change(folder)
    assert items(load_data(folder)) == [("a", 0, 0), *middle, ("a", 2, 2)]
    assert len(list(data_cache.glob("*.images"))) == 1


def test_a_change_during_the_read_is_not_kept(folder, monkeypatch):
    decode_all = images.decode_all
    with monkeypatch.context() as patch:
        patch.setattr(images, "decode_all", lambda *a: (decode_all(*a), disguised_edit(folder))[0])
        load_data(folder)
    assert items(load_data(folder))[1] == ("a", 1, 99)


def test_a_tables_images_and_co3ds_annotations_are_watched(folder):
    (folder / "t.csv").write_text("file,t\na/1.bmp,5\n")
    load_data(folder / "t.csv")
    disguised_edit(folder)
    assert items(load_data(folder / "t.csv")) == [("all", 5, 99)]

    records = co3d_tree(folder / "co3d")
    assert len(load_data(folder / "co3d")) == 40
    annotate(folder / "co3d", records[1:])
    assert len(load_data(folder / "co3d")) == 39


def test_other_settings_have_their_own_entry(folder):
    assert [load_data(folder, image_size=size).x.shape[2] for size in (4, 8, 4)] == [4, 8, 4]


@pytest.mark.parametrize("keep", [0, 20, -1])
def test_a_damaged_entry_is_replaced(folder, data_cache, keep):
    expected = items(load_data(folder))
    (entry,) = data_cache.glob("*.images")
    whole = entry.read_bytes()
    entry.write_bytes(whole[:keep])
    assert items(load_data(folder)) == expected
    assert entry.read_bytes() == whole


def test_an_entry_of_another_version_is_not_used(folder, data_cache, monkeypatch):
    load_data(folder)
    (entry,) = data_cache.glob("*.images")
    entry.write_bytes(entry.read_bytes()[:-9] + b"\xff" * 9)
    monkeypatch.setattr(cache, "FORMAT_VERSION", cache.FORMAT_VERSION + 1)
    assert load_data(folder).x.max() == 2


def test_a_full_disk_costs_only_the_cache(folder, data_cache, monkeypatch, capsys):
    def full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "fsync", full)
    assert len(load_data(folder)) == 3
    assert "not cached" in capsys.readouterr().err
    assert {file.name for file in data_cache.iterdir()} <= {"lock"}


def test_entries_unused_for_a_month_are_removed(folder, data_cache):
    os.utime(save(data_cache / "old.images", format="png"), (0, 0))
    load_data(folder)
    assert not (data_cache / "old.images").exists()
