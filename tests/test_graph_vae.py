"""The graph VAE and its metrics, against dense matrices, jraph and scikit-learn."""

import functools
import re

import flax.linen as nn
import jax
import jax.numpy as jnp
import jraph
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit
from sklearn.metrics import average_precision_score, jaccard_score, log_loss

from interp_jax import InputError, Sequences, evaluate
from interp_jax.distributions.gaussian import Gaussian
from interp_jax.graphs import Factors, Snapshots
from interp_jax.interpolate import linear
from interp_jax.items import adjacency, graph_metrics
from interp_jax.items.graph_loss import weighted_bce
from interp_jax.items.graph_metrics import BINS, EdgeChances
from interp_jax.models.graph_vae import GraphVae
from interp_jax.nn import graph_aggregation
from interp_jax.nn.graph_layers import graph_convolution, graphs_tuple, map_nodes
from interp_jax.nn.graph_networks import Encoder

NODES = 21
OFF_DIAGONAL = ~np.eye(NODES, dtype=bool)


def random_graphs(batch=4):
    """The first is empty, node 0 is a hub with a self-loop, and the last node is isolated."""
    rng = np.random.default_rng(0)
    pairs = rng.random((NODES - 1, NODES - 1)) < 0.15
    pairs[:, 0] = True
    senders, receivers = np.nonzero(pairs)
    present = rng.random((batch, len(senders))) < np.linspace(0, 1, batch)[:, None] ** 3
    return Snapshots.of(senders, receivers, present, NODES)


def dense(x):
    matrices = np.zeros(x.shape, np.float32)
    matrices[:, x.senders, x.receivers] = x.present
    return matrices


def random_factors(batch=4):
    rng = np.random.default_rng(1)
    return Factors(*jnp.asarray(rng.normal(size=(2, batch, NODES, 3))), jnp.full(batch, -1.0))


@pytest.fixture(params=["one block", "several blocks", "batched"])
def blocks(request, monkeypatch):
    """The last is an accelerator's way, with room for three of the four snapshots."""
    room = {"one block": NODES**2, "several blocks": 120, "batched": 3 * NODES**2}[request.param]
    monkeypatch.setattr(adjacency, "pairs_at_once", lambda: room)
    monkeypatch.setattr(adjacency, "accelerated", lambda: request.param == "batched")
    jax.clear_caches()
    yield
    jax.clear_caches()


def test_the_normalisation_uses_row_sums_and_transposes():
    x = Snapshots.of([0, 0, 1], [1, 2, 2], [[1, 1, 1]], 3)
    matrix = graph_convolution(graphs_tuple(x, jnp.eye(3))).nodes[:3]
    assert_allclose(matrix, [[0.3333, 0, 0], [0.4082, 0.5, 0], [0.5774, 0.7071, 1]], atol=1e-4)


def test_the_fast_aggregations_equal_a_sum_of_messages_in_both_gradients():
    x, rng = jax.device_put(random_graphs()), np.random.default_rng(0)
    graph = graphs_tuple(x, jnp.float32(rng.normal(size=(NODES, 3))))
    weights = jnp.float32(rng.normal(size=graph.edges.shape))

    @jax.jit(static_argnums=0)
    def outputs(aggregation):
        def total(nodes, weights):
            sums = aggregation(graph._replace(nodes=nodes, edges=graph.edges * weights))
            return jnp.sin(sums).sum()

        return jax.value_and_grad(total, (0, 1))(graph.nodes, weights)

    expected = outputs(graph_aggregation.sum_messages)
    in_bundles = functools.partial(graph_aggregation.sum_in_bundles, x)
    for fast in (graph_aggregation.multiply_by_matrix, in_bundles):
        jax.tree.map(functools.partial(assert_allclose, atol=1e-4), outputs(fast), expected)


def test_one_of_jraphs_own_layers_sees_the_present_edges_alone():
    def layer(graph):
        return jraph.GraphConvolution(nn.Dense(5), add_self_edges=True)(graph)

    x = random_graphs()
    q, variables = jax.jit(Encoder(5, 4, layer=layer).init_with_output)(jax.random.key(0), x)
    w = variables["params"]

    @jax.jit
    def on_the_bare_edges(graph):
        nodes = w["table"][graph.nodes]
        for name, bend in (("Dense_0", jax.nn.relu), ("Dense_1", lambda rows: rows)):
            linear = functools.partial(nn.Dense(5).apply, {"params": w[name]})
            convolve = jraph.GraphConvolution(linear, add_self_edges=True)
            nodes = bend(convolve(graph._replace(nodes=nodes)).nodes)
        return 2 * (nodes @ w["log_deviation"] - 4)

    assert_allclose(q.log_variance.reshape(-1, 4), on_the_bare_edges(x.to_jraph()), rtol=1e-5)


def test_kl_check_value():
    wide = Gaussian(jnp.zeros((1, 1, 1)), jnp.full((1, 1, 1), 2 * np.log(2)))
    assert_allclose(wide.kl_to_prior(), 0.806853, rtol=1e-6)


