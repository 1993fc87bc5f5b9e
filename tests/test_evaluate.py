"""`evaluate`, on models whose scores are known, and its metrics against scikit-image."""

import json

import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.distance import cosine
from skimage.metrics import peak_signal_noise_ratio, structural_similarity

from interp_jax import InputError, Sequences, evaluate
from interp_jax.evaluation.codes import one_array
from interp_jax.items.image_metrics import image_metrics
from interp_jax.evaluation.metrics import latent_metrics
from interp_jax.interpolate import linear

LINEAR = {"interpolators": {"linear": linear}, "triplets": 30}


def same(x):
    return x


@pytest.fixture(scope="module")
def data(spots):
    return Sequences(**spots())


@pytest.mark.parametrize("shape", [(11, 11, 1), (20, 33, 3)])
def test_image_metrics_equal_scikit_image(shape):
    rng = np.random.default_rng(0)
    truth = rng.integers(0, 256, (3, *shape), np.uint8)
    predicted = np.clip(truth / 255 + rng.normal(0, 0.2, truth.shape), 0, 1).astype(np.float32)
    scores = image_metrics(predicted, truth)
    window = {"gaussian_weights": True, "sigma": 1.5, "use_sample_covariance": False}
    for index, (a, b) in enumerate(zip(predicted.astype(float), truth / 255, strict=True)):
        ssim = structural_similarity(a, b, data_range=1, channel_axis=-1, **window)
        assert_allclose(scores["ssim"][index], ssim, atol=1e-5)
        assert_allclose(scores["psnr"][index], peak_signal_noise_ratio(b, a, data_range=1), 1e-5)
        assert_allclose(scores["mse"][index], np.mean(((2 * a - 1) - (2 * b - 1)) ** 2), 1e-5)


def test_an_exact_match_of_tiny_images_has_the_capped_psnr_and_no_ssim():
    x = np.zeros((1, 4, 4, 1), np.uint8)
    assert {name: v.item() for name, v in image_metrics(x, x).items()} == {"mse": 0, "psnr": 60}


def test_latent_metrics():
    z, truth = np.array([[1.0, 2], [0, 0], [0, 0]]), np.array([[3.0, -1], [1, 1], [0, 0]])
    scores = latent_metrics(z, truth)
    assert_allclose(scores["latent_mse"], [6.5, 1, 0])
    assert_allclose(scores["latent_cosine_distance"], [cosine(z[0], truth[0]), 1, 0], 1e-6)


def test_every_row_equals_a_plain_loop(data):
    results = evaluate(np.sqrt, np.square, data, **LINEAR, batch_size=7)
    for row, items in enumerate(results.triplets.items):
        (first, middle, last), (t1, t2, t3) = data.x[items] / 255, data.t[items]
        lam = (t2 - t1) / (t3 - t1)
        predictions = {
            "linear": ((1 - lam) * np.sqrt(first) + lam * np.sqrt(last)) ** 2,
            "nearest": first if lam < 0.5 + 1e-9 else last,
            "crossfade": (1 - lam) * first + lam * last,
            "reconstruction": middle,
        }
        for name, image in predictions.items():
            truth = 4 * np.mean((image - middle) ** 2)
            assert_allclose(results.scores[name]["mse"][row], truth, rtol=1e-4, atol=1e-9)


def test_a_latent_that_is_t_itself_interpolates_perfectly_and_beats_the_baselines():
    t = np.tile(np.random.default_rng(0).uniform(0, 1, 40), 6)

    def decode(z):
        return jnp.broadcast_to(z.reshape(-1, 1, 1, 1) ** 4, (len(z), 12, 12, 3))

    data = Sequences(decode(t), t, np.repeat(np.arange(6), 40))
    results = evaluate(lambda x: jnp.asarray(x[:, 0, 0, :1]) ** 0.25, decode, data, **LINEAR)
    assert results.mean("linear", "mse").mean < 1e-10
    assert "(linear) beats nearest and crossfade" in " ".join(str(results).split())


def test_a_collapsed_model_is_called_out(data):
    grey = np.full((1, 12, 12, 3), 0.5)
    results = evaluate(lambda x: x[:, 0, 0] * 0, lambda z: grey[[0] * len(z)], data, **LINEAR)
    assert results.to_dict()["latent"]["collapsed"]
    assert "COLLAPSED" in str(results)
    assert "LOSES to nearest and crossfade" in " ".join(str(results).split())


def test_each_item_is_encoded_once(data):
    seen = []
    evaluate(lambda x: seen.extend(map(bytes, x)) or x, same, data, triplets=60, batch_size=5)
    assert sorted(seen) == sorted(bytes(data.x[i] / np.float32(255)) for i in data.indices("test"))


def test_a_jax_encoder_gets_one_batch_size_and_the_same_scores(data):
    sizes = set()
    padded = evaluate(
        lambda x: sizes.add(len(x)) or jnp.asarray(x), same, data, batch_size=7, **LINEAR
    )
    plain = evaluate(same, same, data, batch_size=7, **LINEAR)
    assert sizes == {7}
    assert_allclose(padded.scores["linear"]["mse"], plain.scores["linear"]["mse"], rtol=1e-5)


def test_the_layout_of_the_results(data):
    results = json.loads(json.dumps(evaluate(same, same, data).to_dict(), allow_nan=False))
    assert (results["data"]["items"], results["data"]["groups"]) == (72, 3)
    assert len(results["methods"]) == 9
    for row in results["methods"].values():
        assert all(score["low"] <= score["mean"] <= score["high"] for score in row.values())
    assert sum(entry["triplets"] for entry in results["by_span"]) == 60
    assert "reconstruction" not in results["differences"]["mse"]["methods"]
    assert not results["latent"]["collapsed"]


def test_methods_that_differ_by_rounding_alone_are_not_told_apart(data):
    results = evaluate(same, same, data)
    assert results.difference("linear", "crossfade", "mse") == (0, 0, 0)
    assert results.difference("linear", "normalised", "latent_cosine_distance") == (0, 0, 0)


@pytest.mark.parametrize(
    ("encode", "decode", "message"),
    [
        (same, lambda z: z.transpose(0, 3, 1, 2), "channels last"),
        (same, lambda z: 2 * z - 1, r"floats in \[0, 1\]"),
        (same, lambda z: 255 * z, r"floats in \[0, 1\]"),
        (same, lambda z: z * np.nan, "not finite"),
        (lambda x: (x, x), same, "returned a tuple"),
        (lambda x: x[:1], same, "for a batch of"),
        (lambda x: x * np.nan, same, "not finite"),
    ],
)
def test_a_model_with_the_wrong_outputs_is_refused(data, encode, decode, message):
    with pytest.raises(InputError, match=message):
        evaluate(encode, decode, data, **LINEAR)


def test_what_a_users_function_returns_is_safe_from_its_next_call():
    buffer = np.zeros((2, 3), np.float32)
    taken = one_array(buffer, "decode")
    buffer += 1
    assert not taken.any()
