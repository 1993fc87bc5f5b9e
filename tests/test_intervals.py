"""The intervals' coverage, by simulation on triplets that share objects and items."""

import numpy as np
import pytest
from scipy import stats

from interp_jax import Sequences
from interp_jax.data.triplets import sample_triplets
from interp_jax.evaluation.intervals import Units, estimate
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
