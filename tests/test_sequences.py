"""Splits and triplets, against brute force."""

import copy
import itertools

import numpy as np
import pytest
from scipy import stats

from interp_jax import InputError, Sequences
from interp_jax.data.triplets import sample_triplets


def blank(t, group=None, **options):
    return Sequences(np.zeros((len(t), 2, 2), np.uint8), t, group, **options)


def chairs(objects=20, **options):
    angles = np.random.default_rng(0).uniform(0, 180, 60)
    return blank(np.tile(angles, objects), np.repeat(np.arange(objects), 60), **options)


def test_each_object_is_split_30_15_15():
    data = chairs()
    for split, count in (("train", 30), ("validation", 15), ("test", 15)):
        assert set(np.unique(data.group[data.indices(split)], return_counts=True)[1]) == {count}


def test_the_split_follows_the_seed_and_nothing_else():
    data = chairs()
    order = np.random.default_rng(1).permutation(len(data))
    assert (blank(data.t[order], data.group[order]).split == data.split[order]).all()
    assert (chairs(objects=3).split == data.split[:180]).all()
    assert (chairs(seed=1).split != data.split).any()


def test_views_with_one_t_share_a_split():
    split = blank(np.r_[0:360:10, 360:720:10], period=360).split
    assert (split[:36] == split[36:]).all()


def test_triplets_stay_in_one_object_and_split_and_are_spread_evenly():
    data = chairs()
    triplets = sample_triplets(data, "test", 2000, seed=0)
    assert len(np.unique(triplets.items, axis=0)) == 2000
    assert (data.split[triplets.items] == "test").all()
    assert (data.group[triplets.items] == data.group[triplets.items[:, :1]]).all()
    assert (np.diff(data.t[triplets.items]) > 0).all()
    assert set(np.unique(data.group[triplets.items[:, 0]], return_counts=True)[1]) == {100}
    assert (sample_triplets(data, "test", 2000, seed=0).items == triplets.items).all()
    assert (sample_triplets(data, "test", 2000, seed=1).items != triplets.items).any()


@pytest.mark.parametrize("period", [None, 360])
@pytest.mark.parametrize("seed", range(5))
def test_asking_for_more_than_there_are_gives_each_valid_triplet_once(period, seed):
    t = np.random.default_rng(seed).choice(np.arange(0, 360, 15), 11, replace=False)

    def valid(a, b, c):
        if period is None:
            return t[a] < t[b] < t[c]
        return (t[b] - t[a]) % 360 < (t[c] - t[a]) % 360 < 180

    triplets = sample_triplets(blank(t, period=period), "all", 10_000, seed)
    truth = [trio for trio in itertools.permutations(range(11), 3) if valid(*trio)]
    assert sorted(map(tuple, triplets.items.tolist())) == truth
    assert (np.diff(triplets.t) > 0).all()
    assert (triplets.t % 360 == t[triplets.items]).all()


def test_triplets_are_equally_likely():
    data = blank(np.arange(6))
    drawn = np.concatenate([sample_triplets(data, "all", 4, seed).items for seed in range(300)])
    counts = np.unique(drawn, axis=0, return_counts=True)[1]
    assert len(counts) == 20
    assert stats.chisquare(counts).pvalue > 0.01


def test_a_short_object_leaves_its_share_to_the_others():
    data = blank(np.r_[0:3, 0:50], ["short"] * 3 + ["long"] * 50)
    groups = data.group[sample_triplets(data, "all", 100, 0).items[:, 0]]
    assert ((groups == "short").sum(), (groups == "long").sum()) == (1, 99)


def test_lam_is_zero_at_the_first_item():
    triplets = sample_triplets(blank([4, 0, 1]), "all", 1, 0)
    assert (triplets.lam.tolist(), triplets.nearer.tolist()) == ([0.25], [1])


def test_repeated_t_never_meets_in_a_triplet():
    triplets = sample_triplets(blank([0, 0, 1, 1, 2, 2, 3]), "all", 100, 0)
    assert (np.diff(triplets.t) > 0).all()


@pytest.mark.parametrize("views", [1, 2, 9])
def test_an_object_with_too_few_views_is_named(views):
    data = blank(np.r_[0:views, 0:40], ["stool"] * views + ["sofa"] * 40)
    with pytest.raises(InputError, match="'stool' has too few views"):
        sample_triplets(data, "test", 10, 0)


