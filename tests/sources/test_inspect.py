"""The split by object, and the command that shows what a path was read as."""

import numpy as np
import pytest
from frames import save
from PIL import Image

from interp_jax import InputError, Sequences, evaluate
from interp_jax.inspect_data import main


@pytest.mark.parametrize(
    ("objects", "expected"), [(20, [10, 5, 5]), (3, [1, 1, 1]), (2, [1, 0, 1])]
)
def test_whole_objects_are_held_out(spots, objects, expected):
    data = Sequences(**spots(objects, views=4), split_by="object")
    held = [set(data.group[data.split == name]) for name in ("train", "validation", "test")]
    assert [len(names) for names in held] == expected
    assert len(set.union(*held)) == objects


def test_the_objects_held_out_follow_the_seed_not_the_order(spots):
    arrays = spots(12, views=3)
    backwards = {name: values[::-1] for name, values in arrays.items()}
    split = Sequences(**arrays, split_by="object").split
    assert (split[::-1] == Sequences(**backwards, split_by="object").split).all()
    assert (split != Sequences(**arrays, split_by="object", seed=1).split).any()


def test_one_object_cannot_be_held_out(spots):
    with pytest.raises(InputError, match="at least two objects"):
        Sequences(**spots(1), split_by="object")


@pytest.mark.parametrize(
    ("by", "words"), [("view", "split by view"), ("object", "objects held out")]
)
def test_results_name_the_split(spots, by, words):
    data = Sequences(**spots(), split_by=by)
    results = evaluate(np.array, np.array, data, interpolators={"first": lambda a, b, lam: a})
    assert results.to_dict()["data"]["split_by"] == by
    assert words in " ".join(str(results).split())


def test_inspecting_prints_the_objects_and_draws_them_in_order(tmp_path, monkeypatch, capsys):
    for number in range(1, 13):
        save(tmp_path / "stühl" / f"frame{number}.png", 10 * number)
    monkeypatch.chdir(tmp_path)
    main(["."])
    main(["."])  # the sheet now lies among the data, and is not read as a frame
    printed = " ".join(capsys.readouterr().out.split())
    assert printed.count("12 images of 6 x 8 x 3, 1 object; t from 1 to 12") == 2
    assert "stühl 12 1 12 0 6 3 3" in printed
    with Image.open(tmp_path / "contact_sheet.png") as sheet:
        levels = [sheet.getpixel((x, sheet.height - 80))[0] for x in range(50, sheet.width, 110)]
    assert (levels[0], levels[-1], sorted(set(levels))) == (10, 120, levels)


def test_data_that_a_run_would_refuse_is_shown_and_then_explained(tmp_path):
    save(tmp_path / "short" / "1.png")
    with pytest.raises(SystemExit, match="'short' has too few views"):
        main([str(tmp_path), f"--sheet={tmp_path / 'sheet.png'}"])
    assert (tmp_path / "sheet.png").exists()
