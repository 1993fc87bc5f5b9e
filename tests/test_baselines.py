"""The `lookup` and `flow` rows, against plain loops, closed forms and published values."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image
from scipy import ndimage
from scipy.spatial.distance import cdist

import interp_jax
from interp_jax import Sequences, evaluate
from interp_jax.data.triplets import sample_triplets
from interp_jax.evaluation.baselines import baselines
from interp_jax.graphs import Snapshots
from interp_jax.items import KINDS, images, similarity
from interp_jax.items.optical_flow import flow_between

FIRST = {"methods": {"first": lambda x1, x2, lam: x1}}


def plain_lookup(data, labelled, own, lam):
    free = [item for item in labelled if item not in own]
    first, last = (min(free, key=lambda i: np.sum((data.x[i] - data.x[e]) ** 2)) for e in own[::2])
    change = data.t[last] - data.t[first]
    if data.period:
        change = min(change, change - data.period, change + data.period, key=abs)
    track = sorted((i for i in free if data.group[i] == data.group[first]), key=lambda i: data.t[i])
    t = data.t[first] + lam * change
    return [np.interp(t, data.t[track], values, period=data.period) for values in data.x[track].T]


@pytest.mark.parametrize("period", [None, 10.0])
@pytest.mark.parametrize(("split", "labels"), [("test", None), ("test", 9), ("all", None)])
def test_lookup_equals_a_plain_loop(period, split, labels):
    rng = np.random.default_rng(0)
    t, group = rng.uniform(0, 10, 72), np.repeat(np.arange(3), 24)
    data = Sequences(rng.normal(1000, 1, (72, 5)), t, group, kind="arrays", period=period)
    labelled = rng.permutation(data.indices("train"))[:labels]
    triplets = sample_triplets(data, split, 50, 0)
    found = baselines(data, labelled, triplets.items[:, ::2])["lookup"](triplets)
    cases = zip(triplets.items, triplets.lam, strict=True)
    assert_allclose(found, [plain_lookup(data, labelled, *case) for case in cases], atol=1e-3)


def test_lookup_never_reads_the_scored_items_t(spots):
    data = Sequences(**spots())
    triplets = sample_triplets(data, "test", 30, 0)
    scrambled = np.where(data.split == "train", data.t, -5.0)
    other = Sequences(data.x, scrambled, data.group, data.split)
    rows = (baselines(own, data.indices("train"), triplets.items) for own in (data, other))
    assert_array_equal(*(row["lookup"](triplets) for row in rows))


def test_graphs_are_matched_by_eiou_in_blocks(monkeypatch):
    monkeypatch.setattr(similarity, "_ROWS_AT_ONCE", 7)
    rng = np.random.default_rng(0)
    present = rng.random((40, 90)) < rng.uniform(0.1, 0.9, (40, 1))
    x = Snapshots.of(*np.nonzero(1 - np.eye(10)), present, 10)
    found = KINDS["graphs"].most_similar(x, np.arange(10), np.arange(10, 40), 3)
    distances = cdist(present[:10], present, "jaccard")
    assert_allclose(np.take_along_axis(distances, found, 1), np.sort(distances[:, 10:])[:, :3])


def test_the_shortlist_for_large_data_finds_the_exact_matches(monkeypatch):
    data = interp_jax.load_data(image_size=64)
    search = (data.x, data.indices("test"), data.indices("train"), 1)
    exact = KINDS["images"].most_similar(*search)
    monkeypatch.setattr(images, "_EXACT_SEARCH", 0)
    assert_array_equal(KINDS["images"].most_similar(*search), exact)


def test_flow_follows_a_steady_shift():
    texture = ndimage.gaussian_filter(np.random.default_rng(0).random((80, 90, 3)), (2, 2, 0))
    texture = ((texture - texture.min()) / np.ptp(texture)).astype(np.float32)
    first, quarter, last = (texture[None, 8:72, start : start + 64] for start in (8, 9, 12))
    error = (flow_between(first, last, np.array([0.25])) - quarter)[:, 6:-6, 6:-6]
    assert np.mean(error**2) < 0.01 * np.mean((0.75 * first + 0.25 * last - quarter) ** 2)


@pytest.mark.parametrize("shape", [(1, 1, 1), (3, 200, 3), (130, 9, 1), (15, 64, 3), (33, 35, 3)])
def test_flow_has_exact_ends_at_any_size(shape):
    first, last = np.random.default_rng(0).integers(0, 256, (2, 1, *shape), np.uint8)
    frames = flow_between(first[[0] * 3], last[[0] * 3], np.array([0, 0.3, 1]))
    assert_allclose(frames[[0, 2]], np.concatenate([first, last]) / 255, atol=1e-6)
    assert 0 <= frames.min() <= frames.max() <= 1 + 1e-6


def test_flow_on_middlebury_at_full_size(real_data):
    psnr = []
    for folder in sorted(real_data("middlebury").iterdir()):
        a, b, c = (np.array(Image.open(folder / f"frame{k}.png").convert("RGB")) for k in range(3))
        error = flow_between(a[None], c[None], np.array([0.5]))[0] - b / 255
        psnr.append(-10 * np.log10(np.mean(error**2)))
    assert np.mean(psnr) >= 34.0


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "lookup", "fade"), [("", 0.035, 0.155), ("coil-100", 0.028, 0.064)]
)
def test_lookup_has_its_known_values(name, lookup, fade, real_data):
    data = interp_jax.load_data(name and real_data(name), image_size=64)
    results = evaluate(None, None, data, **FIRST)
    assert results.mean("lookup", "mse").mean == pytest.approx(lookup, abs=5e-4)
    assert results.mean("crossfade", "mse").mean == pytest.approx(fade, abs=5e-4)


def test_bare_triplets_are_scored_with_no_training_split(spots):
    results = evaluate(None, None, Sequences(**spots(objects=5, views=3)), **FIRST)
    assert list(results.scores) == ["first", "nearest", "crossfade", "flow"]
    assert len(results.triplets.items) == 5