def test_the_jraph_view_has_each_snapshots_edges():
    x = random_graphs()
    graph = x.to_jraph()
    in_degrees = jraph.segment_sum(jnp.ones(len(graph.senders)), graph.receivers, 4 * NODES)
    assert_allclose(in_degrees.reshape(4, NODES), dense(x).sum(1))
    assert graph.n_edge.tolist() == x.present.sum(1).tolist()


@pytest.mark.usefixtures("blocks")
def test_loss_and_gradients_equal_the_dense_equations():
    x, model = random_graphs(), GraphVae(NODES, 6, rank=2, hidden_dim=5)
    truth = dense(x)

    def ours(params):
        def error(bound):
            q = bound.posterior(jax.device_put(x))
            return bound.error(q.mean + q.log_variance / 50, jax.device_put(x))

        return model.apply({"params": params}, method=error) @ jnp.arange(1.0, 5)

    def by_the_equations(params):
        w, d = params["encoder"], params["decoder"]
        looped = truth + np.eye(NODES)[None]
        scale = looped.sum(2) ** -0.5
        matrix = scale[:, :, None] * looped.transpose(0, 2, 1) * scale[:, None]
        with jax.numpy_rank_promotion("allow"):
            features = matrix @ jax.nn.relu(jnp.asarray(matrix) @ w["table"])
            hidden = jax.nn.relu(features @ w["embed"] @ w["hidden"] + w["hidden_bias"])
            z = (hidden @ w["mean"] + w["mean_bias"]) @ w["widen"]
            deviation = features @ w["log_deviation"] + w["deviation_bias"] - 4
            z += 2 * jnp.minimum(deviation, 1) / 50
            hidden = jax.nn.relu(z @ d["hidden"]["kernel"] + d["hidden"]["bias"])
            source, target = (hidden @ d[k]["kernel"] + d[k]["bias"] for k in ("source", "target"))
            logits = source @ target.mT + d["bias"]
        total = 0
        for sign, pairs in ((-1, (truth > 0) & OFF_DIAGONAL), (1, (truth == 0) & OFF_DIAGONAL)):
            sums = (jax.nn.softplus(sign * logits) * pairs).sum((1, 2))
            total += sums / np.maximum(pairs.sum((1, 2)), 1) / 2
        return total @ jnp.arange(1.0, 5)

    init = functools.partial(model.init, method=lambda m, x: m.decode(m.posterior(x).mean))
    rng = np.random.default_rng(0)
    shapes = jax.eval_shape(init, jax.random.key(0), x)["params"]
    params = jax.tree.map(lambda s: jnp.asarray(rng.normal(0, 0.4, s.shape), jnp.float32), shapes)
    with jax.default_matmul_precision("highest"):
        outputs = [jax.jit(jax.value_and_grad(f))(params) for f in (ours, by_the_equations)]
    jax.tree.map(lambda a, b: assert_allclose(a, b, rtol=2e-3, atol=1e-4), *outputs)


