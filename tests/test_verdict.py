"""The verdict, on models whose merits are known."""

import json

import numpy as np
import pytest

from interp_jax import InputError, Sequences, evaluate
from interp_jax.graphs import Factors, Snapshots
from interp_jax.interpolate import linear

LINEAR = {"interpolators": {"linear": linear}, "triplets": 200}


def circles(objects=6, noise=0.0, **options):
    """Points on an arc, with the object's number as a third value."""
    t, group = np.tile(np.linspace(0, 3, 48), objects), np.repeat(np.arange(objects), 48)
    x = np.stack([np.cos(t), np.sin(t), 3.0 * group], 1)
    x[:, :2] += np.random.default_rng(0).normal(0, noise, (len(t), 2))
    return Sequences(x, t, group, kind="arrays", **options)


def polar(x):
    return np.stack([np.arctan2(x[:, 1] + 1e-6, x[:, 0]), x[:, 2]], 1)


def cartesian(z, radius=1.0):
    return np.stack([radius * np.cos(z[:, 0]), radius * np.sin(z[:, 0]), z[:, 1]], 1)


def first_line(results):
    return " ".join(str(results).split("\n\n")[0].split())


@pytest.mark.parametrize(
    ("split_by", "question"),
    [
        ("view", "new views of known objects"),
        ("gap", "unseen stretches"),
        ("object", "unseen objects"),
    ],
)
def test_the_answer_comes_first_and_names_the_question(split_by, question):
    results = evaluate(polar, cartesian, circles(12, split_by=split_by), **LINEAR)
    assert first_line(results).startswith("Yes: the model beats the strongest no-model row")
    assert f"on {question}, with " in first_line(results)
    assert results.to_dict()["verdict"]["question"] == question


def test_lookup_counts_against_a_model_unless_it_did_not_train_on_t():
    model = (polar, lambda z: cartesian(z, 0.85), circles(20))
    counted, shown = (evaluate(*model, trained_on_t=flag, **LINEAR) for flag in (True, False))
    assert "LOSES to the strongest no-model row (lookup)" in first_line(counted)
    assert "beats the strongest no-model row (crossfade)" in first_line(shown)
    assert "what the labels alone would give" in " ".join(str(shown).split())
    means = [counted.scores[row]["mse"].reshape(-1).mean() for row in ("linear", "lookup")]
    assert counted.to_dict()["verdict"]["error_ratio"]["mean"] == pytest.approx(
        np.divide(*means), 0.05
    )


def test_a_cross_fade_in_disguise_is_a_tie():
    results = evaluate(np.copy, np.copy, circles(), trained_on_t=False, **LINEAR)
    assert first_line(results).startswith("No, it is a tie")
    assert results.to_dict()["verdict"]["outcome"] == "tie"


def test_a_lead_in_tiny_units_is_not_mistaken_for_rounding():
    data = circles()
    tiny = Sequences(data.x * 1e-6, data.t, data.group, kind="arrays")
    model = (lambda x: polar(x * 1e6), lambda z: cartesian(z) * 1e-6)
    results = evaluate(*model, tiny, trained_on_t=False, **LINEAR)
    assert results.to_dict()["verdict"]["outcome"] == "beats"
    assert "e-14" in str(results)


def test_ones_own_metrics_are_scored_and_may_disagree():
    metrics = {
        "worst": lambda prediction, truth: np.abs(prediction - truth).max(1),
        "near_centre": lambda prediction, truth: -np.hypot(*prediction[:, :2].T),
    }
    data = circles()
    options = {"metrics": metrics, "higher_is_better": ["near_centre"], "trained_on_t": False}
    results = evaluate(polar, cartesian, data, **options, **LINEAR)
    gaps = data.x[results.triplets.nearer] - data.x[results.triplets.items[:, 1]]
    assert results.scores["nearest"]["worst"] == pytest.approx(np.abs(gaps).max(1))
    text = " ".join(str(results).split())
    assert "The metrics disagree, as others put a no-model row ahead: near_centre is" in text
    assert json.loads(json.dumps(results.to_dict()))["differences"]["worst"]["best"] == "linear"
    assert max(map(len, str(results).splitlines())) <= 100


def growing_graph(present=None):
    senders, receivers = np.nonzero(np.triu(np.ones((40, 40)), 1))
    born = np.random.default_rng(0).uniform(0, 400, len(senders))
    present = born[None] < 20 + np.arange(40)[:, None] if present is None else present(born)
    return Sequences(Snapshots.of(senders, receivers, present, 40), np.arange(40))


def test_a_weak_graph_model_whose_codes_triple_its_score_has_not_collapsed():
    rng = np.random.default_rng(0)
    data = growing_graph(lambda born: rng.random((40, len(born))) < 0.04)

    def encode(x):
        matrices = np.zeros((len(x), 40, 40), np.float32)
        matrices[:, x.senders, x.receivers] = x.present
        return matrices

    def decode(z):  # it finds the edges of the first two nodes alone
        logits = np.where(np.arange(40)[None, :, None] < 2, 20 * (z > 0.9), 0) - 10.0
        return Factors(logits, np.broadcast_to(np.eye(40), z.shape), np.zeros(len(z)))

    hits = {"hits": lambda prediction, truth: ((prediction > 0.5) * truth).sum((1, 2))}
    results = evaluate(encode, decode, data, metrics=hits, **LINEAR)
    latent, middles = results.latent, data.x[results.triplets.items[:, 1]]
    assert 2 * latent["mean_code"] < latent["own_code"] < 0.1 + 0.9 * latent["mean_code"]
    assert not latent["collapsed"]
    expected = middles.present[:, middles.senders < 2].sum(1)
    assert results.scores["reconstruction"]["hits"].tolist() == expected.tolist()


def test_snapshots_that_are_nearly_all_empty_are_refused():
    data = growing_graph(lambda born: np.arange(40)[:, None] == (born > 1e9) * 0)
    data = Sequences(data.x, data.t, split=["train"] * 20 + ["validation", "test"] * 10)
    with pytest.raises(InputError, match=r"nothing to interpolate.*data\.window"):
        evaluate(np.copy, np.copy, data)
