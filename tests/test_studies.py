"""Sweeps, and gathering them. Most tests gather invented scores whose verdicts are known."""

import csv
import json
import subprocess
import sys

import numpy as np
import pytest
from scipy import stats

from interp_jax import InputError, Sequences, gather, load_config
from interp_jax.config import override
from interp_jax.evaluation.intervals import Units
from interp_jax.evaluation.scoreboard import Scoreboard
from interp_jax.experiment.workdir import locate, stored_settings
from interp_jax.studies.claims import claims
from interp_jax.studies.collect import collect
from interp_jax.studies.trials import plan

PAPER = ["interpolators", "restriction", "losses", "labels"]


def test_the_papers_sweeps_share_their_baselines_and_keep_its_settings():
    trials = plan(load_config("shapenet"), PAPER, 2, "runs")
    assert len({trial.workdir for trial in trials}) == len(trials) == 2 * (1 + 8 + 4 + 3)
    assert [str(t) for t in plan(load_config("shapenet"), PAPER, 1, "runs")] == [
        str(trial) for trial in trials[:16]
    ]
    assert {trial.config.model.rank for trial in trials} == {0, 128, 32, 8, 2}
    for name, steps, weight in (
        ("shapenet", 80_000, 1),
        ("citation", 50_000, 5),
        ("co3d", 30_000, 1),
    ):
        config = plan(load_config(name), ["losses"], 1, "runs")[1].config
        assert (config.train.steps, config.iat.weight) == (steps, weight)


def test_trials_that_would_share_a_work_directory_are_refused(tmp_path):
    (tmp_path / "steps.py").write_text("get_sweep = lambda _: [{'train.steps': n} for n in (1, 2)]")
    with pytest.raises(InputError, match="are one experiment"):
        plan(load_config("shapenet"), [str(tmp_path / "steps.py")], 1, "runs")


def invent(root, seeds, name="shapenet", sweeps=PAPER):
    """Linear beats normalised; rank beats size; decode and latent tie; the MLP helps."""
    rng = np.random.default_rng(0)
    data = Sequences(np.zeros((1, 1, 1)), [0], source="a_b & <i>").summary()
    units = Units(np.arange(40) % 8, np.zeros((40, 3), int))
    for trial in plan(override(load_config("shapenet"), {"name": name}), sweeps, seeds, str(root)):
        config = trial.config
        level = 0.5 + 0.1 * config.seed + 0.05 * (config.model.latent_dim < 512)
        level -= 0.1 * (config.iat.loss != "none")
        offsets = {"linear": -0.02, "slerp": 0, "normalised": 0, "nearest": 0.2, "crossfade": 0.1}
        offsets |= {"reconstruction": -0.3} | ({"mlp": -0.1} if "mlp" in config.iat.loss else {})
        if config.model.name == "vmf":
            level, offsets = level - 0.2, {k: v for k, v in offsets.items() if k != "linear"}
        scores = {k: {"mse": level + v + rng.normal(0, 1e-3, 40)} for k, v in offsets.items()}
        board = Scoreboard(
            data, {"primary_metric": "mse", "split": "test", "cases": "triplets"}, units, scores
        )
        run = {"step": config.train.steps, "settings": stored_settings(config)}
        workdir = root / trial.workdir
        workdir.mkdir()
        (workdir / "experiment.json").write_text("{}")
        results = board.to_dict() | {"format_version": 1, "run": run}
        (workdir / "results.json").write_text(json.dumps(results))
        arrays = {f"{method}/mse": row["mse"] for method, row in scores.items()}
        np.savez(workdir / "scores.npz", object=units.objects, items=units.items, **arrays)


@pytest.mark.parametrize("seeds", [1, 3])
def test_the_verdicts_follow_the_scores(tmp_path, seeds):
    invent(tmp_path, seeds)
    (study,), _ = collect([locate(tmp_path)])
    assert {claim.words: claim.verdict for claim in claims(study)} == {
        "normalised wins on images": "does not hold",
        "low rank beats low dimension": "holds",
        "supervision helps": "holds",
        "decode beats latent": "undecided",
        "the MLP helps": "holds",
    }


def test_a_claims_interval_is_a_corrected_paired_t_interval_over_seeds(tmp_path):
    invent(tmp_path, 3)
    (study,), _ = collect([locate(tmp_path)])
    linear, normalised = (study.rows("", name)[0].means("mse") for name in ("linear", "normalised"))
    truth = stats.ttest_rel(linear, normalised).confidence_interval(1 - 0.05 / 2)
    assert claims(study)[0].comparisons[0].gain[1:] == pytest.approx(tuple(truth))


def test_the_report_has_the_spread_uses_equal_seeds_and_keeps_text_as_text(tmp_path, capsys):
    invent(tmp_path, 3, name="=sum_1")
    last = plan(override(load_config("shapenet"), {"name": "=sum_1"}), ["losses"], 3, str(tmp_path))
    (tmp_path / last[-1].workdir / "results.json").unlink()
    gather.main([str(tmp_path)])
    assert "are unfinished" in capsys.readouterr().out
    with (tmp_path / "studies.csv").open() as file:
        lines = list(csv.DictReader(file))
    assert (lines[0]["study"], lines[0]["row"], lines[0]["seeds"]) == ("'=sum_1", "linear", "3")
    assert [float(lines[0][key]) for key in ("mean", "sd")] == pytest.approx([0.58, 0.1], abs=1e-3)
    assert {line["seeds"] for line in lines if "Tables 3" in line["table"]} == {"2"}
    assert r"a\_b \& \textless{}i" in (tmp_path / "studies.tex").read_text()
    page = (tmp_path / "studies.html").read_text()
    assert "<i>" not in page
    assert page.count("data:image/png") == 2


@pytest.mark.slow
def test_a_failed_trial_stops_no_other_and_a_second_run_repeats_none(tiny_settings, tmp_path):
    (tmp_path / "mine.py").write_text("get_sweep = lambda _: [{'data.path': 'nowhere'}, {}]")
    command = [sys.executable, "-m", "interp_jax.sweep", "--config=images", "--seeds=2"]
    command += [f"--sweep={tmp_path}/mine.py", f"--root={tmp_path}/runs"]
    command += [f"--config.{key}={value}" for key, value in tiny_settings.items()]
    first = subprocess.run(command, capture_output=True, text=True)
    assert first.returncode == 1
    assert "2 of 4 trials failed: 0 (seed=0 data.path=nowhere), 2 " in first.stderr
    (study,), _ = collect([locate(tmp_path / "runs")])
    assert list(study.rows("", "linear")[0].runs) in ([0, 1], [1, 0])
    again = subprocess.run([*command, "--trial=3"], capture_output=True, text=True, check=True)
    assert again.stdout.startswith("already finished")


def test_different_models_make_a_leaderboard(tmp_path, capsys):
    invent(tmp_path, 2, sweeps=["models"])
    gather.main([str(tmp_path)])
    lines = capsys.readouterr().out.split("Leaderboard\n")[1].split("\n\n")[0].splitlines()
    assert len(lines) == 2 + 11
    assert lines[2].startswith("vmf")
    assert lines[2][lines[0].index("linear") :].startswith("   ")
    with (tmp_path / "studies.csv").open() as file:
        means = {
            (r["row"], r["method"]): r["mean"]
            for r in csv.DictReader(file)
            if r["table"] == "Leaderboard"
        }
    assert float(means["gan", "linear"]) == pytest.approx(0.58, abs=1e-3)
    assert sum(row.startswith("dip (model.dip=") for row, method in means if method == "slerp") == 2
