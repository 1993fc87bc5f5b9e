"""Work directories written by released versions open whole, and go on as they would have."""

import json
import tarfile
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

import interp_jax
from interp_jax.config import override
from interp_jax.experiment.job import is_finished
from interp_jax.experiment.workdir import locate
from interp_jax.studies.collect import collect


@pytest.mark.parametrize(
    ("version", "name"),
    [
        *(("0.1.0", name) for name in ("images", "graph")),
        *(pytest.param("0.2.0", k, marks=pytest.mark.slow) for k in ("hvae", "lvae", "semi")),
    ],
)
def test_a_released_run_scores_and_trains_the_same(version, name, tmp_path, monkeypatch):
    archive = Path(__file__).with_name("released") / f"{version}.tar.gz"
    with tarfile.open(archive) as file:
        file.extractall(tmp_path, filter="data")
    monkeypatch.chdir(tmp_path)
    assert len(collect([locate(name)])[0]) == 1
    run, stored = interp_jax.load(name), json.loads(Path(name, "results.json").read_text())
    results = interp_jax.evaluate(
        run.encode, run.decode, run.read_data(), interpolators=run.interpolators, triplets=20
    )
    assert is_finished(run.config, name)
    metric = "bce" if name == "graph" else "mse"
    for row in ("linear", "reconstruction", *["mlp"] * (version == "0.1.0")):
        assert_allclose(
            results.mean(row, metric).mean, stored["methods"][row][metric]["mean"], 1e-4
        )

    interp_jax.train_and_evaluate(override(run.config, {"train.steps": 6}), name)
    expected = np.genfromtxt(f"{name}_continued.csv", delimiter=",", names=True)["loss"]
    assert_allclose([row["loss"] for row in interp_jax.load(name).history], expected, rtol=1e-4)
