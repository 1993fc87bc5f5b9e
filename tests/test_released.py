"""Work directories written by released versions open whole, and go on as they would have."""

import json
import tarfile
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

import interp_jax
from interp_jax.config import default_workdir, flatten, load_config, override
from interp_jax.experiment.job import is_finished
from interp_jax.files import locate
from interp_jax.studies.collect import collect


def unpack(version, folder, monkeypatch):
    with tarfile.open(Path(__file__).with_name("released") / f"{version}.tar.gz") as file:
        file.extractall(folder, filter="data")
    monkeypatch.chdir(folder)


@pytest.mark.parametrize(
    ("version", "name"),
    [
        *(("0.1.0", name) for name in ("images", "graph")),
        *(pytest.param("0.2.0", k, marks=pytest.mark.slow) for k in ("hvae", "lvae", "semi")),
        *(pytest.param("0.3.0", k, marks=pytest.mark.slow) for k in ("pose", "warp", "timeline")),
    ],
)
def test_a_released_run_scores_and_trains_the_same(version, name, tmp_path, monkeypatch):
    if name == "pose":
        pytest.importorskip("av")
    unpack(version, tmp_path, monkeypatch)
    assert len(collect([locate(name)])[0]) == 1
    run, stored = interp_jax.load(name), json.loads(Path(name, "results.json").read_text())
    results = interp_jax.evaluate(
        run.encode, run.decode, run.read_data(), interpolators=run.interpolators, triplets=20
    )
    assert is_finished(run.config, name)
    metric = "bce" if name in ("graph", "timeline") else "mse"
    for row in stored["methods"].keys() & {"linear", "mlp", "own", "crossfade", "reconstruction"}:
        assert_allclose(
            results.mean(row, metric).mean, stored["methods"][row][metric]["mean"], 1e-4
        )

    interp_jax.train_and_evaluate(override(run.config, {"train.steps": 6}), name)
    expected = np.genfromtxt(f"{name}_continued.csv", delimiter=",", names=True)["loss"]
    assert_allclose([row["loss"] for row in interp_jax.load(name).history], expected, rtol=1e-4)


def test_the_command_that_began_a_released_run_continues_it_on_its_split(tmp_path, monkeypatch):
    unpack("0.3.0", tmp_path, monkeypatch)
    settings = json.loads(Path("folder/experiment.json").read_text())["config"]
    config = override(load_config("images:small"), settings | {"train.steps": 6})
    assert (config.data.split_by, config.data.split_version) == ("auto", 2)
    assert interp_jax.train_and_evaluate(config, "folder").data["split_by"] == "view"
    expected = np.genfromtxt("folder_continued.csv", delimiter=",", names=True)["loss"]
    assert_allclose([row["loss"] for row in interp_jax.load("folder").history], expected, 1e-4)
    assert interp_jax.load("folder").read_data().split_by == "view"


def test_a_released_run_keeps_its_training_when_its_config_has_become_faster(tmp_path, monkeypatch):
    unpack("0.3.0", tmp_path, monkeypatch)
    begun = json.loads(Path("folder/experiment.json").read_text())["config"]
    own = ("data.", "model.widths", "model.latent_dim", "train.batch_size", "train.log_every")
    flags = {key: value for key, value in begun.items() if key.startswith(own)}
    config = override(load_config("images:small"), flags | {"train.steps": 6})
    assert (config.train.optimiser, config.model.network) == ("muon", "subpixel")
    interp_jax.train_and_evaluate(config, "folder")
    expected = np.genfromtxt("folder_continued.csv", delimiter=",", names=True)["loss"]
    assert_allclose([row["loss"] for row in interp_jax.load("folder").history], expected, 1e-4)
    with pytest.raises(
        interp_jax.InputError, match=r"learning_rate is 0\.0005 there and 0\.1 here"
    ):
        interp_jax.train_and_evaluate(override(config, {"train.learning_rate": 0.1}), "folder")


def test_a_stopped_released_run_goes_on_past_its_configs_new_steps(tmp_path, monkeypatch):
    unpack("0.3.0", tmp_path, monkeypatch)
    record = json.loads(Path("folder/experiment.json").read_text())
    record["config"]["train.steps"] = 6
    Path("folder/experiment.json").write_text(json.dumps(record))
    config = override(load_config("images:small"), record["config"] | {"train.steps": 1})
    config = override(config, {"train.optimiser": "muon"})
    shipped = [flatten(config)]
    monkeypatch.setattr("interp_jax.experiment.workdir.shipped_settings", lambda _: shipped)
    assert interp_jax.train_and_evaluate(config, "folder").run["step"] == 6


def test_a_released_run_whose_data_reads_differently_says_so_and_loads(tmp_path, monkeypatch):
    unpack("0.3.0", tmp_path, monkeypatch)
    Path("frames/frame23.png").unlink()
    run = interp_jax.load("folder")
    assert run.encode(np.zeros((1, 8, 8, 1), np.uint8)).shape == (1, 4)
    with pytest.raises(interp_jax.InputError, match=r"reads it differently.*24 there and 23 here"):
        run.read_data()


def test_released_runs_keep_their_default_directories():
    names = [default_workdir(load_config(name)) for name in ("shapenet", "citation", "co3d")]
    assert names == ["runs/shapenet-a1d27cc7", "runs/citation-9ec67774", "runs/co3d-e0e537a2"]
