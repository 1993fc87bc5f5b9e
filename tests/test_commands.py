"""The README's commands, at their real size."""

import json

import pytest

pytestmark = pytest.mark.slow


def mse(workdir):
    methods = json.loads((workdir / "results.json").read_text())["methods"]
    return {name: row["mse"]["mean"] for name, row in methods.items()}


def test_quickstart_reconstructs_well_and_turns_the_chairs(run_main, tmp_path):
    assert "STAND-IN" in run_main("--config=configs/quickstart.py", cwd=tmp_path)
    scores = mse(next((tmp_path / "runs").glob("quickstart-*")))
    assert scores["linear"] < 0.85 * scores["nearest"]
    assert scores["reconstruction"] < 0.03
    assert scores["mlp"] < 0.55 * scores["crossfade"]


def test_the_papers_config_runs_at_full_resolution(run_main, tmp_path):
    settings = {"train.steps": 2, "eval.triplets": 40}
    output = run_main("--config=configs/shapenet.py", f"--workdir={tmp_path}", settings=settings)
    assert "STAND-IN" in output
    assert "128 x 128 x 3" in output


def test_coil_learns_and_prints_its_period(run_main, real_data, tmp_path):
    settings = {"data.path": real_data("coil-100"), "train.steps": 100, "eval.triplets": 400}
    output = run_main(
        "--config=configs/images.py:small", f"--workdir={tmp_path}", settings=settings
    )
    assert "circular with period 360" in output
    assert "did not collapse" in output
