import functools
import subprocess
import sys
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from surfaces import SPHERES, half_plane, linear, network, normal, sphere

from interp_jax import geometry
from interp_jax.errors import InputError

STARTS = np.float32([[1.0, 0.0], [0.6, -0.5], [2.0, 1.0]])
ENDS = np.float32([[1.0, 1.5], [2.2, 0.7], [2.4, -1.0]])
ANGLES = np.arccos(np.sum(sphere(STARTS) * sphere(ENDS), axis=-1))


def great_circle(lam):
    return (
        np.sin((1 - lam) * ANGLES)[..., None] * sphere(STARTS)
        + np.sin(lam * ANGLES)[..., None] * sphere(ENDS)
    ) / np.sin(ANGLES)[:, None]


def line_energy(decode, z1, z2, segments=32):
    outputs = np.float64([decode(z1 + t * (z2 - z1)) for t in np.linspace(0, 1, segments + 1)])
    return segments / 2 * np.sum(np.diff(outputs, axis=0) ** 2, axis=(0, 2))


@pytest.mark.parametrize("source", SPHERES)
def test_sphere_gives_great_circles_at_constant_speed(source):
    decode, metric = SPHERES[source]
    path = geometry.geodesic(decode, STARTS, ENDS, metric=metric)
    assert path.converged.all()
    assert_array_equal(path.points[:, 0], STARTS)
    assert_array_equal(path.points[:, -1], ENDS)
    expected = great_circle(np.linspace(0, 1, 33)[:, None]).swapaxes(0, 1)
    assert_allclose(sphere(path.points), expected, atol=1e-3)
    assert_allclose(path.length, ANGLES, rtol=3e-4)
    assert_allclose(path.energy, ANGLES**2 / 2, rtol=6e-4)
    assert_allclose(path.segment_lengths * 32 / ANGLES[:, None], 1, atol=5e-3)


def test_hyperbolic_plane():
    path = geometry.geodesic(None, [-1, 1], [1, 1], metric=half_plane)
    assert path.converged
    assert path.points.shape == (33, 2)
    assert_allclose(path.length, 1.762747, rtol=2e-4)  # straight segments add 1.3e-4
    assert_allclose(path.points[16], [0, 1.414214], atol=5e-4)


def test_float64_error_falls_with_the_square_of_the_step():
    with jax.enable_x64():
        paths = [
            geometry.geodesic(None, [-1, 1], [1, 1], metric=half_plane, segments=n, tolerance=1e-12)
            for n in (10, 100)
        ]
    assert paths[0].points.dtype == np.float64
    coarse, fine = (float(path.length) - np.arccosh(3) for path in paths)
    assert 90 < coarse / fine < 110


@pytest.mark.parametrize("rank", [5, 2, 0])
def test_linear_decoder_of_any_rank_gives_straight_lines(rank):
    matrix = normal(5, rank) @ normal(rank, 7, seed=1)
    z1, z2 = normal(2, 3, 5)
    z2[0] = z1[0]
    path = geometry.geodesic(linear(matrix), z1, z2)
    assert path.converged.all()
    line = z1[:, None] + np.linspace(0, 1, 33)[:, None] * (z2 - z1)[:, None]
    assert_allclose(path.points, line, atol=1e-4)
    assert_allclose(path.length, np.linalg.norm((z2 - z1) @ matrix, axis=-1), rtol=1e-5)


def hidden_sphere(basis, z):
    return sphere(z @ basis)


def test_large_rank_deficient_latent_moves_only_where_the_decoder_looks():
    dim = 20_000  # one D x D metric for each point would take 150 GB
    basis = np.linalg.qr(normal(dim, 2))[0]
    z1, z2 = STARTS @ basis.T, ENDS @ basis.T
    path = geometry.geodesic(functools.partial(hidden_sphere, basis), z1, z2, segments=16)
    assert path.converged.all()
    assert_allclose(path.length, ANGLES, rtol=1e-3)
    assert_allclose(path.points @ basis @ basis.T, path.points, atol=1e-5)


@pytest.mark.parametrize("activation", [jnp.tanh, jax.nn.relu])
def test_never_more_energy_than_the_line_however_early_it_stops(activation):
    decode = network([8, 5, 30, 20], activation)
    z1, z2 = 2 * normal(2, 10, 8)
    straight = line_energy(decode, z1, z2)
    for limit in (0, 1, 2, 5, 500):
        path = geometry.geodesic(decode, z1, z2, max_iterations=limit)
        assert (path.energy <= straight * (1 + 1e-5)).all()
        assert limit > 2 or not path.converged.any()
    assert path.converged.all()
    assert (path.energy < 0.99 * straight).all()
    assert_allclose(path.energy, path.length**2 / 2, rtol=5e-3)


def test_the_plateau_in_many_dimensions_is_near_the_minimum():
    def unit(z):
        return z / jnp.linalg.norm(z, axis=-1, keepdims=True)

    z1, z2 = normal(2, 10, 8)
    path = geometry.geodesic(unit, z1, z2)
    assert path.converged.all()
    assert_allclose(path.length, np.arccos(np.sum(unit(z1) * unit(z2), axis=-1)), rtol=1e-3)


