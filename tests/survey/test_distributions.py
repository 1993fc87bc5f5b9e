"""The von Mises-Fisher distribution and the exponential families, against SciPy."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import integrate, special, stats

from interp_jax.distributions.families import BERNOULLI, GAMMA, NORMAL, POISSON
from interp_jax.distributions.gaussian import Gaussian, normal, standard_normal
from interp_jax.distributions.von_mises_fisher import VonMisesFisher, mean_cosine

KEYS = jax.random.split(jax.random.key(0), 20_000)


def about_first_axis(m, kappa, count=1):
    return VonMisesFisher(
        jnp.zeros((count, m)).at[:, 0].set(1), jnp.full(count, kappa, jnp.float32)
    )


def bessel_ratio(m, kappa):
    return special.ive(m / 2, kappa) / special.ive(m / 2 - 1, kappa)


@pytest.mark.parametrize(
    ("m", "kappa", "kl"),
    [(512, 1, 0.00097656), (512, 100, 9.251639), (3, 100, 4.298317), (2, 1e4, 5.024084)],
)
def test_the_kl_has_its_check_values_and_slope(m, kappa, kl):
    value, slope = jax.jit(jax.value_and_grad(lambda k: about_first_axis(m, k).kl_to_prior()[0]))(
        float(kappa)
    )
    assert value.dtype == jnp.float32
    assert_allclose(value, kl, rtol=1e-5)
    a = kappa / m if kappa < m / 100 else bessel_ratio(m, kappa)  # SciPy underflows there
    assert_allclose(slope, kappa * (1 - a * a) - (m - 1) * a, rtol=5e-3)


@pytest.mark.parametrize("m", [2, 3, 10, 128])
def test_the_mean_cosine_is_the_ratio_of_bessel_functions(m):
    kappa = np.logspace(-1, 6, 50)
    a, gap = mean_cosine(jnp.asarray(kappa), m)
    assert_allclose(a, bessel_ratio(m, kappa), rtol=3e-6)
    assert_allclose(gap, 1 - bessel_ratio(m, kappa), rtol=2e-5)


@pytest.mark.parametrize(
    ("m", "kappa", "mean", "slope"),
    [(512, 20.0, 0.03900, 0.0019443), (5, 2.0, 0.361107, 0.147389), (2, 300.0, 0.998332, 5.565e-6)],
)
def test_samples_and_their_gradient_have_the_true_means(m, kappa, mean, slope):
    def cosines(kappa):
        return about_first_axis(m, kappa, len(KEYS)).sample(KEYS)[:, 0]

    values, slopes = jax.jit(lambda k: jax.jvp(cosines, (k,), (jnp.ones_like(k),)))(kappa)
    for drawn, truth in ((values, mean), (slopes, slope)):
        drawn = np.asarray(drawn, float)
        assert abs(drawn.mean() - truth) < 4 * stats.sem(drawn) + 2e-4 * truth


def test_samples_and_densities_match_scipy():
    mean, keys = np.array([1.0, -2, 2, 4]) / 5, KEYS[:4000]
    q = VonMisesFisher(jnp.tile(mean[None], (len(keys), 1)), jnp.full(len(keys), 7.0))
    z, truth = jax.jit(VonMisesFisher.sample)(q, keys), stats.vonmises_fisher(mean, 7, seed=0)
    assert_allclose(np.linalg.norm(z, axis=1), 1, atol=1e-6)
    for direction in (mean, np.eye(4)[0]):
        assert stats.ks_2samp(np.asarray(z) @ direction, truth.rvs(4000) @ direction).pvalue > 0.01
    exact = np.asarray(z, float) / np.linalg.norm(np.asarray(z, float), axis=1, keepdims=True)
    assert_allclose(q.log_ratio(z), truth.logpdf(exact) + np.log(2 * np.pi**2), atol=2e-5)


# A family, and two of its members: each as natural parameters, and as SciPy has it.
FAMILIES = {
    "gamma": (
        GAMMA,
        (0.4, -2.0),
        stats.gamma(0.4, scale=0.5),
        (3.0, -0.5),
        stats.gamma(3, scale=2),
    ),
    "normal": (NORMAL, (-2.0, 4.0), stats.norm(1, 0.5), (-0.125, 0.0), stats.norm(0, 2)),
    "poisson": (POISSON, (np.log(3),), stats.poisson(3), (np.log(0.5),), stats.poisson(0.5)),
    "bernoulli": (BERNOULLI, (np.log(3),), stats.bernoulli(0.75), (0.0,), stats.bernoulli(0.5)),
}


@pytest.mark.parametrize("name", FAMILIES)
def test_a_family_matches_scipy(name):
    family, eta, truth, other_eta, other = FAMILIES[name]
    eta, other_eta = (tuple(jnp.full(len(KEYS), float(v)) for v in e) for e in (eta, other_eta))
    x = jax.jit(family.sample)(KEYS[0], *eta)
    log_q, log_p = (d.logpdf if family.reparameterised else d.logpmf for d in (truth, other))
    assert_allclose(family.log_density(eta, x), log_q(np.asarray(x, float)), rtol=1e-4, atol=1e-5)
    assert_allclose(family.mean(eta), truth.mean(), rtol=1e-5)
    if family.reparameterised:
        assert stats.kstest(np.asarray(x), truth.cdf).pvalue > 0.01
        kl, _ = integrate.quad(lambda x: truth.pdf(x) * (log_q(x) - log_p(x)), *truth.support())
    else:
        assert abs(x.mean() - truth.mean()) < 4 * stats.sem(x)
        kl = truth.expect(lambda x: log_q(x) - log_p(x))
    assert_allclose(family.kl(eta, other_eta), kl, rtol=1e-4)


@pytest.mark.parametrize("shape", [0.1, 1.0, 30.0])
def test_the_gamma_gradient_is_that_of_the_mean_and_the_mean_log(shape):
    def means(shape):
        x = GAMMA.sample(KEYS[0], jnp.full(400_000, shape), jnp.full(400_000, -1.0))
        return jnp.stack([x.mean(), jnp.log(x + 1e-36).mean()])

    assert_allclose(jax.jit(jax.jacfwd(means))(shape), [1, special.polygamma(1, shape)], rtol=0.015)


def test_the_diagonal_gaussian_agrees_with_its_family():
    q, p = (Gaussian(*jax.random.normal(key, (2, 3, 4))) for key in KEYS[:2])
    eta, other = (
        (-jnp.exp(-g.log_variance) / 2, g.mean * jnp.exp(-g.log_variance)) for g in (q, p)
    )
    assert_allclose(q.relative_to(p).kl_to_prior(), NORMAL.kl(eta, other).sum(1), rtol=1e-4)
    assert_allclose(q.log_density(p.mean), NORMAL.log_density(eta, p.mean).sum(1), rtol=1e-4)
    assert_allclose(q.times(p).mean, NORMAL.mean(jax.tree.map(jnp.add, eta, other)), rtol=1e-4)


def test_the_gamma_normalisers_derivatives_equal_scipy():
    shape = jnp.asarray(np.geomspace(0.02, 3000, 50), jnp.float32)
    slope = jax.grad(lambda a: GAMMA.log_normaliser(a, -jnp.ones(())))
    assert_allclose(jax.vmap(slope)(shape), special.digamma(shape), rtol=1e-5, atol=1e-6)
    assert_allclose(jax.vmap(jax.grad(slope))(shape), special.polygamma(1, shape), rtol=2e-6)


def test_our_normal_draws_are_jaxs():
    assert_allclose(normal(KEYS[0], (500,)), jax.random.normal(KEYS[0], (500,)), rtol=1e-6)


@pytest.mark.parametrize("shape", [(3, 5), (1025, 1024)])
def test_a_row_of_any_size_has_the_noise_of_its_own_key(shape):
    rows = jax.jit(standard_normal, static_argnums=1)(KEYS[:2], shape)
    assert_allclose(rows[1], jax.random.normal(KEYS[1], shape), rtol=1e-5)
