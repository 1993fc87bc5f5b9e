"""`motion` and `switch`, the models for stretches that training never saw."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import ndimage

from interp_jax import Sequences, train_and_evaluate
from interp_jax.comparison.edges_at import edges_at
from interp_jax.config import load_config, override
from interp_jax.experiment import assembly
from interp_jax.graphs import Snapshots
from interp_jax.models.motion import MotionModel
from interp_jax.models.switch import SwitchModel
from interp_jax.nn.networks import Network
from interp_jax.nn.warping import flow_through_middle, sampled, sharply_sampled


def texture(*shape):
    return 3 * ndimage.gaussian_filter(
        np.random.default_rng(0).normal(size=shape), 1.5, mode="wrap"
    )


def moved(image, shift):
    """Exactly, by the shift theorem."""
    return np.fft.ifft2(ndimage.fourier_shift(np.fft.fft2(image), shift)).real.astype(np.float32)


def shaken(variables):
    """Untrained heads are zero, which would hide any fault in what they do."""
    rng = np.random.default_rng(0)
    params = jax.tree.map(
        lambda a: a + np.float32(0.1 * rng.normal(size=a.shape)), variables["params"]
    )
    return variables | {"params": params}


def test_the_flow_of_a_moving_texture_is_its_shift():
    ends = np.stack([moved(texture(40, 52), shift) for shift in ((0, 0), (-2.5, 4))])
    flow = jax.jit(flow_through_middle)(ends[:, None, ..., None], jnp.array([0.3]))
    assert np.abs(flow[0, 10:-10, 10:-10] - np.array([[[-2.5, 4]]])).max() < 0.2


def test_sharp_sampling_is_nearer_the_truth_than_bilinear():
    image, shift = moved(texture(24, 24), (0, 0)), np.tile(np.float32([0.5, 0.3]), (1, 24, 24, 1))
    errors = [
        np.square(jax.jit(f)(image[None, ..., None], shift)[0, ..., 0] - moved(image, (-0.5, -0.3)))
        for f in (sampled, sharply_sampled)
    ]
    assert errors[1][2:-2, 2:-2].mean() < 0.25 * errors[0][2:-2, 2:-2].mean()


def test_motion_is_exact_at_the_ends_and_symmetric():
    model, lam = MotionModel(Network((7, 11, 3), (4, 4))), jnp.array([0, 0.3, 1])
    z1, z2 = np.float32(texture(2, 3, 7, 11, 3))
    variables = shaken(jax.jit(lambda: model.init(jax.random.key(0), z1, method="initialise"))())
    between = jax.jit(lambda *a: model.apply(variables, *a, method="between"))
    z = between(z1, z2, lam)
    assert_allclose(z[::2], [z1[0], z2[2]], atol=1e-6)
    assert_allclose(between(z2, z1, 1 - lam), z, atol=1e-4)


def test_switch_is_exact_symmetric_and_blind_to_edges_that_it_was_not_shown():
    rng = np.random.default_rng(0)
    senders, receivers = np.divmod(rng.choice(64, 30, replace=False), 8)
    present = rng.random((6, 30)) < np.linspace(0.2, 0.8, 6)[:, None]
    present[:, 20:] = False

    def chances(edges, ends, lam):
        x, model = (
            Snapshots.of(senders[:edges], receivers[:edges], present[:, :edges], 8),
            SwitchModel(8, edges, 4),
        )

        @jax.jit
        def path(variables):
            z1, z2 = (model.apply(variables, x[np.full(3, end)], method="encode") for end in ends)
            return model.apply(variables, z1, z2, lam, method="between")

        return path(
            shaken(jax.jit(lambda: model.init(jax.random.key(0), x, method="initialise"))())
        )

    lam = jnp.array([0, 0.3, 1])
    z = chances(30, (0, 5), lam)
    assert_allclose(z[::2], present[[0, 5]], atol=1e-6)
    assert not z[:, 20:].any()
    assert_allclose(chances(20, (5, 0), 1 - lam), z[:, :20], atol=1e-5)


def test_training_triplets_are_no_longer_than_a_held_out_stretch():
    t = np.arange(120.0)
    data = Sequences(np.zeros((120, 4, 4), np.uint8), t, split_by="gap")
    config = load_config("best_images:small")
    assert type(assembly.build_model(config, data.summary())) is MotionModel
    times = t[data.indices("train")][assembly.training_data(config, data)["triplets"]]
    assert np.ptp(times, axis=1).max() == 14


@pytest.mark.slow
def test_switch_learns_that_a_paper_follows_those_that_it_cites(tmp_path):
    rng = np.random.default_rng(0)
    name = rng.permutation(300)
    rows = [
        (name[k], name[k - back], k) for k in range(6, 300) for back in rng.choice(5, 3, False) + 1
    ]
    np.savetxt(tmp_path / "edges.csv", rows, "%d", ",", header="source,target,time", comments="")
    changes = {"data.path": str(tmp_path / "edges.csv"), "data.snapshots": 100, "data.gap_items": 5}
    changes |= {"eval.triplets": 100, "train.steps": 300, "train.validate_every": 0}
    results = train_and_evaluate(override(load_config("best_graph:small"), changes), tmp_path)
    own, nearest = (1 - results.mean(row, "eiou").mean for row in ("own", "nearest"))
    assert own < 0.6 * nearest
    edges = edges_at(tmp_path, 150, (144, 156))
    found = {(int(a), int(b)) for a, b in zip(edges.source, edges.target, strict=True)}
    assert {r[:2] for r in rows if r[2] <= 141} <= found <= {r[:2] for r in rows if r[2] <= 159}


@pytest.mark.slow
def test_motion_beats_the_cross_fade_on_unseen_stretches(tmp_path):
    frames = np.stack([moved(texture(32, 32), (0.2 * k, 0.5 * k)) for k in range(48)])
    np.savez(tmp_path / "pan.npz", x=np.uint8(127 + 60 * frames.clip(-2, 2)), t=np.arange(48))
    changes = {"data.path": str(tmp_path / "pan.npz"), "data.kind": "images", "data.image_size": 32}
    changes |= {"train.steps": 50, "eval.analogies": 0, "eval.interpolators": "linear"}
    results = train_and_evaluate(
        override(load_config("best_images:small"), changes), tmp_path / "run"
    )
    assert results.mean("own", "mse").mean < 0.4 * results.mean("crossfade", "mse").mean
