"""`evaluate`, on models whose scores are known, and its metrics against scikit-image."""

import json
import subprocess
import sys

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.distance import cosine
from skimage.metrics import peak_signal_noise_ratio, structural_similarity

from interp_jax import InputError, Sequences, evaluate
from interp_jax.evaluation import codes
from interp_jax.evaluation.metrics import latent_metrics
from interp_jax.interpolate import linear
from interp_jax.items.image_metrics import image_metrics
from interp_jax.items.kind import one_array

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
    assert str(results).startswith("Yes: the model beats the strongest no-model row (lookup)")
    gaps = results.to_dict()["against_baselines"]["methods"]
    assert all(gaps[name]["low"] > 0 for name in ("nearest", "crossfade", "flow"))


def test_a_collapsed_model_is_called_out(data):
    grey = np.full((1, 12, 12, 3), 0.5)
    results = evaluate(lambda x: x[:, 0, 0] * 0, lambda z: grey[[0] * len(z)], data, **LINEAR)
    assert results.to_dict()["latent"]["collapsed"]
    assert "COLLAPSED" in str(results)
    assert str(results).startswith("No: the model LOSES to")
    gaps = results.to_dict()["against_baselines"]["methods"].values()
    assert all(gap["high"] < 0 for gap in gaps)


def test_each_item_is_encoded_once_and_two_again_to_see_that_the_codes_repeat(data):
    seen = []
    evaluate(lambda x: seen.extend(map(bytes, x)) or x, same, data, triplets=60, batch_size=5)
    assert seen[-2:] == seen[:2]
    assert sorted(seen[:-2]) == sorted(
        bytes(data.x[i] / np.float32(255)) for i in data.indices("test")
    )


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
    assert len(results["methods"]) == 11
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
        (same, lambda z: np.where(z == z.max(), np.inf, z), "not finite"),
        (lambda x: x + np.random.default_rng().normal(0, 0.05, x.shape), same, "stochastic"),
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


def test_an_infinite_pixel_between_the_ends_is_not_clipped_away(data):
    overflow = {"overflow": lambda z1, z2, lam: np.where(z1 == z1.max(), np.inf, z1)}
    with pytest.raises(InputError, match="the overflow row"):
        evaluate(same, same, data, interpolators=overflow, triplets=30)


def test_a_decoder_in_minus_one_to_one_is_refused_on_pale_pictures_and_a_grey_one_is_not(data):
    pale = Sequences(160 + data.x // 4, data.t, data.group)
    with pytest.raises(InputError, match=r"seems to return pixels in \[-1, 1\]"):
        evaluate(same, lambda z: 2 * z - 1, pale, **LINEAR)
    assert evaluate(same, lambda z: 0.35 + 0 * z, pale, **LINEAR).latent["collapsed"]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"data": "photos/"}, "load_data"),
        ({"encode": "model"}, "encode must be a function"),
        ({"interpolators": ["linear"]}, "must map names to functions"),
        ({"interpolators": {"flow": linear}}, "name none of them"),
        ({"triplets": "100"}, "triplets must be a whole number"),
        ({"batch_size": 2.5}, "batch_size must be a whole number"),
        ({"split": "val"}, "unknown split"),
        ({"metrics": {"mine": lambda a, b: np.mean(a - b)}}, "one number for each item"),
        ({"metrics": {"mse": lambda a, b: a[:, 0, 0, 0]}}, "named 'mse' already"),
        ({"higher_is_better": ["mine"]}, "not among metrics"),
    ],
)
def test_mistyped_arguments_are_named(data, changes, message):
    with pytest.raises(InputError, match=message):
        evaluate(**{"encode": same, "decode": same, "data": data, **LINEAR, **changes})


def test_a_model_that_is_not_jax_decodes_only_what_is_scored(data):
    sizes = []
    options = LINEAR | {"triplets": 4}
    results = evaluate(same, lambda z: sizes.append(len(z)) or z, data, **options)
    assert sizes == [len(set(results.triplets.items[:, 1])), 1, 4]  # 1 is the mean code


def test_scoring_uses_full_precision(data):
    seen = set()
    evaluate(same, lambda z: seen.add(jax.config.jax_default_matmul_precision) or z, data, **LINEAR)
    assert seen == {"highest"}


def test_codes_kept_on_an_accelerator_give_the_same_scores(data, monkeypatch):
    on_host = evaluate(jnp.sqrt, jnp.square, data, **LINEAR)
    monkeypatch.setattr(codes, "_has_own_memory", lambda: True)
    resident = evaluate(jnp.sqrt, jnp.square, data, **LINEAR)
    assert resident.to_dict() == on_host.to_dict()


def test_evaluate_uses_every_device_and_imports_no_training_or_plotting_library():
    script = """
import sys, jax, jax.numpy as jnp, numpy as np, interp_jax
jax.config.update("jax_num_cpu_devices", 2)
interp_jax.load_data(image_size=8)
data, used = interp_jax.Sequences(np.arange(40) ** 2, np.arange(40), kind="arrays"), set()
decode = lambda z: used.update(z.devices()) or z**2
options = {"interpolators": {"linear": interp_jax.interpolate.linear}, "batch_size": 8}
assert interp_jax.evaluate(jnp.sqrt, decode, data, **options).mean("linear", "mae").mean < 1e-3
assert len(used) == 2, used
assert not {"flax", "optax", "matplotlib"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_integer_codes_get_a_clear_word_whether_or_not_they_can_be_decoded(data):
    def indices(x):
        return np.rint(9 * x).astype(int)

    with pytest.warns(UserWarning, match="integer codes"):
        results = evaluate(indices, lambda z: z / 9, data, **LINEAR)
    assert "VQ model's codebook" in " ".join(str(results).split())
    with pytest.warns(UserWarning, match="integer"), pytest.raises(InputError, match="VQ model"):
        evaluate(indices, lambda z: np.linspace(0, 1, 10)[z], data, **LINEAR)


def test_a_few_triplets_are_not_padded_to_a_whole_batch_for_ones_own_metric(data):
    sizes = set()
    metrics = {"mine": lambda prediction, truth: sizes.add(len(truth)) or truth[:, 0, 0, 0]}
    evaluate(jnp.asarray, same, data, metrics=metrics, **LINEAR)
    assert max(sizes) == LINEAR["triplets"]
