"""Every model through the main job: trained, loaded, sampled and scored, on any device count."""

import json

import jax
import numpy as np
import pytest
import scipy.sparse
from numpy.testing import assert_allclose

import interp_jax
from interp_jax import InputError, train_and_evaluate
from interp_jax.config import base
from interp_jax.data.readers.registry import read_data
from interp_jax.experiment import assembly
from interp_jax.nn.shard import DEVICE_AXIS

MODELS = {
    "vmf": {},
    "hvae": {},
    "lvae": {},
    "vlae": {"model.layers": 2},
    "dip": {"model.dip": "ii"},
    "mlvae": {"model.group_size": 3},
    "semi": {"model.labels": 9},
    "semi by object": {"model.label": "group"},
    "bigan": {},
    "gan": {"model.prior": "uniform", "eval.inference_steps": 3},
    "pose": {},
    "warp": {"model.widths": base().model.widths, "model.latent_dim": base().model.latent_dim},
}
ROWS = {
    "vmf": ["slerp"],
    "gan": ["linear"],
    "semi by object": ["linear", "slerp"],
    "pose": ["linear", "slerp", "own"],
    "warp": ["linear", "slerp", "own"],
}


def settings_of(name):
    return {
        "model.name": name.split()[0],
        "eval.interpolators": "linear,slerp,normalised",
        **MODELS[name],
    }


@pytest.mark.slow
@pytest.mark.parametrize("name", MODELS)
def test_a_model_is_trained_scored_and_loaded(name, tiny_config, tmp_path):
    results = train_and_evaluate(tiny_config(settings_of(name)), tmp_path)
    saved, run = json.loads((tmp_path / "results.json").read_text()), interp_jax.load(tmp_path)
    rows = ROWS.get(name, ["linear", "slerp", "normalised"])
    assert list(saved["methods"]) == [
        *rows,
        "nearest",
        "crossfade",
        "flow",
        "lookup",
        "reconstruction",
    ]
    assert {*saved["model"]["left_out"], *rows} >= {"linear", "slerp", "normalised"}
    assert all(reason in " ".join(str(results).split()) for reason in run.left_out.values())

    assert ("lookup" in saved["protocol"]["unranked"]) == (name not in ("semi", "pose", "warp"))

    again = interp_jax.evaluate(
        run.encode, run.decode, run.read_data(), interpolators=run.interpolators, triplets=30
    )
    assert_allclose(again.mean(rows[-1], "mse").mean, results.mean(rows[-1], "mse").mean, rtol=1e-3)
    if run.model.generative:
        images = run.sample(jax.random.key(0), 3)
        assert images.shape == (3, 12, 12, 3)
        assert np.ptp(images, axis=0).max() > 0
    if bounds := saved["model"].get("likelihood"):
        assert bounds["log_likelihood"]["mean"] > bounds["elbo"]["mean"]
    assert bool(bounds) == (name not in ("gan", "bigan", "pose", "warp"))
    if name == "vmf":
        z = run.encode(run.read_data().x[:2])
        path = run.interpolators["slerp"](z[0], z[1], np.linspace(0, 1, 9))
        assert_allclose(np.linalg.norm(path, axis=1), 1, atol=1e-5)


@pytest.mark.parametrize("name", MODELS)
def test_the_loss_is_the_same_on_any_number_of_devices(name, tiny_config):
    """Three stand-in devices do not divide the batch of 8, nor its groups."""
    config = tiny_config(settings_of(name))
    data, key = read_data(config.data, 0), jax.random.key(0)
    objective = assembly.build_objective(config, data.summary())
    visible = jax.device_put(assembly.training_data(config, data))
    rng, shapes = np.random.default_rng(0), jax.eval_shape(objective.init, visible, key)
    variables = jax.device_put(
        jax.tree.map(lambda s: rng.normal(0, 0.2, s.shape).astype(s.dtype), shapes)
    )

    def parts(devices):
        loss = jax.vmap(
            lambda _: objective.loss(variables, visible, key, jax.numpy.array(700))[0],
            axis_name=DEVICE_AXIS,
        )
        return jax.jit(loss)(np.zeros(devices))

    one, three = parts(1), parts(3)
    assert set(one) == set(objective.parts)
    for part in objective.parts:
        assert_allclose(three[part], np.tile(one[part], 3), rtol=2e-4, equal_nan=False)


