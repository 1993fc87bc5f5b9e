"""Seeds that train together under vmap give what they give alone."""

import math

import numpy as np
import pytest
from numpy.testing import assert_allclose

import interp_jax
from interp_jax import sweep
from interp_jax.config import load_config, override
from interp_jax.errors import Diverged
from interp_jax.experiment import job


def losses(workdir):
    return [row["loss"] for row in interp_jax.load(workdir).history]


@pytest.fixture
def team_sizes(monkeypatch):
    sizes, train = [], job.train
    monkeypatch.setattr(job, "train", lambda *a: (sizes.append(len(a[1])), train(*a)))
    return sizes


def graph_config(folder):
    rows = np.c_[np.random.default_rng(0).integers(0, 12, (40, 2)), np.arange(40)]
    np.savetxt(folder / "edges.txt", rows, "%d")
    changes = {"data.path": str(folder / "edges.txt"), "data.snapshots": 40, "train.log_every": 1}
    changes |= {"model.latent_dim": 4, "model.hidden_dim": 4, "iat.loss": "mlp_decode"}
    return override(load_config("graph:small"), changes)


@pytest.mark.parametrize(
    "kind",
    ["vae", *(pytest.param(k, marks=pytest.mark.slow) for k in ("graph", "vmf", "gan", "pose"))],
)
def test_seeds_train_and_resume_together_as_alone(kind, tiny_config, team_sizes, tmp_path):
    images = tiny_config({"model.name": kind, "eval.interpolators": ""})
    config = graph_config(tmp_path) if kind == "graph" else images

    def run(seed, steps, name):
        return override(config, {"seed": seed, "train.steps": steps}), f"{tmp_path}/{name}{seed}"

    job.train_together([run(seed, 3, "team") for seed in (0, 1)])
    job.train_together([run(seed, 6, "team") for seed in (0, 1, 2)])
    job.train_together([run(1, 6, "alone")])
    assert team_sizes == [2, 2, 1, 1]
    team, alone, other = (losses(tmp_path / name) for name in ("team1", "alone1", "team0"))
    assert_allclose(team, alone, rtol=1e-3)
    assert math.dist(team, alone) < 0.05 * math.dist(team, other)


@pytest.mark.slow
def test_a_sweep_finishes_the_other_seeds_if_one_diverges(tiny_settings, tmp_path, monkeypatch):
    train, teams = job.train, []

    def failing(objective, members, schedule):
        teams.append([member.seed for member in members])
        if 0 in teams[-1]:
            raise Diverged("no luck")
        train(objective, members, schedule)

    monkeypatch.setattr(job, "train", failing)
    flags = ["--config=images", "--sweep=interpolators", "--seeds=2", "--together", "--trial=0"]
    flags += [f"--root={tmp_path}", *(f"--config.{k}={v}" for k, v in tiny_settings.items())]
    with pytest.raises(SystemExit, match="seed 0: no luck"):
        sweep.main(flags)
    assert teams == [[0, 1], [0], [1]]
    assert len(list(tmp_path.glob("*/results.json"))) == 1
