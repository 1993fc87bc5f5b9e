"""The layers against XLA's own convolution and Flax's BatchNorm."""

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import integrate, stats

from interp_jax.distributions.gaussian import Gaussian
from interp_jax.models.cnn_vae import CnnVae
from interp_jax.nn import convolution
from interp_jax.nn.layers import NormActivation
from interp_jax.nn.networks import Network
from interp_jax.nn.shard import whole_batch
from interp_jax.objectives.elbo import batch_elbo


def normal(*shape):
    return jnp.asarray(np.random.default_rng(sum(shape)).normal(size=shape), jnp.float32)


def middle_row(*taps):
    return jnp.zeros((3, 3, 1, 1)).at[1, :, 0, 0].set(jnp.array(taps))


def initialised(model, x):
    def reconstruct(bound):
        return bound.decode(bound.posterior(x).mean)

    return jax.jit(lambda: model.init_with_output(jax.random.key(0), method=reconstruct))()


def test_padding_is_one_on_each_side():
    x = jnp.array([1.0, 2, 3, 4]).reshape(1, 1, 4, 1)
    assert convolution.down(x, middle_row(1.0, 1, 1)).ravel().tolist() == [3, 9]
    assert convolution.up(x[:, :, :2], middle_row(1.0, 2, 3), (1, 4)).ravel().tolist() == [
        2,
        5,
        4,
        6,
    ]


@pytest.mark.parametrize("size", [(1, 1), (2, 2), (3, 8), (7, 2), (6, 5)])
def test_products_equal_the_native_convolution(size):
    x, kernel, last = normal(2, *size, 3), normal(3, 3, 3, 5), normal(3, 3, 3, 2)

    @jax.jit
    def pairs():
        y, adjoint = jax.vjp(lambda x: convolution.native(x, kernel, 2), x)
        mask = np.repeat(convolution.block_mask(size), 3, axis=-1)[None]
        blocks = convolution.up_to_blocks(y, kernel) * mask
        return [
            (convolution.down(x, kernel), y),
            (convolution.up(y, kernel, size), adjoint(y)[0]),
            (convolution.from_blocks(blocks, last, size), convolution.native(*adjoint(y), last, 1)),
        ]

    with jax.default_matmul_precision("highest"):
        for ours, theirs in pairs():
            assert_allclose(ours, theirs, rtol=1e-4, atol=1e-3)


def test_batch_norm_equals_flax():
    x = 3 * normal(4, 5, 6, 2) + 1
    ours, theirs = NormActivation(), nn.BatchNorm(False, momentum=0.9, epsilon=1e-5)
    key = jax.random.key(0)
    y, stats_ = ours.apply(ours.init(key, x, None), x, whole_batch(4), mutable="batch_stats")
    truth, true_stats = theirs.apply(theirs.init(key, x), x, mutable="batch_stats")
    assert_allclose(y, np.where(truth > 0, truth, 0.01 * truth), atol=1e-5)
    for name, flax_name in (("mean", "mean"), ("variance", "var")):
        assert_allclose(stats_["batch_stats"][name], true_stats["batch_stats"][flax_name], 1e-5)


@pytest.mark.parametrize(("rows", "activation"), [(7, "leaky_relu"), (24, "silu")])
def test_batch_norms_gradients_equal_those_of_its_formula(rows, activation):
    x, weights, layer = normal(rows, 1, 1, 3) + 1, normal(rows, 3), NormActivation(activation)
    variables = layer.init(jax.random.key(0), x, None)

    def ours(x, params):
        arguments = ({**variables, "params": params}, x, whole_batch(rows))
        return jnp.vdot(layer.apply(*arguments, mutable="batch_stats")[0], weights)

    def formula(x, params):
        standard = jax.nn.standardize(x, axis=0, epsilon=1e-5).reshape(rows, 3)
        y = standard * params["scale"][None] + params["bias"][None]
        return jnp.vdot(getattr(nn, activation)(y), weights)

    params = {"scale": jnp.array([1.5, -0.5, 0]), "bias": jnp.array([0.3, 0, -1])}
    gradients = [jax.jit(jax.grad(f, (0, 1)))(x, params) for f in (ours, formula)]
    jax.tree.map(lambda a, b: assert_allclose(a, b, atol=1e-5), *gradients)


def test_the_accelerator_path_gives_the_same_loss_gradients_and_statistics(monkeypatch):
    model, x = CnnVae(Network((9, 14, 3), (4, 6, 8)), 4), jax.nn.sigmoid(normal(5, 9, 14, 3))
    variables = initialised(model, x)[1]

    def loss(params):
        arguments = (x, jax.random.split(jax.random.key(0), 5), whole_batch(5), 0.01)
        parts, statistics = model.apply(
            {**variables, "params": params}, *arguments, method=batch_elbo, mutable="batch_stats"
        )
        return parts["loss"], statistics

    outputs = []
    for native in (False, True):
        monkeypatch.setattr(convolution, "use_native", lambda native=native: native)
        with jax.default_matmul_precision("highest"):
            outputs.append(jax.jit(jax.value_and_grad(loss, has_aux=True))(variables["params"]))
    jax.tree.map(lambda a, b: assert_allclose(a, b, rtol=1e-3, atol=1e-5), *outputs)


@pytest.mark.parametrize("shape", [(28, 28, 1), (48, 80, 3), (1, 5, 3)])
def test_any_image_size_comes_back_the_same_size(shape):
    x = np.zeros((2, *shape), np.uint8)
    assert jax.eval_shape(lambda: initialised(CnnVae(Network(shape)), x)[0]).shape == x.shape


def test_the_rank_limits_the_space_of_means():
    model, x = CnnVae(Network((8, 8, 1), (4, 8)), 10, rank=3), jax.nn.sigmoid(normal(20, 8, 8, 1))
    means = model.apply(initialised(model, x)[1], x, method="posterior").mean
    singular = np.linalg.svd(means, compute_uv=False)
    assert (singular > 1e-5 * singular[0]).sum() == 3


@pytest.mark.parametrize(("activation", "bends"), [("leaky_relu", False), ("silu", True)])
def test_only_the_smooth_activation_has_a_second_derivative(activation, bends):
    model = CnnVae(Network((4, 4, 1), (4, 4), activation), 2)
    variables = initialised(model, np.zeros((1, 4, 4, 1), np.uint8))[1]

    def before_tanh(z):
        return jnp.arctanh(2 * model.apply(variables, z[None], method="decode") - 1).sum()

    z = jnp.array([0.7, -1.3])
    slope, bend = (jax.jit(d(before_tanh))(z) for d in (jax.grad, jax.hessian))
    assert (np.abs(bend).max() > 1e-3 * np.abs(slope).max()) == bends


def test_kl_equals_its_integral():
    q, p = stats.norm(0.7, 2), stats.norm()
    truth = integrate.quad(lambda z: q.pdf(z) * (q.logpdf(z) - p.logpdf(z)), -30, 30)[0]
    gaussian = Gaussian(jnp.full((1, 3), 0.7), jnp.full((1, 3), np.log(4)))
    assert_allclose(gaussian.kl_to_prior(), 3 * truth, rtol=1e-5)
