"""Bounds, penalties and scores, against closed forms and brute force."""

import itertools
import math

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from sklearn.neighbors import NearestCentroid

import interp_jax
from interp_jax import InputError
from interp_jax.counts import Counts
from interp_jax.distributions.gaussian import Gaussian
from interp_jax.evaluation import disentanglement, documents, likelihood
from interp_jax.models.cnn_vae import CnnVae
from interp_jax.models.deep_families import Def
from interp_jax.models.dip import Dip
from interp_jax.models.hvae import bottom_up
from interp_jax.models.lvae import top_down
from interp_jax.models.mlvae import pooled
from interp_jax.nn.networks import Network
from interp_jax.nn.shard import whole_batch
from interp_jax.priors import uniform_cauchy_linear

KEYS = jax.random.split(jax.random.key(0), 20_000)
ONES = jnp.ones((len(KEYS), 1))
# z2 ~ N(0, 1), z1 ~ N(2 z2, 1) and x ~ N(z1, 1), so that x ~ N(0, 6).
X, LOG_EVIDENCE = 1.5, stats.norm(0, 6**0.5).logpdf(1.5)


def normal(mean, variance):
    return Gaussian(mean * ONES, np.log(variance) * ONES)


def linear_gaussian(inference, off):
    """With `off` = 0 the posterior is exact."""
    downward = [lambda z2: normal(2 * z2, 1)]
    if inference == "hvae":
        draw = bottom_up(
            normal(5 * X / 6 + off, 5 / 6), [lambda z1: normal(0.4 * z1, 0.2)], downward, KEYS
        )
    else:
        draw = top_down([normal(X + 2 * off, 1), normal(X / 3, 1 / 3)], downward, KEYS)
    fit = normal(draw.z, 1).log_density(X * ONES)
    return fit - draw.log_ratio, fit - sum(draw.kl)


@pytest.mark.parametrize(("inference", "posterior_variance"), [("hvae", 5 / 6), ("lvae", 1 / 2)])
def test_the_bound_is_right_on_a_linear_gaussian_model(inference, posterior_variance):
    log_weights, elbo = linear_gaussian(inference, 0)
    assert_allclose(log_weights, LOG_EVIDENCE, atol=1e-4)
    assert abs(elbo.mean() - LOG_EVIDENCE) < 4 * stats.sem(elbo)

    log_weights, elbo = linear_gaussian(inference, 0.5)
    assert abs(elbo.mean() - (LOG_EVIDENCE - 0.5**2 / (2 * posterior_variance))) < 4 * stats.sem(
        elbo
    )
    assert_allclose(likelihood.importance_estimate(log_weights[:, None]), LOG_EVIDENCE, atol=0.02)


@pytest.mark.parametrize("kind", ["gaussian", "bernoulli"])
def test_the_estimated_likelihood_is_the_integral_over_the_latent(kind):
    model = CnnVae(Network((2, 2, 1), (4,), kind="mlp"), 1, likelihood=kind)
    x = jnp.array([0.0, 1, 1, 0]).reshape(1, 2, 2, 1)
    variables = jax.jit(lambda key: model.init(key, x, method="initialise"))(KEYS[0])
    variables = {**variables, "params": jax.tree.map(lambda w: 1.5 * w, variables["params"])}
    z = np.linspace(-7, 7, 1401, dtype=np.float32)
    pixels = np.asarray(model.apply(variables, jnp.asarray(z[:, None]), method="decode"), float)
    # A mean squared error plus 0.25 KL is the ELBO of four pixels with variance 0.5.
    chances = (
        stats.norm(2 * pixels - 1, 0.5**0.5).pdf(2 * x - 1)
        if kind == "gaussian"
        else stats.bernoulli(pixels).pmf(x)
    )
    truth = np.log(np.trapezoid(chances.reshape(len(z), -1).prod(1) * stats.norm.pdf(z), z))
    estimated = likelihood.bounds(model, 0.25, 20_000, variables, x, KEYS[1])
    assert_allclose(estimated["log_likelihood"], truth, atol=0.05)


def test_dip_and_group_evidence_are_their_formulas():
    q = Gaussian(*jax.random.normal(KEYS[0], (2, 6, 3)))
    mean, variance = np.asarray(q.mean), np.exp(q.log_variance)
    for kind, extra in (("i", 0), ("ii", np.diag(variance.mean(0)))):
        errors = np.square(np.cov(mean.T, bias=True) + extra - np.eye(3))
        expected = 2 * (errors.sum() - errors.trace()) + 5 * errors.trace()
        assert_allclose(Dip(kind, 2.0, 5.0).penalty(q, whole_batch(6)), expected, rtol=1e-4)
    joint = pooled(q, jnp.array([0, 0, 1, 1, 1, 1]), 2, whole_batch(6))
    assert_allclose(joint.mean[3], np.average(mean[2:], 0, 1 / variance[2:]), rtol=1e-4)
    assert_allclose(np.exp(-joint.log_variance[0]), (1 / variance[:2]).sum(0), rtol=1e-5)


