"""The scores that need no decoder, against plain loops and their invariances."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from PIL import Image
from scipy.stats import ortho_group

from interp_jax import Sequences, evaluate
from interp_jax.evaluation.latent_scores import turning_angles
from interp_jax.interpolate import linear

LINEAR = {"interpolators": {"linear": linear}, "triplets": 60}


def walks(period=None):
    rng = np.random.default_rng(0)
    t, group = rng.uniform(0, 10, 96), np.repeat(np.arange(4), 24)
    return Sequences(rng.normal(size=(96, 4)), t, group, kind="arrays", period=period)


@pytest.mark.parametrize("period", [None, 10.0])
def test_the_scores_equal_a_plain_loop(period):
    data = walks(period)
    results = evaluate(np.tanh, None, data, **LINEAR)
    triplets = results.triplets
    for name, z in (("linear", np.tanh(data.x)), ("pixels", data.x), ("nearest", np.tanh(data.x))):
        for row, (first, middle, last) in enumerate(triplets.items):
            own = [i for i in np.unique(triplets.items) if data.group[i] == data.group[middle]]
            lam = float(triplets.lam[row] > 0.5) if name == "nearest" else triplets.lam[row]
            guess = (1 - lam) * z[first] + lam * z[last]
            relative = np.sum((guess - z[middle]) ** 2) / z[own].var(0).sum()
            off = abs(data.t[min(own, key=lambda i: np.sum((z[i] - guess) ** 2))] - data.t[middle])
            off = min(off, period - off) if period else off
            found = [results.scores[name][m][row] for m in ("latent_relative_error", "t_error")]
            assert_allclose(found, [relative, off / triplets.span[row]], rtol=1e-4, atol=1e-9)


def test_scaling_shifting_and_rotating_the_codes_changes_nothing():
    turn = ortho_group.rvs(4, random_state=0)
    moved = evaluate(lambda x: 50 * x @ turn + 7, None, walks(), **LINEAR)
    for metric, values in moved.scores["linear"].items():
        assert_allclose(values, moved.scores["pixels"][metric], rtol=1e-3)
    curvature = moved.latent["curvature"]
    assert curvature["codes"]["mean"] == pytest.approx(curvature["pixels"]["mean"], 1e-4)


def test_codes_that_are_linear_in_t_are_perfect_and_straight():
    t = np.tile(np.linspace(0, 3, 24), 4)
    data = Sequences(np.c_[np.cos(t), np.sin(t)], t, np.repeat(np.arange(4), 24), kind="arrays")
    results = evaluate(lambda x: np.arctan2(x[:, 1:], x[:, :1]), None, data, **LINEAR)
    assert results.mean("linear", "t_error").mean == 0
    assert results.mean("linear", "latent_relative_error").mean < 1e-10
    assert results.latent["curvature"]["codes"]["mean"] == 0
    assert str(results).startswith("Yes: the model beats the strongest no-model row (pixels)")


@pytest.mark.slow
def test_the_curvature_of_natural_clips_is_the_published_one(real_data):
    angles = {}
    for folder in real_data("straightening-clips").iterdir():
        files = sorted(folder.iterdir(), key=lambda file: (len(file.name), file.name))
        frames = (Image.open(f).resize((256, 256), Image.Resampling.LANCZOS) for f in files)
        angles[folder.name] = turning_angles([np.atleast_3d(f)[..., 0] for f in frames]).mean()
    found = [angles["water"], angles["bees"], np.mean(list(angles.values()))]
    assert_allclose(found, [42.09, 104.84, 82.82], atol=0.02)
