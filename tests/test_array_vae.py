"""The VAE for arrays: any shape, any units."""

import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose

import interp_jax
from interp_jax import Sequences
from interp_jax.config import load_config, override
from interp_jax.data.ordering import with_recovered_t
from interp_jax.experiment import assembly
from interp_jax.models.array_vae import scaling_of
from interp_jax.nn.shard import DEVICE_AXIS

T = np.linspace(0, 1, 60)
WAVES = np.sin(3 * T[:, None] + np.arange(4)[None])
UNITS, OFFSETS = np.array([1e-6, 1.0, 1e12, 0.0]), np.array([0, 1000, -3e12, 7])


def config_of(**changes):
    return override(load_config("arrays:small"), {"model.widths": "16,", **changes})


def test_the_scaling_is_numpys_even_where_squares_overflow():
    x = np.random.default_rng(0).normal(size=(9, 1, 5, 3)) * [1e30, 1e-30, 0] + [0, 0, 4]
    found = jax.jit(scaling_of)(np.float32(x))
    assert_allclose(found["mean"][0], x.mean(0), rtol=1e-4)
    assert_allclose(found["scale"][0, 0, 0], np.sqrt(x.var(0).mean((0, 1))), rtol=1e-4)


def test_the_loss_does_not_depend_on_the_units():
    config, key = config_of(**{"iat.loss": "mlp_decode"}), jax.random.key(0)
    sets = [Sequences(x, T, kind="arrays") for x in (WAVES * (UNITS > 0), WAVES * UNITS + OFFSETS)]
    objective = assembly.build_objective(config, sets[0].summary())

    def parts(step, visible):
        return objective.loss(objective.init(visible, key), visible, key, step)[0]

    loss = jax.jit(jax.vmap(parts, (0, None), axis_name=DEVICE_AXIS))
    plain, scaled = (loss(np.zeros(1, int), assembly.training_data(config, d)) for d in sets)
    jax.tree.map(lambda a, b: assert_allclose(a, b, rtol=1e-3), plain, scaled)


@pytest.mark.parametrize("network", ["mlp", "cnn"])
@pytest.mark.parametrize("shape", [(1,), (30, 2), (6, 7, 5), (2, 3, 4, 5)])
def test_any_shape_comes_back(shape, network):
    data = Sequences(np.ones((60, *shape)), T, kind="arrays")
    model = assembly.build_model(config_of(**{"model.network": network}), data.summary())
    decoded, _ = jax.eval_shape(
        lambda x: model.init_with_output(jax.random.key(0), x, method="initialise"), data.x[:2]
    )
    assert decoded.shape == (2, *shape)


def test_t_is_recovered_from_shuffled_arrays_far_from_the_origin():
    order = np.random.default_rng(0).permutation(60)
    t = with_recovered_t(Sequences(WAVES[order] + 3000, kind="arrays"), np.arange(60)).t
    assert abs(np.corrcoef(t, T[order])[0, 1]) > 0.99


def test_a_run_decodes_every_channel_in_its_own_units(tmp_path):
    np.savez(tmp_path / "signals.npz", x=WAVES * UNITS + OFFSETS, t=T)
    changes = {"data.path": str(tmp_path / "signals.npz"), "train.steps": 300, "eval.triplets": 20}
    changes |= {"iat.loss": "decode", "train.t": "recovered", "eval.interpolators": "linear"}
    interp_jax.train_and_evaluate(config_of(**changes), tmp_path / "run")
    run = interp_jax.load(tmp_path / "run")
    x = run.read_data().x
    errors = np.abs(np.float64(run.decode(run.encode(x))) - x).mean(0)
    assert (errors <= 0.15 * UNITS + [0, 0, 0, 1e-5]).all()