def test_a_creased_decoder_converges_within_an_evaluations_limits():
    decode, (z1, z2) = network([64, 128, 128, 200], jax.nn.leaky_relu), normal(2, 4, 64)
    solve = functools.partial(geometry.geodesic, decode, z1, z2, segments=16)
    path, least = solve(max_iterations=50), solve(tolerance=1e-5, max_iterations=500)
    assert path.converged.all()
    assert (path.length < 1.06 * least.length).all()


def test_chunks_broadcasting_and_a_nan_row_leave_each_path_as_if_alone():
    ends = np.concatenate([ENDS, [[np.nan, 0]]])
    grid = geometry.geodesic(sphere, STARTS[:, None], ends, batch_size=5)
    assert_array_equal(grid.converged, [[True, True, True, False]] * 3)
    assert_allclose(grid.length[:, :3], np.arccos(sphere(STARTS) @ sphere(ENDS).T), rtol=5e-4)


def test_empty_batch():
    path = geometry.geodesic(sphere, np.zeros((0, 2)), np.zeros((0, 2)), segments=4)
    assert path.points.shape == (0, 5, 2)


def test_steps_into_undefined_ground_are_taken_back():
    def logarithm(z):
        return jnp.log(z)

    path = geometry.geodesic(logarithm, [0.02], [2.0])
    assert path.converged
    assert_allclose(path.points[:, 0], np.geomspace(0.02, 2, 33), rtol=0.01)


def test_gradient_of_distance_under_jit_is_the_unit_direction():
    def total(z2):
        return geometry.distance(sphere, STARTS, z2, segments=12).value.sum()

    def exact(z2):
        return jnp.arccos(jnp.sum(sphere(STARTS) * sphere(z2), axis=-1)).sum()

    assert_allclose(jax.jit(jax.grad(total))(ENDS), jax.grad(exact)(jnp.asarray(ENDS)), atol=0.02)


def test_new_weights_and_limits_do_not_compile_again():
    traces = []

    def decode(scale, z):
        traces.append(None)
        return scale * z

    def length(scale, **options):
        weights = jax.tree_util.Partial(decode, jnp.float32(scale))
        return geometry.geodesic(weights, [0, 0], [3, 4], segments=4, **options).length

    assert_allclose(length(1), 5, rtol=1e-6)
    count = len(traces)
    assert_allclose(length(2, tolerance=1e-2, max_iterations=7), 10, rtol=1e-6)
    assert len(traces) == count


def test_interpolator_follows_the_great_circle_with_exact_ends():
    f = geometry.geodesic_interpolator(sphere)
    lam = np.float32([0, 1, 0.13, 0.5, 0.77])[:, None]
    points = f(STARTS, ENDS, lam)
    assert_array_equal(points[:2], [STARTS, ENDS])
    assert_allclose(sphere(points), great_circle(lam), atol=2e-3)
    lam = np.float32([0.2, 0.4, 0.9])
    half = f(np.float16(STARTS), np.float16(ENDS), lam)
    assert half.dtype == np.float16
    assert_allclose(sphere(np.float32(half)), great_circle(lam), atol=5e-3)


@pytest.mark.parametrize(
    ("lengths", "expected"),
    [([3, 1], [-1 / 3, 0, 2 / 3, 2, 3]), ([0, 0], [-0.5, 0, 1, 2, 2.5])],
)
def test_point_along_goes_by_length_and_extrapolates(lengths, expected):
    path = geometry.Geodesic(jnp.arange(3.0)[:, None], None, None, None, jnp.float32(lengths))
    assert_allclose(geometry.point_along(path, [-0.25, 0, 0.5, 1, 1.25])[:, 0], expected, atol=1e-3)


@pytest.mark.parametrize(
    ("decode", "z2", "options", "message"),
    [
        (None, [1, 2], {}, "either a decoder"),
        (sphere, [1, 2], {"metric": half_plane}, "either a decoder"),
        (sphere, [1, 2, 3], {}, "last axis"),
        (sphere, np.ones((2, 2)), {}, "do not broadcast"),
        (sphere, [1, 2], {"segments": 1}, "at least 2 segments"),
        (sphere, [1, 2], {"batch_size": 0}, "batch_size"),
        (jnp.sum, [1, 2], {}, "batch of floats"),
        (jnp.uint8, [1, 2], {}, "batch of floats"),
        (None, [1, 2], {"metric": jnp.exp}, "matrix"),
    ],
)
def test_bad_input_is_explained(decode, z2, options, message):
    with pytest.raises(InputError, match=message):
        geometry.geodesic(decode, STARTS, z2, **options)


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="reads the peak memory from /proc")
def test_a_hundred_paths_at_512_dimensions_fit_in_4_gb():
    script = (
        "import surfaces; from interp_jax import geometry;"
        "decode = surfaces.network([512, 256, 64 * 64 * 3]);"
        "path = geometry.geodesic(decode, *surfaces.normal(2, 100, 512), max_iterations=3);"
        "assert (path.length > 0).all();"
        "print(open('/proc/self/status').read().split('VmHWM:')[1].split()[0])"
    )
    kilobytes = subprocess.check_output([sys.executable, "-c", script], cwd=Path(__file__).parent)
    assert int(kilobytes) < 4e6
