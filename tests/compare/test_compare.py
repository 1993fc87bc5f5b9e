"""Comparisons, against separate evaluations and SciPy's paired test."""

import csv
import itertools
import json

import numpy as np
import pytest
import scipy.stats
from hub_models import narrow_vgg, tiny_autoencoder
from numpy.testing import assert_allclose

import interp_jax
from interp_jax import InputError, Sequences, compare
from interp_jax.comparison.paths import evaluate_paths
from interp_jax.comparison.protocol import compare_models
from interp_jax.evaluation.lpips import LPIPS
from interp_jax.interpolate import linear, slerp

QUICK = {"triplets": 12, "lpips": False}


def flat(x):
    return x.reshape(len(x), -1)


def dimmed(gain, calls=None):
    def decode(z):
        if calls is not None:
            calls.append(len(z))
        return gain * z.reshape(-1, 16, 16, 3)

    return flat, decode


def fade(first, last, lam):
    return first + lam[:, None, None, None] * (last - first)


def broken(x):
    raise RuntimeError("out of memory")


@pytest.fixture(scope="module")
def data(spots):
    return Sequences(**spots(4, 16, 16))


@pytest.fixture(scope="module")
def lpips(tmp_path_factory):
    return LPIPS(narrow_vgg(tmp_path_factory.mktemp("vgg")))


def test_each_model_scores_as_it_does_alone_and_pairs_are_tested_as_scipy_does(data, lpips):
    models = {"dim": dimmed(0.7), "codes": (flat, None), "fade": fade, "bad": (broken, None)}
    comparison = compare_models(models, data, triplets=12, lpips=lpips)
    results = comparison.to_dict()
    alone = interp_jax.evaluate(
        *models["dim"],
        data,
        triplets=12,
        interpolators={"linear": linear, "slerp": slerp},
        metrics={"lpips": lpips},
        latent_scores=True,
    ).to_dict()
    assert results["models"]["dim"].keys() >= alone.keys()
    for row, scores in alone["methods"].items():
        for metric, own in scores.items():
            assert results["models"]["dim"]["methods"][row][metric] == pytest.approx(own, rel=1e-4)
    assert results["failed"] == {"bad": "RuntimeError: out of memory"}
    assert "bad FAILED" in str(comparison)

    items, codes = comparison.tables["items"], comparison.tables["codes"]
    assert_allclose(items.scores["fade: direct"]["mse"], items.scores["crossfade"]["mse"], 1e-4)
    assert_allclose(*(codes.scores[row]["t_error"] for row in ("codes: linear", "pixels")))
    assert "latent_mse" not in items.metrics
    (pair,), best = (results["tables"]["items"][key] for key in ("between_models", "best_rows"))
    behind, ahead = (
        [items.scores[best[pair[side]]]["lpips"][items.units.objects == k].mean() for k in range(4)]
        for side in ("behind", "ahead")
    )
    expected = scipy.stats.ttest_rel(behind, ahead).confidence_interval(1 - 0.05 / 2)
    assert_allclose([pair["low"], pair["high"]], expected, rtol=1e-3)


def test_a_stopped_comparison_resumes_and_notices_every_change(data, spots, tmp_path, monkeypatch):
    monkeypatch.setattr("interp_jax.comparison.report.save", lambda *_: None)

    def stop(x):
        raise KeyboardInterrupt

    def decoded(gain=0.7, on=data, others=(), **changes):
        calls, options = [], QUICK | {"output": tmp_path} | changes
        table = compare_models({"dim": dimmed(gain, calls), **dict(others)}, on, **options)
        return sum(calls), table.to_dict()["models"]

    with pytest.raises(KeyboardInterrupt):
        decoded(others={"next": (stop, None)})
    count, resumed = decoded(others={"next": (flat, None)})
    assert count == 6  # three triplets for each interpolator, by which the model is recognised
    assert resumed == decoded(others={"next": (flat, None)}, output=None)[1]
    other = spots(4, 16, 16)
    other["x"][0, 0, 0, 0] ^= 1
    for change in [
        {"gain": 0.8},
        {"on": Sequences(**other)},
        {"seed": 1},
        {"interpolators": {"linear": slerp, "slerp": linear}},
        {"metrics": {"mine": lambda a, b: flat(a - b).max(1)}},
        {"metrics": {"mine": lambda a, b: flat(a - b).min(1)}},
    ]:
        assert decoded(**change)[0] > 24, change