def test_images_without_a_t_get_the_scores_that_apply(tiny_config, spots, tmp_path):
    arrays = spots(channels=1)
    np.savez(tmp_path / "a.npz", x=arrays["x"], label=arrays["group"])
    changes = {"data.path": str(tmp_path / "a.npz"), "model.name": "semi", "model.labels": 6}
    changes |= {"model.network": "mlp", "model.widths": "32,", "model.likelihood": "bernoulli"}
    changes |= {"train.steps": 300, "train.checkpoint_every": 300, "train.learning_rate": 0.01}
    results = train_and_evaluate(tiny_config(changes | {"train.log_every": 100}), tmp_path)
    assert results.rivals("mse") == ["reconstruction", "mean_image"]
    assert results.model["label"]["accuracy"] > 0.6
    assert "no t" in (tmp_path / "report.html").read_text()
    run = interp_jax.load(tmp_path)
    with pytest.raises(InputError, match="needs each item's t"):
        interp_jax.evaluate(run.encode, run.decode, run.read_data())


def planted(family, rows=120, topics=4, words=40):
    """Each topic has ten words of its own, and each row draws on few topics, by `family`."""
    rng = np.random.default_rng(0)
    factors = np.kron(np.eye(topics), np.ones(words // topics)) * rng.uniform(0.5, 1.5, words)
    amounts = rng.gamma(0.4, 8, (rows, topics))
    amounts = {
        "gamma": amounts,
        "poisson": 4 * rng.poisson(amounts / 4),
        "bernoulli": 8 * (amounts > 3),
    }
    return factors, rng.poisson(amounts[family] @ factors)


@pytest.mark.parametrize(
    "changes",
    [
        {"model.layers": 1},
        pytest.param(
            {"model.layers": 2, "model.latents": "poisson", "model.weights": "gaussian"},
            marks=pytest.mark.slow,
        ),
        pytest.param(
            {"model.layers": 3, "model.latents": "bernoulli,gamma,poisson"}, marks=pytest.mark.slow
        ),
    ],
    ids=str,
)
def test_a_def_recovers_planted_factors(changes, tmp_path):
    factors, counts = planted(changes.get("model.latents", "gamma").split(",")[0])
    scipy.sparse.save_npz(tmp_path / "plays.npz", scipy.sparse.csr_array(counts))
    changes = changes | {
        "data.path": str(tmp_path / "plays.npz"),
        "model.latent_dim": 8,
        "train.steps": 600,
    }
    config = interp_jax.config.override(interp_jax.load_config("counts"), changes)
    perplexity = train_and_evaluate(config, tmp_path).model["perplexity"]
    assert perplexity["model"] < 0.7 * perplexity["unigram"]

    run = interp_jax.load(tmp_path)
    topics = np.asarray(run.model.apply(run.variables, method="topic_means")).T
    matches = np.corrcoef(factors, topics)[: len(factors), len(factors) :]
    assert matches.max(1).min() > 0.95
    rates = run.decode(run.encode(run.read_data().x[:20]))
    assert np.corrcoef(np.ravel(rates), counts[:20].ravel())[0, 1] > 0.7
    assert run.sample(jax.random.key(0), 3).shape == (3, 40)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"model.name": "def"}, "takes counts, but the data is images"),
        ({"model.kappa": 5}, "model.kappa applies to vmf, not to vae"),
        ({"model.name": "gan", "iat.loss": "decode"}, "iat.loss applies to"),
        ({"model.name": "vmf"}, "linear cuts through the sphere"),
        ({"model.name": "vmf", "iat.loss": "decode", "eval.interpolators": "slerp"}, "use slerp"),
        ({"model.name": "semi", "model.label": "age"}, "the data has t, group"),
        ({"model.name": "semi", "model.labels": 99}, "there are 36 training items"),
        ({"model.name": "mlvae", "model.label": "t"}, "discrete label"),
        ({"model.name": "vlae"}, "model.layers is above"),
        ({"train.t": "recovered"}, "needs an iat.loss"),
    ],
)
def test_settings_that_do_not_fit_are_refused_before_training(
    changes, message, tiny_config, tmp_path
):
    with pytest.raises(InputError, match=message):
        train_and_evaluate(tiny_config(changes), tmp_path)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("name", MODELS)
def test_bfloat16_keeps_the_loss_and_the_codes_in_float32(name, tiny_config):
    config = tiny_config(settings_of(name) | {"model.dtype": "bfloat16"})
    data, key = read_data(config.data, 0), jax.random.key(0)
    model, objective = (
        f(config, data.summary()) for f in (assembly.build_model, assembly.build_objective)
    )

    def outputs(visible, step):
        variables = objective.init(visible, key)
        loss = objective.loss(variables, visible, key, step)[0]["loss"]
        return loss, model.apply(variables, visible["items"][:2], method="encode")

    on_device = jax.vmap(outputs, (None, 0), axis_name=DEVICE_AXIS)
    shapes = jax.eval_shape(on_device, assembly.training_data(config, data), np.zeros(1, int))
    assert [shape.dtype for shape in shapes] == [np.float32] * 2