def test_sap_and_the_off_diagonal_spread():
    rng = np.random.default_rng(0)
    t, classes = rng.normal(size=300), np.arange(300) % 3
    z = np.column_stack([t, t + rng.normal(size=300), classes + 0.4 * rng.normal(size=300)])
    lines = np.sort([stats.linregress(column, t).rvalue ** 2 for column in z.T])
    votes = np.sort(
        [NearestCentroid().fit(c[:, None], classes).score(c[:, None], classes) for c in z.T]
    )
    sap = disentanglement.sap(z, [(t[:, None], False), (np.eye(3)[classes], True)])
    assert_allclose(sap, (lines[2] - lines[1] + votes[2] - votes[1]) / 2)
    for codes in (z, z.T):  # more items than units, and fewer
        spread, upper = disentanglement.off_diagonal(codes), np.triu_indices(codes.shape[1], 1)
        assert_allclose(spread["covariance"] ** 2, np.mean(np.cov(codes.T, bias=True)[upper] ** 2))


def test_score_gradients_are_unbiased():
    """Two layers of Bernoulli units are few enough to sum over. Identical rows are the samples."""
    model, rows, counts = Def(3, (2, 1), ("bernoulli",) * 2), 20_000, np.array([3.0, 0, 1])
    topics, link = (
        np.array([[2.0, 0.1, 0.3], [0.2, 1, 0.3], [0.1, 0.8, 0.2]]),
        np.array([[2.0, 0.3], [0.2, 0.5]]),
    )
    sharp = {"topics": topics, "link0": link}
    variables = {
        "params": {name: jnp.stack([np.log(w), np.full_like(w, 8)]) for name, w in sharp.items()}
    }
    x, logits = Counts.of(np.tile(counts, (rows, 1))), jnp.array([0.3, -0.5, 0.8])

    def estimate(logits):
        local = [jnp.tile(part[None, None], (1, rows, 1)) for part in (logits[:2], logits[2:])]
        return model.apply(variables, local, x, KEYS[0], method="bound").mean()

    def exact(logits):
        total = 0
        for z in map(np.array, itertools.product((0, 1), repeat=3)):
            rates, drives = topics @ [*z[:2], 1], [*(np.array([z[2], 1]) @ link), 0.5]
            joint = (
                counts @ np.log(rates)
                - rates.sum()
                + stats.bernoulli(-np.expm1(-np.array(drives))).logpmf(z).sum()
            )
            log_q = jax.nn.log_sigmoid((2 * z - 1) * logits).sum()
            total += jnp.exp(log_q) * (joint - log_q)
        return total

    for ours, truth in zip(
        *(jax.jit(jax.value_and_grad(f))(logits) for f in (estimate, exact)), strict=True
    ):
        assert_allclose(ours, truth, atol=0.04)


def test_completion_keeps_every_token_and_scores_by_the_multinomial():
    matrix = np.random.default_rng(0).poisson(2, (5, 70))
    seen, hidden = documents.halves(Counts.of(matrix), 0)
    assert ((seen.to_scipy() + hidden.to_scipy()).toarray() == matrix).all()
    assert_allclose(
        documents.perplexity(
            documents.negative_log_likelihood(lambda _: np.full(70, 3.0), hidden), hidden
        ),
        70,
    )
    shares = np.arange(1, 71) / math.comb(71, 2)
    assert_allclose(
        documents.negative_log_likelihood(lambda _: 9 * shares, hidden),
        -hidden.to_scipy() @ np.log(shares),
        1e-6,
    )


def test_the_uniform_cauchy_path_keeps_a_uniform_prior():
    z1, z2 = np.random.default_rng(0).uniform(-1, 1, (2, 5000))
    assert stats.kstest(uniform_cauchy_linear(z1, z2, 0.4), stats.uniform(-1, 2).cdf).pvalue > 0.01


WEIGHTS = [
    np.random.default_rng(n).normal(size=shape) / 2 for n, shape in enumerate([(4, 16), (16, 30)])
]


def generate(z):
    return jax.nn.sigmoid(jnp.tanh(z @ WEIGHTS[0]) @ WEIGHTS[1])


@pytest.mark.parametrize("prior", ["gaussian", "uniform"])
def test_inversion_recovers_known_codes_whatever_the_batch(prior):
    z = np.random.default_rng(2).uniform(-0.95, 0.95, (12, 4))
    found = interp_jax.invert(generate, generate(z), 4, prior=prior, penalty=1e-5)
    assert_allclose(found.z, z, atol=0.02)
    assert found.error.max() < 1e-5
    alone = interp_jax.invert(generate, generate(z[3:4]), 4, prior=prior, penalty=1e-5)
    assert_allclose(alone.z[0], found.z[3], atol=2e-3)


def test_inversion_respects_its_prior():
    x = np.array([[3.0, 0.5]], np.float32)
    # The minimum of mean((z - x)^2) + mean(z^2) is x / 2.
    assert_allclose(interp_jax.invert(jnp.positive, x, 2, penalty=1.0).z, x / 2, atol=0.01)
    assert_allclose(interp_jax.invert(jnp.positive, x, 2, prior="uniform").z, [[1, 0.5]], atol=0.01)
    with pytest.raises(InputError, match="makes items of"):
        interp_jax.invert(generate, x, 4)