def test_the_files_hold_the_scores_and_keep_names_as_text(data, tmp_path):
    name = "=<b>$a_b$"
    results = compare_models({name: dimmed(0.7)}, data, output=tmp_path, examples=1, **QUICK)
    assert json.loads((tmp_path / "results.json").read_text()) == results.to_dict()
    mse = results.to_dict()["models"][name]["methods"]["linear"]["mse"]["mean"]
    rows = csv.DictReader((tmp_path / "table.csv").read_text().splitlines())
    row = next(row for row in rows if (row["method"], row["metric"]) == ("linear", "mse"))
    assert (row["model"], float(row["mean"])) == (f"'{name}", mse)
    assert np.load(tmp_path / "scores.npz")[f"{name}: linear/mse"].mean() == pytest.approx(mse)
    assert "<b>" not in (tmp_path / "report.html").read_text()
    assert r"\$a\_b\$" in (tmp_path / "table.tex").read_text()
    figures = {path.stem for path in tmp_path.glob("figures/*.pdf")}
    assert figures == {"items", "codes", "path_1"}


def test_bad_input_is_refused_by_name(data, tmp_path):
    (tmp_path / "results.json").write_text("mine")
    for words, models, options in [
        ("no comparison's", {"a": fade}, {"output": tmp_path}),
        ("a: a int is not a model", {"a": 3}, {}),
        ("give the models as", [fade], {}),
        ("cannot import", ["no_such_module:model"], {}),
        ("interpolators cannot be 'lerp'", {"a": fade}, {"interpolators": ["lerp"]}),
    ]:
        with pytest.raises(InputError, match=words):
            compare_models(models, data, **QUICK, **options)
    assert (tmp_path / "results.json").read_text() == "mine"


def test_paths_between_pairs_are_scored_by_their_own_steps(data, lpips):
    pairs = data.x[[[0, 5], [20, 30], [40, 47]]] / np.float32(255)
    models = {"fade": fade, "same": dimmed(1), "codes": (flat, None)}
    comparison = evaluate_paths(models, pairs, frames=4, lpips=lpips)
    scores = comparison.tables["paths"].scores
    movies = np.linspace(pairs[:, 0], pairs[:, 1], 4)
    steps = np.array([lpips(a, b) for a, b in itertools.pairwise(movies)])
    for row in ("fade: direct", "same: linear", "crossfade"):
        assert_allclose(scores[row]["path_length"], steps.sum(0), rtol=1e-3)
    assert_allclose(scores["nearest"]["smoothness"], 1 / 3, rtol=1e-5)
    assert "no decoder" in comparison.failed["codes"]
    assert "path length" in str(comparison)


@pytest.fixture(scope="module")
def workdir(tiny_config, tmp_path_factory):
    path = tmp_path_factory.mktemp("run")
    interp_jax.train_and_evaluate(tiny_config({"seed": 3}), path)
    return path


@pytest.mark.slow
def test_a_run_is_never_scored_in_silence_on_items_that_it_trained_on(workdir, spots):
    own, fields = interp_jax.load(workdir).read_data(), spots()
    rng = np.random.default_rng(0)
    flicker = rng.normal(0, 0.002, own.x.shape)
    recompressed = Sequences(**fields | {"x": (fields["x"] / 255 + flicker).clip(0, 1)}, seed=1)
    for data, split in [
        (own, "all"),
        (Sequences(**fields, seed=1), "test"),
        (recompressed, "test"),
    ]:
        with pytest.raises(InputError, match=r"was trained on \d+ of the \d+ items"):
            compare_models([workdir], data, split=split, **QUICK)
    with pytest.raises(InputError, match="trained on images of 12 x 12 x 3"):
        compare_models([workdir], Sequences(**spots(size=16)), **QUICK)
    allowed = compare_models([workdir], own, split="train", allow_trained_items=True, **QUICK)
    count = len(np.unique(allowed.tables["items"].units.items))
    assert f"FLATTERED: it was trained on {count} of the {count}" in " ".join(str(allowed).split())
    negatives = Sequences(**fields | {"x": 255 - fields["x"]})
    assert not compare_models([workdir], negatives, **QUICK).warnings


@pytest.mark.slow
def test_the_command_uses_the_runs_own_split_and_outlives_a_failure(workdir, tmp_path, capsys):
    tiny_autoencoder(tmp_path / "vae")
    models = f"--models=mine={workdir},vae={tmp_path / 'vae'},{tmp_path}/typo"
    flags = [models, "--triplets=30", "--seed=3", "--no-lpips", f"--output={tmp_path / 'out'}"]
    for _ in range(2):
        with pytest.raises(SystemExit, match=r"not scored: .*typo"):
            compare.main(flags)
    assert "vae: finished earlier" in capsys.readouterr().err
    results = json.loads((tmp_path / "out/results.json").read_text())
    expected = json.loads((workdir / "results.json").read_text())["methods"]["linear"]["mse"]
    assert results["models"]["mine"]["methods"]["linear"]["mse"] == pytest.approx(expected, 1e-4)
    assert results["models"]["vae"]["methods"]["slerp"]["mse"]["mean"] > 0
