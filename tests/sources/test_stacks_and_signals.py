"""TIFF stacks with their axes, and items that are arrays of any shape and range."""

import subprocess
import sys

import numpy as np
import pytest
import tifffile
from frames import save
from PIL import Image

from interp_jax import InputError, load_data
from interp_jax.inspect_data import main

RNG = np.random.default_rng(0)
STACK = RNG.integers(0, 256, (12, 5, 6, 8), np.uint8)  # time, channels, height, width
WALKS = RNG.normal(0, 50, (7, 1, 3)) + RNG.normal(size=(7, 30, 3)).cumsum(1)


def hyperstack(path, array, axes):
    tifffile.imwrite(path, array, imagej=True, metadata={"axes": axes})
    return path


def test_a_folder_of_stacks_keeps_every_page(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", STACK[:, 0])
    with tifffile.TiffWriter(tmp_path / "b.tif") as file:
        for page in STACK[:, 1]:
            file.write(page)
    data = load_data(tmp_path)
    assert np.array_equal(data.x[..., 0], np.concatenate([STACK[:, 0], STACK[:, 1]]))
    assert data.t.tolist() == 2 * list(range(12))
    save(tmp_path / "1.png")
    with pytest.raises(InputError, match="many frames"):
        load_data(tmp_path)


def test_a_table_cannot_list_a_stack_as_one_picture(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", STACK[:, 0])
    (tmp_path / "t.csv").write_text("file,t\na.tif,1\n")
    with pytest.raises(InputError, match="holds 12 frames"):
        load_data(tmp_path / "t.csv")


def test_axes_of_length_one_do_not_matter_and_a_stack_cut_short_is_refused(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", STACK[:, :1, None], metadata={"axes": "TZCYX"})
    assert np.array_equal(load_data(tmp_path / "a.tif").x[..., 0], STACK[:, 0])
    first, *rest = map(Image.fromarray, STACK[:, 0])
    first.save(path := tmp_path / "b.tif", save_all=True, append_images=rest)
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.raises(InputError, match="cut short"):
        load_data(path)


def test_channels_are_not_times(tmp_path):
    x = load_data(hyperstack(tmp_path / "a.tif", STACK[:, :2], "TCYX")).x
    assert np.array_equal(x[..., :2], np.moveaxis(STACK[:, :2], 1, -1))
    path = hyperstack(tmp_path / "a.tif", STACK, "TCYX")
    with pytest.raises(InputError, match=r"5 channels.*data\.kind=arrays"):
        load_data(path)
    assert np.array_equal(load_data(path, kind="arrays").x, np.moveaxis(STACK, 1, -1))


def test_depth_beside_time_is_a_question_for_pictures_and_a_volume_for_arrays(tmp_path):
    path = hyperstack(tmp_path / "a.tif", STACK, "TZYX")
    with pytest.raises(InputError, match=r"TZYX; set data\.axes"):
        load_data(path)
    assert load_data(path, axes="TGYX").summary()["groups"] == 5
    assert np.array_equal(load_data(path, kind="arrays").x, STACK)


def test_an_npz_keeps_its_units(tmp_path):
    np.savez(tmp_path / "a.npz", x=WALKS[0], t=np.arange(30) / 2, pulse=WALKS[1], rate=5)
    data = load_data(tmp_path / "a.npz", kind="arrays")
    assert (data.kind, data.t[-1], data.left_out[0]["count"]) == ("arrays", 14.5, 2)
    assert data.x == pytest.approx(WALKS[0])
    assert load_data(tmp_path / "a.npz", kind="arrays", columns="pulse,t").x == pytest.approx(
        WALKS[1]
    )


def test_an_npy_of_signals_is_read_by_where_it_is_smooth(tmp_path):
    np.save(tmp_path / "a.npy", WALKS)
    data = load_data(tmp_path / "a.npy", kind="arrays")
    assert (data.x.shape, data.summary()["groups"]) == ((210, 3), 7)
    np.save(tmp_path / "a.npy", WALKS[:, :, 0])
    with pytest.raises(InputError, match=r"set data\.axes"):
        load_data(tmp_path / "a.npy", kind="arrays")
    assert load_data(tmp_path / "a.npy", kind="arrays", axes="CT").x == pytest.approx(
        WALKS[..., 0].T
    )


@pytest.fixture
def read(tmp_path):
    def read(text, **settings):
        (tmp_path / "a.csv").write_text(text)
        return load_data(tmp_path / "a.csv", kind="arrays", **settings)

    return read


@pytest.mark.parametrize(
    ("text", "columns"),
    [
        ("t,group,x,y\n1,a,0.5,-2\n2,a,1.25,300\n", ""),
        (";Mouse ID;Time (s);x;y;note\n0;a;1;0,5;-2;ok\n1;a;2;1,250;300;\n", ""),
        ("t,group,400,410\n1,a,0.5,-2\n2,a,1.25,300\n", ""),
        ("-2 a 9 0.5 1\n300 a 9 1.25 2\n", "5,2,4,1"),
    ],
)
def test_a_table_of_values(read, text, columns):
    data = read(text, columns=columns)
    assert data.x.tolist() == [[0.5, -2], [1.25, 300]]
    assert (data.t.tolist(), data.group.tolist()) == ([1, 2], ["a", "a"])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("t,x\n1,0.5\n2,NA\n", "line 3: 'NA' is not a number"),
        ("t,x,y\n1,1,\n2,2,3\n", "line 2: '' is not a number"),
        ("1,0.5\n2,0.7\n", "no header"),
        ("t,name\n1,a\n", "no column of values"),
        ("t,gene,value\n" + "".join(f"{k // 2},g{k % 2},0.{k}\n" for k in range(8)), "'gene' that"),
    ],
)
def test_a_bad_table_of_values_is_refused(read, text, message):
    with pytest.raises(InputError, match=message):
        read(text)


def test_arrays_can_be_inspected(tmp_path, capsys):
    np.save(tmp_path / "a.npy", WALKS)
    main([str(tmp_path / "a.npy"), "--config=arrays"])
    printed = capsys.readouterr().out
    assert "- axes read as GT" in printed
    assert "a run would score" in printed


def test_loading_data_imports_nothing_that_trains_or_draws(tmp_path):
    (tmp_path / "e.csv").write_text("a,b,1\nb,c,2\n")
    program = f"""
import sys, interp_jax
interp_jax.load_data({str(tmp_path / "e.csv")!r}, kind="edges")
print({{"flax", "optax", "matplotlib"}} & set(sys.modules))
"""
    assert subprocess.check_output([sys.executable, "-c", program], text=True).strip() == "set()"
