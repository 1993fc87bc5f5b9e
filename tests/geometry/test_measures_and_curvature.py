import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose
from surfaces import SPHERES, half_plane, linear, normal, sphere

from interp_jax import geometry
from interp_jax.errors import InputError

POINTS = np.float32([[0.5, 0.3], [1.2, -2.0], [2.4, 1.0]])
SINE, COSINE = np.sin(POINTS[:, 0]), np.cos(POINTS[:, 0])
SPHERE_TENSORS = np.array([np.diag([1, s**2]) for s in SINE])

both_spheres = pytest.mark.parametrize(("decode", "metric"), SPHERES.values(), ids=SPHERES)


@both_spheres
def test_metric_and_its_products_on_the_sphere(decode, metric):
    u, v = normal(2, 3, 2)
    lowered = np.einsum("nij,nj->ni", SPHERE_TENSORS, v)
    for function, vectors, expected in [
        (geometry.metric_tensor, (), SPHERE_TENSORS),
        (geometry.metric_product, (v,), lowered),
        (geometry.inner_product, (u, v), np.sum(u * lowered, -1)),
        (geometry.norm, (v,), np.sqrt(np.sum(v * lowered, -1))),
        (geometry.volume_element, (), SINE),
    ]:
        assert_allclose(function(decode, POINTS, *vectors, metric=metric), expected, atol=1e-6)


@both_spheres
def test_length_and_energy_of_a_circle_of_latitude(decode, metric):
    loop = np.stack([np.full(201, 0.7), np.linspace(0, 2 * np.pi, 201)], axis=-1)
    circumference = 2 * np.pi * np.sin(0.7)
    assert_allclose(geometry.length(decode, loop, metric=metric), circumference, rtol=1e-4)
    assert_allclose(geometry.energy(decode, loop, metric=metric), circumference**2 / 2, rtol=2e-4)


def test_a_single_point_is_not_a_path():
    with pytest.raises(InputError, match="2 or more points"):
        geometry.length(sphere, POINTS[:1])


def test_log_volume_stays_in_range_at_large_dimension():
    result = geometry.log_volume_element(linear(0.01 * np.eye(200)), np.zeros(200))
    assert_allclose(result, 200 * np.log(0.01), rtol=1e-5)


def test_rank_deficient_decoder_has_no_volume():
    assert geometry.volume_element(linear([[1, 2], [2, 4]]), [0.3, 0.1]) < 1e-2


def test_all_of_a_structured_output_counts():
    def decode(z):
        return {"image": jnp.tile(z[:, None, None], (1, 2, 2, 1)), "extra": 3 * z[:, 0]}

    assert_allclose(geometry.metric_tensor(decode, [0.0, 0.0]), np.diag([13, 4]))


def test_a_batched_metric_function_is_accepted():
    def batched(z):
        return jnp.eye(2)[None] / z[:, 1, None, None] ** 2

    assert_allclose(geometry.metric_tensor(None, [[0, 2]], metric=batched), [np.eye(2) / 4])


@both_spheres
def test_christoffel_symbols_and_curvature_of_the_sphere(decode, metric):
    gamma = np.zeros((3, 2, 2, 2))
    gamma[:, 0, 1, 1] = -SINE * COSINE
    gamma[:, 1, 0, 1] = gamma[:, 1, 1, 0] = COSINE / SINE
    # Constant curvature 1 means R^l_ijk = delta^l_j g_ik - delta^l_k g_ij.
    half = np.einsum("lj,nik->nlijk", np.eye(2), SPHERE_TENSORS)
    for function, expected in [
        (geometry.christoffel_symbols, gamma),
        (geometry.riemann_tensor, half - half.swapaxes(-1, -2)),
        (geometry.ricci_tensor, SPHERE_TENSORS),
        (geometry.scalar_curvature, 2),
    ]:
        assert_allclose(function(decode, POINTS, metric=metric), expected, atol=2e-5)


def test_hyperbolic_plane_has_scalar_curvature_minus_two():
    assert_allclose(geometry.scalar_curvature(None, [0.3, 1.7], metric=half_plane), -2, rtol=1e-5)


def test_three_sphere_in_skew_coordinates_with_an_unused_latent():
    def decode(z):
        x = z[:, :3]
        return jnp.concatenate([x, jnp.sqrt(4 - jnp.sum(x**2, -1, keepdims=True))], axis=-1)

    assert_allclose(geometry.scalar_curvature(decode, [0.5, -0.8, 0.3, 9]), 6 / 2**2, rtol=1e-4)
