"""Analogies, swaps and geodesic rows, scored against ground truth."""

import json

import numpy as np
import pytest

from interp_jax import InputError, Sequences, evaluate_analogies, evaluate_swaps, train_and_evaluate
from interp_jax.evaluation.analogies import sample_analogies


def same(x):
    return x


@pytest.fixture(scope="module")
def additive():
    """Each image is its object's pattern plus its t's, so arithmetic on pixels is exact."""
    rng = np.random.default_rng(0)
    group, t = np.indices((8, 16)).reshape(2, -1)
    x = rng.uniform(0, 0.5, (8, 4, 4, 1))[group] + rng.uniform(0, 0.5, (16, 4, 4, 1))[t]
    return Sequences(x, t, group)


def test_an_analogy_joins_two_objects_at_two_values_of_t_in_one_split(additive):
    cases = sample_analogies(additive, "test", 20, 0)
    assert len(np.unique(cases, axis=0)) == 20
    group, t = additive.group[cases].T, additive.t[cases].T
    assert ((group[0] == group[1]) & (group[2] == group[3]) & (group[0] != group[2])).all()
    assert ((t[0] == t[2]) & (t[1] == t[3]) & (t[0] != t[1])).all()
    assert (additive.split[cases] == "test").all()


def test_the_plain_analogy_is_exact_when_attributes_add(additive):
    board = evaluate_analogies(same, same, additive)
    assert board.mean("plain", "mse").mean < 1e-12
    assert board.rivals("mse")[0] == "plain"
    source, truth = additive.x[board.units.items.T[2:]]
    assert board.scores["unchanged"]["mse"] == pytest.approx(
        4 * np.mean((source - truth) ** 2, (1, 2, 3)), rel=1e-5
    )


def test_swapping_beats_no_change_and_balancing_helps(additive):
    board = evaluate_swaps(same, same, additive)
    assert board.rivals("mse") == ["balanced", "plain", "unchanged"]
    assert "swaps from the test split" in str(board)


def test_objects_that_share_no_t_are_refused(additive):
    apart = Sequences(additive.x, np.arange(len(additive)), additive.group)
    for evaluate in (evaluate_analogies, evaluate_swaps):
        with pytest.raises(InputError, match="share values of t"):
            evaluate(same, same, apart)


@pytest.mark.slow
def test_path_rows_share_their_triplets_with_all_others(tiny_config, spots, tmp_path):
    np.savez(tmp_path / "a.npz", **spots(views=60))  # enough that objects share test values of t
    changes = {"eval.paths": "geodesic,realism", "eval.path_triplets": 9, "model.latent_dim": 2}
    changes |= {"train.steps": 300, "train.learning_rate": 0.01, "train.checkpoint_every": 300}
    changes |= {"data.path": str(tmp_path / "a.npz")}
    paths = train_and_evaluate(tiny_config(changes), tmp_path).extras["paths"]
    assert {len(row["mse"]) for row in paths.scores.values()} == {9}
    assert {"geodesic", "realism", "linear", "nearest"} <= set(paths.scores)
    assert (paths.scores["geodesic"]["mse"] != paths.scores["linear"]["mse"]).any()
    assert paths.mean("geodesic", "mse").mean < paths.mean("nearest", "mse").mean
    stored = json.loads((tmp_path / "results.json").read_text())
    assert 0 <= stored["paths"]["protocol"]["converged"]["geodesic"] <= 1
    assert "geodesic" in stored["analogies"]["methods"]
    page = (tmp_path / "report.html").read_text()
    assert all(title in page for title in ("Volume element", "Latent trajectories", "Traversals"))
