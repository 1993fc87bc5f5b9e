import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import integrate, optimize, special, stats
from surfaces import identity, linear, normal

from interp_jax import geometry
from interp_jax.errors import InputError


@pytest.mark.parametrize("dim", [1, 2, 512])
def test_realism_index_is_the_chi_squared_tail(dim):
    norms = np.sqrt(dim) * np.array([0, 0.3, 0.97, 1, 1.05, 1.5, 2])
    z = np.outer(norms, np.ones(dim) / np.sqrt(dim))
    expected = stats.chi2(dim).logsf(norms**2)
    assert_allclose(geometry.log_realism_index(z), expected, rtol=2e-5, atol=2e-5)
    assert_allclose(geometry.realism_index(z), np.exp(expected), atol=1e-5)


def test_log_realism_index_and_its_gradient_hold_at_the_origin_and_far_out():
    z = np.float32([[0, 0], [300, 400]])  # at D = 2 the index is exp(-|z|^2 / 2)
    assert_allclose(geometry.log_realism_index(z), [0, -125_000], rtol=1e-5, atol=1e-6)
    assert_allclose(jax.grad(lambda z: geometry.log_realism_index(z).sum())(z), -z, rtol=1e-4)


def test_realism_path_obeys_clairauts_relation():
    # Under a cost n(r), n r sin(angle to the radius) is constant: the path is one integral.
    def cost(r):
        return r**2 / 2 - np.log(0.9)

    def integral(weight, nearest):
        def integrand(s):  # r = nearest + s^2 removes the singularity at the turning point
            r = nearest + s**2
            return 2 * s * weight(r) / np.sqrt((cost(r) * r) ** 2 - (cost(nearest) * nearest) ** 2)

        return 2 * integrate.quad(integrand, 0, np.sqrt(2 - nearest))[0]

    nearest = optimize.brentq(
        lambda n: integral(lambda r: cost(n) * n / r, n) - np.pi / 3, 0.7, 1.9
    )
    z1, z2 = np.float32([[3**0.5, -1], [3**0.5, 1]])
    path = geometry.realism_path(identity, z1, z2)
    assert path.converged
    assert_allclose(path.length, integral(lambda r: cost(r) ** 2 * r, nearest), rtol=5e-4)
    points = geometry.realism_interpolator(identity, segments=64, tolerance=1e-7)(
        z1, z2, [0, 1, 0.5]
    )
    assert_array_equal(points[:2], [z1, z2])
    assert_allclose(points[2], [nearest, 0], atol=3e-3)


def test_another_priors_index_replaces_the_gaussians():
    def log_index(z):  # makes the cost 1 / y, which is the hyperbolic plane
        return np.log(2) - 1 / z[..., 1]

    path = geometry.realism_path(identity, [-1, 1], [1, 1], log_index=log_index, ceiling=0.5)
    assert_allclose(path.length, 1.762747, rtol=2e-4)


def test_ceiling_must_be_below_one():
    with pytest.raises(InputError, match="ceiling"):
        geometry.realism_path(identity, [0], [1], ceiling=1)


def test_stochastic_metric_is_the_mean_of_the_sampled_metrics():
    means, slopes = normal(2, 2, 3)

    def deviation(z):
        return jax.nn.sigmoid(z @ slopes)

    z = np.float32([0.3, -0.5])
    sigmoid = special.expit(z @ slopes)
    noise = stats.qmc.MultivariateNormalQMC(np.zeros(3), seed=0).random(2**14)
    jacobians = means + slopes * sigmoid * (1 - sigmoid) * noise[:, None]
    expected = np.mean(jacobians @ jacobians.swapaxes(1, 2), axis=0)
    decode = geometry.stochastic_decoder(linear(means), deviation)
    assert_allclose(geometry.metric_tensor(decode, z), expected, atol=2e-4)


@pytest.fixture(scope="module")
def ring():
    """Codes on the unit circle, and a deviation fitted to noise that grows from left to right."""
    angle = np.linspace(0, 2 * np.pi, 2000)
    codes = np.float32(np.stack([np.cos(angle), np.sin(angle)], -1)) + 0.03 * normal(2000, 2)
    residuals = (0.1 + 0.04 * codes[:, :1]) * normal(2000, 20, seed=1)
    residuals[:, -1] = 0
    return residuals, geometry.fit_rbf_deviation(jax.random.key(0), codes, residuals)


def test_rbf_deviation_fits_the_noise_and_grows_away_from_the_data(ring):
    residuals, deviation = ring
    assert (deviation.weights >= 0).all()
    left, right, far = np.asarray(deviation(jnp.float32([[-1, 0], [1, 0], [50, 0]])))
    assert_allclose([left[:-1].mean(), right[:-1].mean()], [0.06, 0.14], rtol=0.1)
    assert 0 < left[-1] < 0.02
    assert_allclose(far, 100 * np.sqrt(np.mean(residuals**2)), rtol=1e-4)


def test_stochastic_geodesic_stays_near_the_data(ring):
    decode = geometry.stochastic_decoder(identity, ring[1])
    path = geometry.geodesic(decode, [0.5, 0.866], [0.5, -0.866])
    assert path.converged
    assert np.linalg.norm(path.points, axis=-1).min() > 0.75  # the straight line falls to 0.5


@pytest.mark.parametrize(
    ("codes", "residuals", "options", "message"),
    [
        (normal(9, 2), normal(8, 3), {}, "Need codes"),
        (normal(9, 2), normal(9, 3), {"centres": 10}, "9 distinct codes"),
        (normal(9, 2), np.zeros((9, 3)), {}, "must not be 0"),
        (normal(9, 2), normal(9, 3), {"width": 0}, "width > 0"),
    ],
)
def test_bad_rbf_input_is_explained(codes, residuals, options, message):
    with pytest.raises(InputError, match=message):
        geometry.fit_rbf_deviation(jax.random.key(0), codes, residuals, **options)
