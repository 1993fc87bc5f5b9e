"""What the default configs change from the paper's training, each against its definition."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import interp_jax
from interp_jax.config import flatten, load_config, override, with_loss_chosen
from interp_jax.graphs import Snapshots
from interp_jax.models.cnn_vae import CnnVae
from interp_jax.models.graph_vae import GraphVae
from interp_jax.nn.networks import Network, from_cells, to_cells
from interp_jax.nn.shard import whole_batch
from interp_jax.objectives.optimisers import optimiser_of

FAST = ("model.network", "model.colour_weight", "train.optimiser", "train.warmup", "train.average")


def test_only_the_papers_full_configs_keep_its_training():
    for name in ("shapenet", "co3d", "citation"):
        assert load_config(name).train.optimiser == "adam"
        assert load_config(f"{name}:small").train.optimiser == "muon"
    for name in ("quickstart", "images", "graph"):
        assert load_config(name).train.optimiser == "muon"


def test_muon_evens_out_a_kernels_directions_and_leaves_vectors_to_adam():
    rng = np.random.default_rng(0)
    left, right = (np.linalg.qr(rng.normal(size=(rows, 4)))[0] for rows in (18, 4))
    kernel = (left * [8, 4, 2, 1]) @ right.T
    gradients = {
        "kernel": jnp.asarray(kernel.reshape(3, 3, 2, 4)),
        "bias": jnp.array([[5.0, -0.1]]),
    }
    optimiser = optimiser_of(override(load_config("images"), {"train.warmup": 10}))
    updates, _ = jax.jit(optimiser.update)(gradients, optimiser.init(gradients), gradients)
    # The first step has a tenth of the rate, and Muon's updates have a root mean square of 0.2.
    sizes = np.linalg.svd(updates["kernel"].reshape(18, 4), compute_uv=False) / (
        6e-4 * 0.2 * 18**0.5
    )
    assert 0.6 < sizes.min() <= sizes.max() < 1.25
    assert np.vdot(updates["kernel"], gradients["kernel"]) < 0
    assert_allclose(updates["bias"][0, 0], -updates["bias"][0, 1], 1e-4)


def test_cells_hold_two_by_two_pixels():
    x = jnp.arange(2 * 5 * 4 * 3.0).reshape(2, 5, 4, 3)
    assert_array_equal(to_cells(x)[1, 1, 1], x[1, 2:4, 2:4].ravel())
    assert_array_equal(from_cells(to_cells(x), (5, 4)), x)


def test_colour_counts_more_in_training_and_the_likelihood_sees_plain_pixels():
    model = CnnVae(Network((5, 6, 3), (4, 4), kind="subpixel"), 2, colour_weight=4.0)
    x, z = (
        jax.random.uniform(jax.random.key(0), (3, 5, 6, 3), minval=0.1, maxval=0.9),
        jnp.eye(3, 2),
    )

    def errors(bound):
        shard = whole_batch(3)
        return bound.render(z, shard), bound.error(z, x, shard), bound.decode(z), bound.error(z, x)

    start = jax.jit(lambda: model.init_with_output(jax.random.key(0), method=errors))
    (pixels, trained, decoded, scored), _ = start()
    misses = np.asarray(pixels - (2 * x - 1))
    assert_allclose(trained, (misses.mean(-1) ** 2 + 4 * misses.var(-1)).mean((1, 2)), 1e-5)
    assert_allclose(scored, 4 * np.square(decoded - x).mean((1, 2, 3)), 1e-5)


def test_an_edge_outweighs_another_pair_by_a_power_of_their_ratio():
    senders, receivers = np.nonzero(np.triu(np.ones((6, 6)), 3) + np.eye(6, k=-3))
    x, model = (
        Snapshots.of(senders, receivers, np.ones((1, 9)), 6),
        GraphVae(6, 4, edge_balance=0.5),
    )
    z = jax.random.normal(jax.random.key(0), (1, 6, 4))
    (factors, error), _ = model.init_with_output(
        jax.random.key(0), method=lambda bound: (bound.decode(z), bound.error(z, x))
    )
    logits, edges = np.asarray(factors.source[0] @ factors.target[0].T), np.zeros((6, 6), bool)
    edges[senders, receivers] = True
    missed = np.logaddexp(0, -logits)[edges].sum()
    invented = np.logaddexp(0, logits)[~edges & ~np.eye(6, dtype=bool)].sum()
    assert_allclose(error, (missed + (9 / 21) ** 0.5 * invented) / 18, 1e-5)


@pytest.mark.parametrize(
    ("changes", "loss"),
    [
        ({}, "mlp_decode"),
        ({"model.name": "hvae"}, "none"),
        ({"model.likelihood": "bernoulli"}, "none"),
        ({"model.name": "vlae", "iat.loss": "decode"}, "decode"),
    ],
)
def test_the_quickstart_supervises_only_its_own_model_unless_told(changes, loss):
    assert with_loss_chosen(override(load_config("quickstart"), changes)).iat.loss == loss


@pytest.mark.slow
def test_it_resumes_exactly_and_is_the_same_on_two_devices(
    tiny_settings, tiny_config, run_main, tmp_path
):
    fast = {key: flatten(load_config("images"))[key] for key in FAST} | {"eval.analogies": 0}
    for name, steps in (("whole", 10), ("parts", 5), ("parts", 10)):
        interp_jax.train_and_evaluate(tiny_config(fast | {"train.steps": steps}), tmp_path / name)
    settings = tiny_settings | fast
    run_main("--config=images", f"--workdir={tmp_path}/two", settings=settings, devices=2)
    whole, parts, two = (interp_jax.load(tmp_path / name) for name in ("whole", "parts", "two"))
    jax.tree.map(assert_array_equal, whole.variables, parts.variables)
    assert_allclose(*([row["loss"] for row in run.history] for run in (whole, two)), rtol=1e-4)