@pytest.mark.usefixtures("blocks")
def test_metrics_equal_scikit_learn():
    x, factors = random_graphs(), random_factors()
    changed = x.scored != x.scored[::-1]
    scores = graph_metrics.graph_metrics(factors, x, changed, BINS // 2)
    maps = graph_metrics.edge_maps(factors, x, BINS // 2, NODES)
    logits = np.asarray(factors.source @ factors.target.mT - 1, float)
    assert (maps == ((logits >= 0) & OFF_DIAGONAL)).all()
    for index in (1, 2, 3):
        truth, logit = dense(x)[index][OFF_DIAGONAL] > 0, logits[index][OFF_DIAGONAL]
        differs = truth != dense(x)[3 - index][OFF_DIAGONAL]
        balance = np.where(truth, 1 / truth.sum(), 1 / (~truth).sum())
        expected = {
            "eiou": jaccard_score(truth, logit >= 0),
            "changed_accuracy": np.mean(((logit >= 0) == truth)[differs]),
            "average_precision": average_precision_score(truth, np.floor(logit * 128)),
            "bce": log_loss(truth, expit(logit)),
            "weighted_bce": log_loss(truth, expit(logit), sample_weight=balance),
        }
        assert {name: v[index] for name, v in scores.items()} == pytest.approx(expected, rel=1e-4)
        exact = average_precision_score(truth, logit)
        assert scores["average_precision"][index] == pytest.approx(exact, abs=2e-3)


@pytest.mark.usefixtures("blocks")
def test_eiou_is_directed_and_two_empty_graphs_match():
    truth = Snapshots.of([0, 11, 20], [11, 20, 11], [[1, 1, 0], [0, 0, 0]], NODES)
    predicted = EdgeChances(jnp.array([[1.0, 0, 1], [0, 0, 0]]))
    scores = graph_metrics.graph_metrics(predicted, truth, truth.present, BINS // 2)
    assert_allclose(scores["eiou"], [1 / 3, 1])
    assert all(np.isfinite(values).all() for values in scores.values())


def test_an_accelerator_takes_a_batch_with_no_loop_or_branch(monkeypatch):
    monkeypatch.setattr(adjacency, "accelerated", lambda: True)
    x, model = jax.device_put(random_graphs(batch=5)), GraphVae(NODES, 6, hidden_dim=5)

    def error(bound):
        return bound.error(bound.encode(x), x).sum()

    variables = jax.eval_shape(functools.partial(model.init, method=error), jax.random.key(0))
    step = jax.jit(jax.grad(functools.partial(model.apply, method=error))).trace(variables)
    scoring = graph_metrics.tally.trace(random_factors(batch=5), x)
    for traced in (step, scoring):
        program = traced.lower(lowering_platforms=("cuda",)).as_text()
        assert "stablehlo.dot_general" in program
        assert not re.search(r"stablehlo\.(while|case|if)\b", program)


def test_a_bipartite_graph_is_scored_from_its_first_side_to_its_second_alone():
    x = Snapshots.of([0, 1, 4], [5, 20, 9], [[1, 1, 0]], NODES, first_side=5)
    factors, truth = random_factors(1), dense(x)[0, :5, 5:].ravel() > 0
    chances = expit(np.float64(factors.source @ factors.target.mT - 1))[0, :5, 5:].ravel()
    balance = np.where(truth, 1 / truth.sum(), 1 / (~truth).sum())
    scores = graph_metrics.graph_metrics(factors, x, x.present, BINS // 2)
    assert_allclose(scores["eiou"], jaccard_score(truth, chances >= 0.5), rtol=1e-5)
    assert_allclose(scores["bce"], log_loss(truth, chances), rtol=1e-4)
    for loss in (scores["weighted_bce"], weighted_bce(adjacency.balancing_weights, factors, x)):
        assert_allclose(loss, log_loss(truth, chances, sample_weight=balance), rtol=1e-4)


def growing_star(split=None):
    """Node k + 1 points to node 0 from time k on. Its one-number code is the count of edges."""
    present = np.tri(NODES - 1, dtype=bool)
    x = Snapshots.of(np.arange(1, NODES), np.zeros(NODES - 1), present, NODES)

    def decode(count):
        source = (count - np.arange(NODES) + 0.5)[..., None] * [1, 0] + [0, 1]
        target = np.where(np.arange(NODES)[:, None] == 0, [1, 0], [0, -99])
        return source, np.broadcast_to(target, source.shape), 7.0  # the threshold must undo the 7

    return (
        lambda x: x.present.sum(1, keepdims=True),
        decode,
        Sequences(x, range(len(x)), None, split),
    )


def test_a_perfect_model_scores_one_and_the_nearer_snapshot_its_overlap():
    encode, decode, data = growing_star()
    results = evaluate(encode, decode, data, interpolators={"linear": linear})
    assert (results.scores["linear"]["eiou"] == 1).all()
    assert (results.scores["linear"]["changed_accuracy"] == 1).all()
    sizes = np.stack([results.triplets.nearer, results.triplets.items[:, 1]]) + 1
    assert_allclose(results.scores["nearest"]["eiou"], sizes.min(0) / sizes.max(0), rtol=1e-6)
    assert expit(6.5) < results.to_dict()["thresholds"]["linear"] < expit(7.5)


def test_the_threshold_never_sees_the_test_split():
    encode, decode, data = growing_star()
    test_counts = data.indices("test") + 1

    def shifted_on_test(count):
        return decode(count + 3 * np.isin(count, test_counts))

    results = evaluate(encode, shifted_on_test, data, interpolators={"linear": linear})
    assert results.mean("reconstruction", "eiou").mean < 0.9


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (([0], [1], [[1]], 10_001), "2 to 10,000 nodes"),
        (([0], [5], [[1]], 3), "nodes 0 to 2"),
        (([0, 0], [1, 1], [[1, 1]], 3), "twice"),
        (([0], [1], [1], 3), "expected shapes"),
    ],
)
def test_bad_snapshots_are_refused(arguments, message):
    with pytest.raises(InputError, match=message):
        Snapshots.of(*arguments)


@pytest.mark.parametrize("nodes", [5, 2**17 + 1])
def test_packing_nodes_keeps_the_gradient_at_any_size(nodes):
    rng = np.random.default_rng(0)
    features, alone = (jnp.float32(rng.normal(size=s)) for s in ((2, nodes, 8), (nodes, 8)))
    connected = jnp.asarray(rng.random((2, nodes)) < 0.5)

    def packed(features):
        return map_nodes(jnp.sin, features, alone, connected).sum()

    expected = jnp.where(connected[..., None], jnp.cos(features), 0)
    np.testing.assert_allclose(jax.jit(jax.grad(packed))(features), expected, atol=1e-6)
