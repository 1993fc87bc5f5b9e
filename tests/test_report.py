"""What `Results.save` writes, for arrays of several shapes and for dated data."""

import csv
import json

import numpy as np
import pytest
from numpy.testing import assert_allclose

from interp_jax import InputError, Sequences, evaluate
from interp_jax.interpolate import linear

OPTIONS = {"interpolators": {"=a_b$": linear}, "triplets": 20, "examples": 1}


def waves(shape, **options):
    phases = np.random.default_rng(0).uniform(0, 6, shape)
    x = 500 + 80 * np.sin(np.add.outer(np.arange(40) / 5, phases))
    return Sequences(x, options.pop("t", np.arange(40)), kind="arrays", **options)


@pytest.mark.parametrize(
    ("shape", "drawn"),
    [((), {"traces"}), ((30,), {"traces", "profiles"}), ((5, 9, 12), {"traces", "pictures"})],
)
def test_arrays_of_any_shape_are_scored_in_their_own_units_and_drawn(shape, drawn):
    data = waves(shape)
    results = evaluate(np.copy, np.copy, data, **OPTIONS)
    gaps = (data.x[results.triplets.nearer] - data.x[results.triplets.items[:, 1]]).reshape(20, -1)
    assert_allclose(results.scores["nearest"]["mse"], np.mean(gaps**2, 1), 1e-5)
    assert_allclose(results.scores["nearest"]["mae"], np.abs(gaps).mean(1), 1e-5)
    assert list(results.baselines) == ["nearest", "crossfade", "lookup"]
    assert set(results.examples[0].rows["truth"]) == drawn


@pytest.mark.parametrize("x", [np.full((4, 2), np.nan), np.full((4, 2), 1e60), np.ones(4) * 1j])
def test_arrays_that_float32_cannot_hold_are_refused(x):
    with pytest.raises(InputError, match=r"item 0 of x|real numbers"):
        Sequences(x, np.arange(4), kind="arrays")


def test_saved_results_hold_tables_and_figures_with_dates_and_text_as_text(tmp_path):
    data = waves((9, 9), t=np.datetime64("2021-03-01") + np.arange(40), source="<i>tides")
    results = evaluate(np.copy, np.copy, data, **OPTIONS)
    results.save(tmp_path / "out")
    read = {file.name: file.read_bytes() for file in (tmp_path / "out").rglob("*.*")}
    assert json.loads(read["results.json"])["methods"] == results.to_dict()["methods"]
    for name in ("by_span", "path_1", "traces_1"):
        assert read[f"{name}.pdf"].startswith(b"%PDF")
        assert read[f"{name}.png"].startswith(b"\x89PNG")
    row = next(csv.DictReader(read["table.csv"].decode().splitlines()))
    assert (row["method"], float(row["mean"])) == ("'=a_b$", results.mean("=a_b$", "mse").mean)
    assert r"=a\_b\$" in read["table.tex"].decode()
    page = read["report.html"].decode()
    assert "<i>" not in page
    assert "t from 2021-03-01 to 2021-04-09" in page
    assert page.index('class="answer') < page.index("<h2>Paths") < page.index("<h2>Scores")


def test_saving_does_not_overwrite_a_work_directory(tmp_path):
    (tmp_path / "experiment.json").write_text("{}")
    with pytest.raises(InputError, match="is a work directory"):
        evaluate(np.copy, np.copy, waves(()), **OPTIONS).save(tmp_path)
