"""The methods of the best configs, and recovering t without labels."""

import itertools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import ndimage
from scipy.spatial.distance import cdist

import interp_jax
from interp_jax import Sequences, train_and_evaluate
from interp_jax.config import load_config, override
from interp_jax.data.ordering import shortest_path, with_recovered_t
from interp_jax.experiment import assembly
from interp_jax.models.pose import PoseModel
from interp_jax.models.warp import WarpModel
from interp_jax.nn.networks import Network
from interp_jax.nn.warping import sampled


@pytest.mark.parametrize("closed", [False, True])
def test_the_path_is_the_shortest(closed):
    points = np.random.default_rng(0).normal(size=(8, 2))
    d, orders = cdist(points, points), np.array(list(itertools.permutations(range(8))))

    def length(order):
        return d[order, np.roll(order, 1, -1)][..., int(not closed) :].sum(-1)

    assert_allclose(length(shortest_path(d, closed)), length(orders).min())


def test_t_is_recovered_from_shuffled_views(spots):
    arrays, order = spots(), np.random.default_rng(0).permutation(72)
    data = Sequences(arrays["x"][order], group=arrays["group"][order])
    t = with_recovered_t(data, np.arange(72)).t
    for name in "012":
        found, truth = t[data.group == name], arrays["t"][order][data.group == name]
        assert min(np.abs(found - truth).max(), np.abs(1 - found - truth).max()) < 0.05


@pytest.mark.parametrize("name", ["pose", "warp"])
@pytest.mark.parametrize("labels", ["given", "recovered"])
def test_training_sees_no_held_out_item_and_without_labels_no_t(name, labels, spots, tiny_config):
    config, arrays = tiny_config({"model.name": name, "train.t": labels}), spots()
    split = Sequences(**arrays).split
    before = assembly.training_data(config, Sequences(**arrays, split=split))
    arrays["x"][split != "train"] //= 2
    hidden = (split != "train") | (labels == "recovered")
    arrays["t"][hidden] = np.random.default_rng(0).normal(size=hidden.sum())
    after = assembly.training_data(config, Sequences(**arrays, split=split))
    jax.tree.map(np.testing.assert_array_equal, before, after)


@pytest.mark.parametrize(
    ("options", "model"),
    [
        ({"split_by": "view"}, PoseModel),
        ({"split_by": "gap"}, PoseModel),
        ({"split_by": "object"}, WarpModel),
        ({"split_by": "auto", "split_version": 1}, PoseModel),
        (
            {
                "split_by": "auto",
                "split_version": 1,
                "split": np.tile(np.repeat(["train", "test", "train"], 8), 3),
            },
            PoseModel,
        ),
    ],
    ids=["view", "gap", "object", "released", "released, with stretches of its own"],
)
def test_best_follows_what_is_held_out(options, model, spots):
    summary = Sequences(**spots(), **options).summary()
    config = override(load_config("best_images"), {"model.name": "best"})
    assert type(assembly.build_model(config, summary)) is model


def test_the_pose_turns_the_short_way_at_a_constant_speed():
    def code(content, degrees):
        return jnp.column_stack([content, np.cos(np.radians(degrees)), np.sin(np.radians(degrees))])

    model, lam = PoseModel(Network((8, 8, 1), (4,)), 3, True, 2), jnp.array([0, 0.25, 1])
    z = model.apply(
        {}, code(np.zeros(3), [170] * 3), code(np.ones(3), [250] * 3), lam, method="between"
    )
    assert_allclose(z, code(lam, [170, 190, 250]), atol=1e-5)


def test_the_warp_is_bilinear_exact_at_the_ends_and_symmetric():
    rng, model = np.random.default_rng(0), WarpModel(Network((10, 19, 3)))
    z1, z2 = jnp.asarray(rng.normal(size=(2, 3, *model.latent_shape)))
    shift = 2 * rng.normal(size=(3, 3, 5, 2))
    where = np.indices((3, 5)) + np.moveaxis(shift[0], -1, 0)
    truth = ndimage.map_coordinates(z1[0, ..., 0], where, order=1, mode="nearest")
    assert_allclose(jax.jit(sampled)(z1, jnp.asarray(shift))[0, ..., 0], truth, atol=1e-5)

    variables = jax.jit(lambda key: model.init(key, np.zeros((1, 10, 19, 3)), method="initialise"))(
        jax.random.key(0)
    )
    between, lam = (
        jax.jit(lambda *a: model.apply(variables, *a, method="between")),
        jnp.array([0, 0.3, 1]),
    )
    z = between(z1, z2, lam)
    assert_allclose(z[::2], [z1[0], z2[2]], atol=1e-6)
    assert_allclose(between(z2, z1, 1 - lam), z, atol=1e-4)


def test_the_timeline_follows_edges_that_come_and_go(tmp_path):
    rng = np.random.default_rng(0)
    rows = (f"{a},{b},{t}" for a, b, t in rng.integers(0, [30, 30, 1000], (400, 3)))
    (tmp_path / "edges.csv").write_text("source,target,time\n" + "\n".join(rows))
    changes = {
        "data.path": str(tmp_path / "edges.csv"),
        "data.window": 300,
        "data.split_by": "view",
        "eval.triplets": 100,
    }
    results = train_and_evaluate(override(load_config("best_graph:small"), changes), tmp_path)
    assert results.mean("linear", "eiou").mean > 0.8 > results.mean("crossfade", "eiou").mean


@pytest.mark.slow
@pytest.mark.parametrize(
    ("changes", "ratio"),
    [({}, 0.3), ({"train.t": "recovered"}, 0.6), ({"data.split_by": "object"}, 0.8)],
    ids=str,
)
def test_the_best_image_config_beats_the_cross_fade(changes, ratio, tmp_path):
    small = {"data.image_size": 32, "train.steps": 1200, "eval.triplets": 400, "eval.analogies": 0}
    results = train_and_evaluate(
        override(load_config("best_images:small"), small | changes), tmp_path
    )
    assert results.mean("own", "mse").mean < ratio * results.mean("crossfade", "mse").mean


@pytest.mark.slow
def test_the_best_graph_config_reaches_its_eiou(real_data, tmp_path):
    changes = {"data.path": str(real_data("cit-HepPh")), "eval.triplets": 300}
    changes |= {"data.split_by": "paper"}
    results = train_and_evaluate(override(load_config("best_graph:small"), changes), tmp_path)
    assert results.mean("linear", "eiou").mean > 0.9
    run = interp_jax.load(tmp_path)
    data = run.read_data()
    assert np.corrcoef(run.encode(data.x)[:, 0], data.t)[0, 1] > 0.999
