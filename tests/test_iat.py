"""Interpolation-aware training, for images and for graphs."""

import jax
import numpy as np
import optax
import pytest
from numpy.testing import assert_allclose

import interp_jax
from interp_jax import InputError, Sequences, train_and_evaluate
from interp_jax.data.triplets import labelled_triplets
from interp_jax.experiment import assembly
from interp_jax.graphs import Snapshots
from interp_jax.interpolate import normalised
from interp_jax.models.graph_vae import GraphVae
from interp_jax.nn.shard import DEVICE_AXIS
from interp_jax.objectives.elbo import Elbo
from interp_jax.objectives.iat import LOSSES, Supervision, interpolation_aware


@pytest.mark.parametrize("loss", LOSSES)
def test_each_loss_is_its_equation_and_reaches_the_encoder(loss):
    """On a model without BatchNorm and a single triplet, so that nothing else is random."""
    x = jax.device_put(Snapshots.of([0, 1, 2], [1, 2, 3], np.tri(3), 4))
    data = jax.device_put({"items": x, "triplets": np.array([[0, 1, 2]]), "lam": np.array([0.25])})
    model, key = GraphVae(4, 4, hidden_dim=3), jax.random.key(0)
    objective = interpolation_aware(
        model, Elbo(2, 0.1), optax.sgd(1), Supervision(loss, normalised, 5, 3)
    )
    rng, shapes = np.random.default_rng(0), jax.eval_shape(objective.init, data, key)["params"]
    params = jax.tree.map(lambda s: rng.normal(0.2, 0.5, s.shape).astype(np.float32), shapes)

    def term(params):
        parts, _ = objective.loss({"params": params}, data, key, jax.numpy.array(0))
        return parts["interpolation"], parts

    measure = jax.vmap(lambda _: jax.grad(term, has_aux=True)(params), axis_name=DEVICE_AXIS)
    gradients, parts = jax.jit(measure)(np.zeros(1))
    assert np.abs(gradients["encoder"]["table"]).max() > 0
    assert (np.abs(gradients["decoder"]["bias"]).max() > 0) == loss.endswith("decode")

    apply = jax.jit(model.apply, static_argnames="method")
    first, middle, last = np.asarray(apply({"params": params}, x, method="posterior").mean)
    z = (0.75 * first + 0.25 * last) / np.hypot(0.75, 0.25, dtype=np.float32)
    if loss.startswith("mlp"):
        z = np.concatenate([first, last, z], axis=-1)
        for name in ("first", "second", "last"):
            z = z @ params["mlp"][name]["kernel"] + params["mlp"][name]["bias"]
            z = z if name == "last" else np.maximum(z, 0)
    expected = np.mean((z - middle) ** 2)
    if loss.endswith("decode"):
        expected = apply({"params": params}, z[None], x[1:2], method="error")
    assert_allclose(parts["interpolation"], expected, rtol=1e-3)
    assert_allclose(parts["loss"], parts["reconstruction"] + 0.1 * parts["kl"] + 5 * expected, 1e-3)


def test_a_label_budget_is_kept_nested_and_spread_over_objects(spots):
    data = Sequences(**spots())
    train = data.indices("train")
    used = {n: set(labelled_triplets(data, train, n, 10**6, 0).items.ravel()) for n in (3, 12, 0)}
    assert [len(items) for items in used.values()] == [3, 12, 36]
    assert used[3] < used[12] < used[0] == set(train)
    assert np.unique(data.group[list(used[12])], return_counts=True)[1].tolist() == [4, 4, 4]
    for labels, message in ((2, "no triplet"), (37, "there are 36 training items")):
        with pytest.raises(InputError, match=message):
            labelled_triplets(data, train, labels, 10, 0)


def test_lookup_is_given_the_labels_that_training_has(tiny_config, spots):
    data = Sequences(**spots())
    config = tiny_config({"iat.loss": "decode", "iat.labels": 12})
    seen = data.indices("train")[np.unique(assembly.training_data(config, data)["triplets"])]
    assert assembly.labelled_items(config, data).tolist() == seen.tolist()
    for changes in ({}, {"iat.loss": "decode", "train.t": "recovered"}):
        assert assembly.labelled_items(tiny_config(changes), data) is None


def test_training_never_sees_a_validation_or_test_item(tiny_config, spots, tmp_path):
    """Neither its pixels nor its t: changing both leaves every loss as it was."""
    arrays = spots()
    arrays["split"] = Sequences(**arrays).split
    histories = []
    for name in ("plain", "altered"):
        np.savez(tmp_path / f"{name}.npz", **arrays)
        changes = {"data.path": str(tmp_path / f"{name}.npz"), "iat.loss": "mlp_decode"}
        train_and_evaluate(tiny_config(changes), tmp_path / name)
        histories.append(interp_jax.load(tmp_path / name).history)
        held_out = arrays["split"] != "train"
        arrays["x"][held_out] = 255 - arrays["x"][held_out]
        arrays["t"][held_out] += 0.01
    assert histories[0] == histories[1]


def test_the_mlp_is_saved_scored_and_beats_the_closed_forms(tiny_config, tmp_path):
    changes = {"iat.loss": "mlp_decode", "train.learning_rate": 0.01, "model.latent_dim": 16}
    changes |= {"train.steps": 800, "train.checkpoint_every": 800, "train.log_every": 100}
    results = train_and_evaluate(tiny_config(changes), tmp_path)
    assert next(row for row in results.rivals("mse") if row != "lookup") == "mlp"
    z = np.ones(16, np.float32)
    assert interp_jax.load(tmp_path).interpolators["mlp"](z, -z, np.zeros(5)).shape == (5, 16)