def test_dates_count_days():
    dates = np.array(["1970-01-02", "1970-02-01"], "datetime64[D]")
    assert blank(dates).t.tolist() == [1, 31]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"x": np.zeros((4, 3, 8, 8))}, r"shape \(4, 3, 8, 8\)"),
        ({"x": np.full((4, 8, 8), 255.0)}, r"must be in \[0, 1\]"),
        ({"x": np.full((4, 8, 8), np.nan)}, "nan"),
        ({"x": np.zeros((4, 8, 8), int)}, "int64"),
        ({"t": [0, 1, 2]}, "x holds 4 items"),
        ({"t": [0, 1, np.nan, 3]}, "item 2"),
        ({"t": list("abcd")}, "must hold numbers"),
        ({"split": ["dev"] * 4}, "'dev'"),
        ({"period": -1}, "positive"),
        ({"fractions": (0.5, 0.5, 0.5)}, "sum to 1"),
    ],
)
def test_bad_arrays_are_refused_with_the_cause(changes, message):
    with pytest.raises(InputError, match=message):
        Sequences(**{"x": np.zeros((4, 8, 8)), "t": np.arange(4), **changes})


@pytest.mark.parametrize("count", [5, 9, 11, 12, 24, 61, 120, 200, 1001])
@pytest.mark.parametrize("period", [None, 1.0])
def test_held_out_stretches_lie_between_training_items_and_hold_whole_triplets(count, period):
    for seed in range(10):
        data = blank(np.arange(count) / count, split_by="gap", period=period, seed=seed)
        runs = [(name, len(list(run))) for name, run in itertools.groupby(data.split)]
        assert [name == "train" for name, _ in runs] == [True, False] * (len(runs) // 2) + [True]
        assert all(abs(length - max(3, count / 8)) <= 0.5 for _, length in runs[1::2])
        assert count < 24 or abs(len(data.indices("test")) / count - 0.25) < 0.03
        for first, _, last in sample_triplets(data, "test", 50, seed).items:
            assert first < last
            assert set(data.split[first:last]) == {"test"}


def test_the_length_of_a_stretch_can_be_set():
    data = blank(np.arange(120), split_by="gap", gap_items=25)
    assert np.diff(data.indices("test")).tolist() == [1] * 24
    with pytest.raises(InputError, match="gap_items is 119"):
        blank(np.arange(120), split_by="gap", gap_items=119)


def test_auto_holds_out_stretches_of_few_objects_and_recognises_them_in_a_given_split():
    assert [chairs(n, split_by="auto").split_by for n in (1, 3, 4)] == ["gap", "gap", "view"]
    assert chairs(1, split_by="auto", split_version=1).split_by == "view"
    for by in ("view", "gap"):
        data = chairs(2, split_by=by)
        assert blank(data.t, data.group, split=data.split, split_by="auto").split_by == by


@pytest.mark.parametrize("split_by", ["view", "gap"])
def test_a_turntable_of_twelve_views_always_has_triplets(split_by):
    t, group = np.tile(np.arange(0, 360, 30), 20), np.repeat(np.arange(20), 12)
    for seed in range(10):
        data = blank(t, group, period=360, seed=seed, split_by=split_by)
        for split in ("validation", "test"):
            assert len(set(data.group[sample_triplets(data, split, 99, 0).items[:, 0]])) == 20


def test_dates_are_described_as_dates():
    hours = np.datetime64("2020-02-28T06:00") + np.arange(9) * np.timedelta64(90, "m")
    assert "t from 2020-02-28 06:00 to 2020-02-28 18:00" in repr(blank(hours))
    days = blank(np.arange(9), time_unit="days", time_origin=365)
    assert "t from 1971-01-01 to 1971-01-09" in repr(days)


def test_a_fingerprint_is_recognised_whether_names_were_read_as_text_or_as_integers():
    numbers = np.repeat([1, 30], 12)
    as_numbers, as_text, other = (
        blank(np.tile(np.arange(12), 2), group)
        for group in (numbers, list(map(str, numbers)), numbers + 1)
    )
    assert as_numbers.has_fingerprint(as_text.fingerprint)
    assert as_text.has_fingerprint(as_numbers.fingerprint)
    assert not other.has_fingerprint(as_numbers.fingerprint)
    assert copy.deepcopy(other).fingerprint == other.fingerprint
