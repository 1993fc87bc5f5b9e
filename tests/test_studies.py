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
from interp_jax.experiment.workdir import saved_settings
from interp_jax.files import locate
from interp_jax.studies.claims import claims
from interp_jax.studies.collect import collect
from interp_jax.studies.leaderboard import leaderboards, paired_tests
from interp_jax.studies.tables import tables
from interp_jax.studies.trials import plan

PAPER = ["interpolators", "restriction", "losses", "labels"]
OLD = object()  # marks a key of the summary that results before 0.4 lack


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


def invent(root, seeds, name="shapenet", sweeps=PAPER, changes=(), data=(), latent_size=8):
    """Linear beats normalised; rank beats size; decode and latent tie; the MLP helps."""
    rng = np.random.default_rng(0)
    summary = Sequences(np.zeros((1, 1, 1)), [0], source="a_b & <i>").summary() | dict(data)
    data = {key: value for key, value in summary.items() if value is not OLD}
    start = override(load_config("shapenet"), {"name": name, **dict(changes)})
    units = Units(np.arange(40) % 8, np.zeros((40, 3), int))
    for trial in plan(start, sweeps, seeds, str(root)):
        config = trial.config
        level = 0.5 + 0.1 * config.seed + 0.05 * (config.model.latent_dim < 512)
        level -= 0.1 * (config.iat.loss != "none")
        offsets = {"linear": -0.02, "slerp": 0, "normalised": 0, "nearest": 0.2, "crossfade": 0.1}
        offsets |= {"reconstruction": -0.3} | ({"mlp": -0.1} if "mlp" in config.iat.loss else {})
        offsets |= {"flow": 0.05, "lookup": -0.1} if "content" in data else {}
        if config.model.name == "vmf":
            level, offsets = level - 0.2, {k: v for k, v in offsets.items() if k != "linear"}
        scores = {k: {"mse": level + v + rng.normal(0, 1e-3, 40)} for k, v in offsets.items()}
        table = Scoreboard(
            data, {"primary_metric": "mse", "split": "test", "cases": "triplets"}, units, scores
        )
        run = {"step": config.train.steps, "settings": saved_settings(config)}
        workdir = root / trial.workdir
        workdir.mkdir()
        (workdir / "experiment.json").write_text(json.dumps({"fingerprint": f"{config.seed}"}))
        results = table.to_dict() | {
            "format_version": 1,
            "run": run,
            "latent": {"size": latent_size},
        }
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
    assert page.count("data:image/png") == len(list(tmp_path.glob("studies-*.pdf"))) == 2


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


def test_a_model_is_tested_against_the_papers_and_the_strongest_no_model_row(tmp_path):
    (tmp_path / "two.py").write_text("get_sweep = lambda _: [{}, {'model.name': 'vmf'}]")
    invent(tmp_path, 3, sweeps=[str(tmp_path / "two.py")])
    (ranking,) = leaderboards(collect([locate(tmp_path)])[0])
    tests = paired_tests(ranking)
    rows = {(label, row.method): row for label, own in ranking.models.items() for row in own}
    against_paper, against_lookup = tests["vmf"]
    best, rest = against_paper.words.split(" ", 1)
    assert (rest, against_lookup.words) == ("over linear of vae", f"{best} over lookup (no model)")
    # Two and three interpolators, and four no-model rows: 2 x 3 + 2 x 4 + 3 x 4 pairs.
    paired = stats.ttest_rel(rows["vae", "linear"].means("mse"), rows["vmf", best].means("mse"))
    assert against_paper.gain[1:] == pytest.approx(tuple(paired.confidence_interval(1 - 0.05 / 26)))
    assert [test.gain.mean for test in tests["vae"]] == pytest.approx([-0.08], abs=1e-3)


def two_seeds(root, first, second, changes=()):
    """The studies of seed 0 and seed 1, whose summaries of the data differ as given."""
    invent(root, 1, sweeps=["interpolators"], data=first, changes=changes)
    invent(root, 1, sweeps=["interpolators"], data=second, changes={"seed": 1})
    return collect([locate(root)])[0]


@pytest.mark.parametrize(
    ("first", "second", "changes", "count"),
    [
        ({"content": "a"}, {"content": "a"}, {}, 1),
        ({"content": "a"}, {"content": "b"}, {}, 2),
        ({"content": OLD, "items": 7}, {"content": OLD}, {}, 2),
        ({"content": OLD, "items": 7}, {}, {}, 2),
        ({"content": OLD, "kind": OLD}, {}, {"data.split_version": 1}, 1),
        ({}, {}, {"data.split_by": "view"}, 1),
        ({"split_by": "view"}, {"split_by": "gap"}, {}, 2),
    ],
)
def test_seeds_are_averaged_only_on_the_same_data_and_split(
    first, second, changes, count, tmp_path
):
    assert len({study.name for study in two_seeds(tmp_path, first, second, changes)}) == count


def test_lookup_and_flow_are_shown_only_if_every_seed_has_them(tmp_path, capsys):
    for name, first in (("new", {}), ("mixed", {"content": OLD})):
        (tmp_path / name).mkdir()
        (study,) = two_seeds(tmp_path / name, first, {})
        (table,) = tables(study).values()
        assert ({"lookup", "flow"} <= {row.label for row in table}) == (name == "new")
    gather.main([str(tmp_path / "mixed")])
    assert "1 of 2 runs were scored before the lookup" in capsys.readouterr().out


def test_slerp_is_not_judged_on_a_code_of_one_number(tmp_path, capsys):
    invent(tmp_path, 2, sweeps=["interpolators"], latent_size=1)
    gather.main([str(tmp_path)])
    printed = capsys.readouterr().out.split("report:")[0]
    assert "linear" in printed
    assert "slerp" not in printed


def test_a_second_scoring_can_be_gathered(tmp_path):
    invent(tmp_path, 1, sweeps=["interpolators"])
    (results,) = tmp_path.glob("*/results.json")
    folder = results.parent / "evaluations" / "split=validation"
    folder.mkdir(parents=True)
    results.rename(folder / "results.json")
    assert collect([locate(folder)])[0][0].example.workdir == locate(folder)
