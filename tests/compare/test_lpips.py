"""LPIPS's bookkeeping, and the path scores. test_torchvision_peers.py checks LPIPS's values."""

import numpy as np
import pytest
from hub_models import narrow_vgg
from numpy.testing import assert_allclose

from interp_jax.errors import InputError
from interp_jax.evaluation import lpips
from interp_jax.evaluation.path_scores import even_speed, path_scores

IMAGES = np.random.default_rng(0).random((6, 16, 16, 3), np.float32)


@pytest.fixture(scope="module")
def backbone(tmp_path_factory):
    return narrow_vgg(tmp_path_factory.mktemp("vgg"))


def test_it_is_a_symmetric_distance_whatever_is_cached(backbone):
    first, second = IMAGES[:5], IMAGES[1:]
    metric = lpips.LPIPS(backbone)
    distances = metric(first, second)
    assert distances.min() > 1e-4
    assert not metric(second, second).any()
    assert_allclose(metric(second, first), distances, rtol=1e-5)
    assert_allclose(lpips.LPIPS(backbone, cache_bytes=0)(first, second), distances, rtol=1e-5)
    assert_allclose(metric.along(IMAGES), distances, rtol=1e-5)


def test_a_true_images_features_are_computed_once(backbone, monkeypatch):
    metric, counts = lpips.LPIPS(backbone), []
    features = metric._features
    monkeypatch.setattr(metric, "_features", lambda x: counts.append(len(x)) or features(x))
    for truth in ([0, 1, 1], [2, 2, 2], [1, 0, 2]):
        metric(IMAGES[3:], IMAGES[truth])
    assert sum(counts) == 9 + 3


def test_unusable_images_and_weights_are_refused(backbone, tmp_path):
    with pytest.raises(InputError, match="at least 16 pixels"):
        lpips.LPIPS(backbone)(IMAGES[:, :15], IMAGES[:, :15])
    with pytest.raises(InputError, match="cannot read VGG16"):
        lpips.LPIPS(tmp_path)


def test_path_scores_equal_their_definitions():
    steps = np.vstack([[1, 2, 3, 6], np.random.default_rng(0).random((5, 4))])
    gini = np.abs(steps[:, None] - steps[..., None]).mean((1, 2)) / (2 * steps.mean(1))
    scores = path_scores(steps)
    assert_allclose([values[0] for values in scores.values()], [12, 3.5, 2 / 3])
    assert_allclose(scores["smoothness"], 1 - gini)
    assert path_scores(np.zeros(3))["smoothness"] == 1


def test_even_speed_inverts_the_distance_travelled_and_keeps_the_ends():
    lam = np.linspace(0, 1, 5)
    assert even_speed(lam, np.array([1, 2, 3, 6]), 5).tolist() == [0, 0.5, 0.75, 0.875, 1]
    assert even_speed(lam, np.array([0, 1, 1, 0]), 3).tolist() == [0, 0.5, 1]
    assert even_speed(lam, np.zeros(4), 3).tolist() == [0, 0.5, 1]
