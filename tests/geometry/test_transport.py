import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.transform import Rotation
from surfaces import SPHERES, half_plane, linear, network, normal, sphere, sphere_velocity

from interp_jax import geometry

A = np.float32([[1.0, 0.0], [1.9, 0.4]])
B = np.float32([[1.3, 0.7], [1.5, -0.3]])
C = np.float32([[1.6, -0.9], [1.1, 1.2]])

both_spheres = pytest.mark.parametrize(("decode", "metric"), SPHERES.values(), ids=SPHERES)


def norm(x):
    return np.linalg.norm(x, axis=-1, keepdims=True)


def sphere_log(p, q):
    cosine = np.sum(p * q, axis=-1, keepdims=True)
    return np.arccos(cosine) * (q - cosine * p) / norm(q - cosine * p)


def sphere_exp(p, u):
    return np.cos(norm(u)) * p + np.sin(norm(u)) * u / norm(u)


@both_spheres
def test_holonomy_round_a_circle_of_latitude_is_the_enclosed_area(decode, metric):
    theta = np.array([0.4, 1.0, 2.0])
    loops = np.stack(np.broadcast_arrays(theta[:, None], np.linspace(0, 2 * np.pi, 201)), axis=-1)
    carried = geometry.parallel_transport(decode, loops, [1.0, 0.0], metric=metric)
    area = 2 * np.pi * (1 - np.cos(theta))
    assert_allclose(carried[:, 0], np.cos(area), atol=2e-3)
    assert_allclose(carried[:, 1] * np.sin(theta), np.sin(area), atol=2e-3)


@both_spheres
def test_exp_and_log_maps_on_the_sphere(decode, metric):
    velocity, converged = geometry.log_map(decode, A, B, metric=metric)
    assert converged.all()
    assert_allclose(sphere_velocity(A, velocity), sphere_log(sphere(A), sphere(B)), atol=1e-3)

    v = np.float32([[0.3, 1.0], [-0.8, 0.5]])
    end, converged = geometry.exp_map(decode, A, v, metric=metric)
    assert converged.all()
    assert_allclose(sphere(end), sphere_exp(sphere(A), sphere_velocity(A, v)), atol=1e-3)


@both_spheres
def test_analogy_on_the_sphere_is_a_rotation(decode, metric):
    a, b, c = sphere(A), sphere(B), sphere(C)
    a_to_c = Rotation.from_rotvec(np.cross(a, sphere_log(a, c)))
    answer, converged = geometry.geodesic_analogy(decode, A, B, C, metric=metric)
    assert converged.all()
    assert_allclose(sphere(answer), a_to_c.apply(b), atol=2e-3)


def test_exp_map_in_the_hyperbolic_plane():
    end = geometry.exp_map(None, [0, 1], [[0, 1], [1, 0]], metric=half_plane).value
    assert_allclose(end, [[0, np.e], [np.tanh(1), 1 / np.cosh(1)]], atol=2e-3)


@pytest.mark.parametrize("rank", [4, 2, 0])
def test_analogy_under_a_linear_decoder_of_any_rank_is_vector_arithmetic(rank):
    a, b, c = normal(3, 3, 4)
    b[0], c[1] = a[0], a[1]
    decode = linear(normal(4, rank) @ normal(rank, 6, seed=1))
    answer, converged = geometry.geodesic_analogy(decode, a, b, c, segments=4)
    assert converged.all()
    assert_allclose(answer, c + b - a, atol=1e-4)


def test_transport_turns_at_a_crease_that_christoffel_symbols_miss():
    def folded(z):  # flat paper: beyond the fold, a unit of x covers sqrt(1.25) of it
        return jnp.stack([z[:, 0], z[:, 1], 0.5 * jax.nn.relu(z[:, 0])], axis=-1)

    points = np.float32([[-1, 0], [-0.4, 0.3], [0.3, 0.5], [1, 1]])
    assert_array_equal(geometry.christoffel_symbols(folded, points), 0)
    assert_allclose(geometry.parallel_transport(folded, points, [1, 1]), [1.25**-0.5, 1], atol=5e-3)


def test_transport_leaves_alone_what_the_decoder_ignores():
    quarter = np.stack([np.full(51, 1.0), np.linspace(0, np.pi / 2, 51), np.arange(51)], axis=-1)
    carried = geometry.parallel_transport(sphere, quarter, [1, 0, 7])
    turn = np.pi / 2 * np.cos(1)
    assert_allclose(carried, [np.cos(turn), -np.sin(turn) / np.sin(1), 7], atol=1e-3)


def test_exp_map_reports_running_off_the_decoders_range():
    end, converged = geometry.exp_map(jnp.tanh, [0.0], [[0.5], [3.0]])
    assert_array_equal(converged, [True, False])
    assert_allclose(end[0], np.arctanh(0.5), atol=1e-3)
    assert np.isfinite(end).all()


@pytest.mark.slow
def test_exp_undoes_log_on_a_smooth_network():
    decode = network([16, 64, 128, 200])
    z1, step = normal(2, 8, 16)
    velocity = geometry.log_map(decode, z1, z1 + step / 2, tolerance=1e-7).value
    assert (norm(velocity - step / 2) > 0.1 * norm(step / 2)).all()
    assert (
        norm(geometry.exp_map(decode, z1, velocity).value - z1 - step / 2) < 0.01 * norm(step)
    ).all()
