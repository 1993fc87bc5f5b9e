"""The intervals' coverage, by simulation on triplets that share objects and items."""

import numpy as np
import pytest
from scipy import signal, stats

from interp_jax import Sequences
from interp_jax.data.triplets import sample_triplets
from interp_jax.evaluation.intervals import Units, estimate, ratio
from interp_jax.evaluation.results import Results
from interp_jax.evaluation.scoreboard import Scoreboard

TRIALS = 600


def design(objects, views, count):
    t, group = np.tile(np.arange(views), objects), np.repeat(np.arange(objects), views)
    triplets = sample_triplets(Sequences(np.zeros((len(t), 1, 1)), t, group), "all", count, 0)
    return triplets, Units(group[triplets.items[:, 0]], triplets.items)


def scores_around_zero(units, rng):
    """An effect of the object (if there are several), of each item, and of the triplet."""
    objects = rng.normal(size=units.objects.max() + 1) * (not units.one_object)
    items = rng.normal(size=units.items.max() + 1)
    noise = rng.normal(size=len(units.items))
    return objects[units.objects] + items[units.items] @ [0.5, 1, 0.5] + noise


@pytest.mark.parametrize(("objects", "views"), [(1, 50), (1, 15), (2, 15), (5, 15), (20, 15)])
def test_coverage_is_95_percent(objects, views):
    _, units = design(objects, views, 2000)
    rng = np.random.default_rng(0)
    samples = [scores_around_zero(units, rng) for _ in range(TRIALS)]
    assert 0.925 <= np.mean([estimate(values, units).sign == 0 for values in samples]) <= 0.985
    # Treating the triplets as independent would not do.
    assert np.mean([stats.ttest_1samp(values, 0).pvalue > 0.05 for values in samples]) < 0.5


def test_several_objects_give_scipys_t_interval_on_their_means():
    _, units = design(4, 6, 50)
    values = np.random.default_rng(0).normal(size=50)
    means = [values[units.objects == index].mean() for index in range(4)]
    truth = stats.ttest_1samp(means, 0).confidence_interval()
    assert estimate(values, units) == pytest.approx((np.mean(means), *truth))


def test_one_triplet_has_no_interval():
    assert estimate(np.array([2.0]), design(1, 3, 1)[1]) == (2, None, None)


def test_equal_methods_rarely_show_a_real_lead_for_the_best():
    _, units = design(10, 8, 200)
    rng, alarms = np.random.default_rng(0), []
    for _ in range(200):
        scores = {name: {"mse": scores_around_zero(units, rng)} for name in "abcdefgh"}
        results = Scoreboard({}, {}, units, scores)
        best, *others = results.rivals("mse")
        alarms.append(any(results.difference(name, best, "mse").sign for name in others))
    assert np.mean(alarms) <= 0.06


@pytest.mark.parametrize("split_by", ["view", "gap"])
@pytest.mark.parametrize("correlation", [0, 0.5, 0.9])
def test_coverage_holds_on_a_video_whose_neighbouring_frames_are_alike(split_by, correlation):
    rng, by_blocks, by_items = np.random.default_rng(0), [], []
    for seed in range(20):
        data = Sequences(np.zeros((120, 1, 1)), np.arange(120), split_by=split_by, seed=seed)
        items = sample_triplets(data, "test", 500, seed).items
        units = Units.along_t(data, items, "test")
        for _ in range(TRIALS // 20):
            frames = signal.lfilter([1], [1, -correlation], rng.normal(size=200))[80:]
            values = frames[items] @ [0.5, 1, 0.5] + rng.normal(size=len(items))
            by_blocks.append(estimate(values, units).sign == 0)
            by_items.append(estimate(values, units._replace(blocks=None)).sign == 0)
    assert 0.9 <= np.mean(by_blocks) <= 0.985
    assert correlation < 0.9 or np.mean(by_items) < 0.8


@pytest.mark.parametrize(("objects", "views"), [(1, 50), (2, 15), (5, 15), (20, 15)])
def test_the_ratio_of_two_equally_good_methods_skewed_errors_covers_1(objects, views):
    _, units = design(objects, views, 500)
    rng, covered = np.random.default_rng(0), []
    for _ in range(TRIALS):
        shared, *own = (scores_around_zero(units, rng) for _ in range(3))
        found = ratio(*np.exp(0.5 * shared + 0.2 * np.array(own)), units, 1)
        covered.append(found.low <= 1 <= found.high)
    assert 0.925 <= np.mean(covered) <= 0.985


def outcome(ours, theirs, triplets, units):
    scores = {f"method {k}": {"mse": own} for k, own in enumerate(ours)}
    scores |= {name: {"mse": own} for name, own in zip(("nearest", "flow"), theirs, strict=True)}
    protocol = {"primary_metric": "mse", "question": ""}
    return Results({}, protocol, units, scores, triplets, {}, [])._verdict("mse")["outcome"]


def test_equal_rows_rarely_get_a_significant_verdict():
    triplets, units = design(6, 8, 100)
    rng, outcomes = np.random.default_rng(0), []
    for _ in range(200):
        errors = np.exp([0.3 * scores_around_zero(units, rng) for _ in range(5)])
        outcomes.append(outcome(errors[:3], errors[3:], triplets, units))
    assert sum(own not in ("beats", "loses") for own in outcomes) >= 0.94 * len(outcomes)


def test_a_steady_factor_and_a_steady_gap_are_both_significant_on_two_objects():
    triplets, units = design(2, 8, 40)
    theirs = np.where(units.objects, 1.0, 50.0)
    assert outcome([theirs / 3], [theirs, theirs], triplets, units) == "beats"
    assert outcome([theirs + 9000], [theirs, theirs], triplets, units) == "loses"


def test_a_large_gap_that_two_objects_cannot_prove_is_not_called_a_tie():
    triplets, units = design(2, 8, 40)
    theirs = np.where(units.objects, 1.0, 3.0)
    for factors, expected in [((2.5, 5), "behind"), ((0.2, 0.4), "ahead"), ((0.9, 1.05), "tie")]:
        ours = theirs * np.where(units.objects, *factors)
        assert outcome([ours], [theirs, theirs], triplets, units) == expected
