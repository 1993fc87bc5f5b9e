"""One battery over every interpolator, against formulas written in float64 NumPy and SciPy."""

import doctest
import functools
import subprocess
import sys

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import optimize, special, stats
from scipy.interpolate import CubicHermiteSpline

from interp_jax import interpolate, priors
from interp_jax.errors import InputError
from interp_jax.interpolate import INTERPOLATORS

every_method = pytest.mark.parametrize("name", INTERPOLATORS)
norm = functools.partial(np.linalg.norm, axis=-1, keepdims=True)

# Compiling dominates the cost, so most tests share this shape. Its batch size equals D on purpose.
SIZE = 6


def ends(shape=(SIZE, SIZE), dtype=np.float32):
    return np.random.default_rng(0).normal(size=(2, *shape)).astype(dtype)


def weights(dtype=np.float32):
    return np.array([-0.3, 0.1, 0.25, 0.5, 0.9, 1.4], dtype)


def cauchy_rule(distribution, x1, x2, lam):
    def to_cauchy(x):
        lower, upper = distribution.cdf(x), distribution.sf(x)
        return np.where(lower < upper, stats.cauchy.ppf(lower), stats.cauchy.isf(upper))

    h = (1 - lam) * to_cauchy(x1) + lam * to_cauchy(x2)
    tail = np.arctan2(1, np.abs(h)) / np.pi
    return np.where(h < 0, distribution.ppf(tail), distribution.isf(tail))


def reference(name, z1, z2, lam):
    z1, z2, lam = (np.asarray(x, np.float64) for x in (z1, z2, lam))
    lam = lam[..., None]
    u1, u2 = z1 / norm(z1), z2 / norm(z2)
    angle = 2 * np.arctan2(norm(u1 - u2), norm(u1 + u2))
    s1, s2 = np.sin((1 - lam) * angle), np.sin(lam * angle)
    return {
        "linear": lambda: (1 - lam) * z1 + lam * z2,
        "slerp": lambda: (s1 * z1 + s2 * z2) / np.sin(angle),
        "normalised": lambda: ((1 - lam) * z1 + lam * z2) / np.hypot(1 - lam, lam),
        "normalised_slerp": lambda: (s1 * z1 + s2 * z2) / np.hypot(s1, s2),
        "cauchy_linear": lambda: cauchy_rule(stats.norm, z1, z2, lam),
        "spherical_cauchy_linear": lambda: (
            cauchy_rule(stats.chi(z1.shape[-1]), norm(z1), norm(z2), lam)
            * (s1 * u1 + s2 * u2)
            / np.sin(angle)
        ),
    }[name]()


@functools.cache
def gradients_of(name):
    """Gradients of the sum of the result, by z1, z2 and lam."""
    return jax.jit(jax.grad(lambda *args: INTERPOLATORS[name](*args).sum(), argnums=(0, 1, 2)))


def padded(*rows):
    """The rows, repeated and padded with zeros to the shared shape."""
    rows = np.array([np.pad(np.array(row, np.float32), (0, SIZE - len(row))) for row in rows])
    return np.resize(rows, (SIZE, SIZE))


def full(lam):
    return np.full(SIZE, lam, np.float32)


def test_names_and_order():
    assert list(INTERPOLATORS) == [
        "linear",
        "slerp",
        "normalised",
        "normalised_slerp",
        "cauchy_linear",
        "spherical_cauchy_linear",
    ]
    assert all(getattr(interpolate, name) is f for name, f in INTERPOLATORS.items())


@pytest.mark.parametrize(("module", "examples"), [(interpolate, 12), (priors, 3)])
def test_docstring_examples(module, examples):
    assert doctest.testmod(module) == (0, examples)


def test_imports_nothing_but_jax():
    script = (
        "import sys, jax; before = set(sys.modules); import interp_jax.interpolate;"
        "print(*{m.split('.')[0] for m in set(sys.modules) - before} - sys.stdlib_module_names)"
    )
    added = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=True
    )
    assert set(added.stdout.split()) <= {"interp_jax", "jax", "numpy"}


@every_method
def test_matches_its_formula_inside_and_beyond_the_ends(name):
    z1, z2 = ends()
    expected = reference(name, z1, z2, weights())
    assert_allclose(INTERPOLATORS[name](z1, z2, weights()), expected, atol=3e-6)


@every_method
def test_float64_is_kept_and_accurate(name):
    z1, z2 = ends(dtype=np.float64) * np.array([0.01, 0.3, 1, 2, 4, 8])[:, None]
    with jax.enable_x64():
        result = INTERPOLATORS[name](z1, z2, weights(np.float64))
    assert result.dtype == np.float64
    assert_allclose(result, reference(name, z1, z2, weights(np.float64)), rtol=1e-11, atol=1e-13)


@every_method
@pytest.mark.parametrize("dtype", [jnp.float16, jnp.bfloat16])
def test_half_precision_is_kept_and_rounded_once(name, dtype):
    z1, z2 = ends(dtype=dtype)
    result = INTERPOLATORS[name](z1, z2, weights())
    assert result.dtype == dtype
    expected = reference(name, z1, z2, weights())
    assert_allclose(np.float64(result), expected, rtol=float(jnp.finfo(dtype).eps), atol=3e-6)


def test_float16_norms_do_not_overflow():
    result = interpolate.slerp(np.float16([300, 0]), np.float16([0, 300]), 0.5)
    assert_array_equal(result, np.float16([212.1, 212.1]), strict=True)


@every_method
@pytest.mark.parametrize("lam", [weights(), full(0), full(1)], ids=["between", "start", "end"])
def test_gradients_match_finite_differences(name, lam):
    args = [np.float64(x) for x in (*ends(), lam)]
    gradients = gradients_of(name)(*(np.float32(x) for x in args))
    for index, gradient in enumerate(gradients):
        step = 1e-7 * np.random.default_rng(index).normal(size=gradient.shape)
        above, below = (
            reference(name, *args[:index], args[index] + sign * step, *args[index + 1 :]).sum(-1)
            for sign in (1, -1)
        )
        predicted = (np.asarray(gradient) * step).reshape(SIZE, -1).sum(-1)
        assert_allclose(predicted, (above - below) / 2, rtol=2e-4, atol=3e-12)


@every_method
def test_vmap_of_single_pairs_equals_the_batch(name):
    f = INTERPOLATORS[name]
    assert_allclose(jax.vmap(f)(*ends(), weights()), f(*ends(), weights()), atol=2e-6)


@every_method
def test_leading_axes_broadcast_around_a_structured_latent(name):
    z1, z2 = ends((2, 4, 3))
    lam = weights()[:, None]
    result = INTERPOLATORS[name](z1[:, :1], z2, lam, axis=(0, -1))
    flat1, flat2 = (np.moveaxis(z, 1, 0).reshape(-1, 6) for z in (z1[:, :1], z2))
    expected = reference(name, flat1, flat2, lam).reshape(SIZE, 4, 2, 3)
    assert_allclose(result, np.moveaxis(expected, 1, 2), atol=5e-6)


def test_lists_and_integers_become_floats():
    result = interpolate.linear([0, 8], np.uint8([4, 0]), [0, 0.25, 1])
    assert_array_equal(result, np.float32([[0, 8], [1, 6], [4, 0]]), strict=True)
    assert_array_equal(interpolate.linear([0], [4], 2), [8])


def test_empty_batch():
    assert interpolate.slerp(np.zeros((0, 3)), np.zeros((0, 3)), 0.5).shape == (0, 3)


@pytest.mark.parametrize(
    ("shape1", "shape2", "lam_shape", "axis", "message"),
    [
        ((3,), (4,), (), -1, "same non-zero size"),
        ((2, 1), (2, 4), (), -1, "same non-zero size"),
        ((2, 0), (2, 0), (), -1, "same non-zero size"),
        ((2, 4), (3, 4), (), -1, "do not broadcast"),
        ((2, 4), (2, 4), (4,), -1, "do not broadcast"),
        ((), (), (), -1, "distinct axes"),
        ((2, 4), (2, 4), (), 2, "distinct axes"),
        ((2, 4), (2, 4), (), (1, -1), "distinct axes"),
        ((2, 4), (2, 4), (), (), "distinct axes"),
    ],
)
def test_bad_shapes_are_explained(shape1, shape2, lam_shape, axis, message):
    with pytest.raises(InputError, match=message):
        interpolate.slerp(np.ones(shape1), np.ones(shape2), np.ones(lam_shape), axis=axis)


def test_complex_codes_are_refused():
    with pytest.raises(InputError, match="real"):
        interpolate.linear([1j], [1.0], 0.5)


GENERIC = (0.3, -1.1, 0.7, 0.2, -0.5, 1.3)
DEGENERATE = {
    "equal": (GENERIC, GENERIC),
    "parallel": (GENERIC, np.multiply(GENERIC, 1.7)),
    "nearly parallel": ((1, 0), (1, 1e-6)),
    "opposite": (GENERIC, np.negative(GENERIC)),
    "opposite, unequal": (GENERIC, np.multiply(GENERIC, -3)),
    "opposite on an axis": ((1, 0), (-1, 0)),
    "opposite in the tails": ((40, 0), (-40, 0)),
    "nearly opposite": ((1, 0), (-2, 1e-4)),
    "zero start": ((0,), GENERIC),
    "zero end": (GENERIC, (0,)),
    "both zero": ((0,), (0,)),
    "large": ((300, 0), (0, 300)),
    "huge": ((1e25, 0), (1e24, 2e25)),
    "tiny": ((1e-25, 0), (1e-26, 2e-25)),
}


@every_method
@pytest.mark.parametrize("case", DEGENERATE)
def test_degenerate_ends_are_exact_and_everything_is_finite(name, case):
    z1, z2 = map(padded, DEGENERATE[case])
    lam = np.float32([0, 1, 0.5, 0.25, -0.5, 1.5])
    result = np.asarray(INTERPOLATORS[name](z1, z2, lam))
    assert_array_equal(result[:2], [z1[0], z2[0]])
    assert np.isfinite(result).all()
    assert all(np.isfinite(gradient).all() for gradient in gradients_of(name)(z1, z2, lam))


@every_method
def test_degenerate_and_nan_rows_leave_the_others_alone(name):
    z1, z2 = ends()
    clean = np.asarray(INTERPOLATORS[name](z1, z2, weights()))
    z2[0], z2[1], z2[2], z2[3, 0] = z1[0], -z1[1], 0, np.nan
    result = np.asarray(INTERPOLATORS[name](z1, z2, weights()))
    assert_array_equal(result[4:], clean[4:])
    assert np.isnan(result[3, 0])


@pytest.mark.parametrize(
    ("name", "case", "same_as"),
    [
        *[("slerp", case, "linear") for case in ("equal", "parallel", "nearly parallel")],
        *[("slerp", case, "linear") for case in ("zero start", "zero end", "both zero")],
        *[("normalised_slerp", case, "normalised") for case in ("equal", "parallel", "zero end")],
        ("normalised_slerp", "opposite, unequal", "normalised"),
        ("cauchy_linear", "equal", "linear"),
        ("spherical_cauchy_linear", "equal", "linear"),
        ("spherical_cauchy_linear", "zero start", "linear"),
    ],
)
def test_degenerate_answers_and_gradients(name, case, same_as):
    args = (*map(padded, DEGENERATE[case]), weights())
    assert_allclose(INTERPOLATORS[name](*args), INTERPOLATORS[same_as](*args), atol=3e-6)
    for gradient, expected in zip(
        gradients_of(name)(*args), gradients_of(same_as)(*args), strict=True
    ):
        assert_allclose(gradient, expected, atol=1e-5)


@pytest.mark.parametrize(
    ("name", "z1", "z2", "lam", "expected", "tolerance"),
    [
        ("slerp", (1, 0), (1, 0.01), 0.25, (1, 0.0025), 2e-5),
        ("slerp", (1, 0), (1, 1), 0.5, (1.0824, 0.5412), 1e-5),
        ("slerp", (1, 0), (-2, 1e-4), 0.5, (0, 1.5), 1e-2),
        ("normalised", (1, 2), (1, 2), 0.5, (2**0.5, 8**0.5), 1e-6),
        ("normalised_slerp", (1, 2), (1, 2), 0.5, (2**0.5, 8**0.5), 1e-6),
        ("cauchy_linear", (0, 0), (2, 6), 0.5, (1.692554, 5.886427), 2e-6),
        ("cauchy_linear", (-1,), (2,), 0.25, (1.077413,), 2e-6),
        ("cauchy_linear", (1, 40), (-1, -40), 0.5, (0, 0), 0),
    ],
)
def test_check_values(name, z1, z2, lam, expected, tolerance):
    result = INTERPOLATORS[name](padded(z1), padded(z2), full(lam))
    assert_allclose(result, padded(expected), atol=tolerance, rtol=0)


@pytest.mark.parametrize("name", ["slerp", "spherical_cauchy_linear"])
@pytest.mark.parametrize("case", ["opposite", "opposite, unequal", "opposite on an axis"])
def test_opposite_ends_make_a_half_turn(name, case):
    z1, z2 = map(padded, DEGENERATE[case])
    lam = np.linspace(0.1, 0.9, SIZE, dtype=np.float32)
    path = np.asarray(INTERPOLATORS[name](z1, z2, lam))
    if name == "slerp":
        expected_norm = (1 - lam[:, None]) * norm(z1) + lam[:, None] * norm(z2)
    else:
        expected_norm = cauchy_rule(stats.chi(SIZE), norm(z1), norm(z2), lam[:, None])
    assert_allclose(norm(path), expected_norm, rtol=1e-5)
    directions = np.concatenate([z1[:1] / norm(z1[:1]), path / norm(path)])
    angles = np.pi * np.array([0, *lam])
    assert_allclose(directions @ directions.T, np.cos(angles[:, None] - angles), atol=1e-5)


def test_slerp_keeps_its_formula_to_170_degrees_then_stays_bounded_and_continuous():
    angle = np.radians(np.linspace(150, 179.9999, 3001))
    z2 = 2 * np.stack([np.cos(angle), np.sin(angle)], axis=-1)
    middle = np.asarray(interpolate.slerp([1.0, 0.0], z2, 0.5))
    kept = angle <= np.radians(170)
    assert_allclose(middle[kept], reference("slerp", [1, 0], z2, 0.5)[kept], atol=1e-5)
    assert norm(middle).max() < 1.5 + 6.5 * (2 - 1)  # the mean norm plus 6.5 times the gap
    steepest = 3 / np.radians(10) ** 2  # the slope of smoothstep(clearance) / clearance
    assert norm(np.diff(middle, axis=0)).max() < 1.05 * steepest * (angle[1] - angle[0])
    assert_allclose(middle[-1], [0, 1.5], atol=1e-3)


@pytest.mark.parametrize("name", ["linear", "slerp", "normalised", "normalised_slerp"])
@pytest.mark.parametrize("scale", [1e-30, 1e30])
def test_scale_free_methods_hold_at_extreme_norms(name, scale):
    result = INTERPOLATORS[name](*(ends() * np.float32(scale)), weights())
    assert_allclose(np.float64(result) / scale, reference(name, *ends(), weights()), atol=3e-6)


def test_cauchy_linear_is_accurate_from_tiny_to_huge_values():
    sizes = np.geomspace(1e-3, 30, SIZE**2, dtype=np.float32).reshape(SIZE, SIZE)
    result = interpolate.cauchy_linear(sizes / 3, sizes, full(0.3))
    expected = cauchy_rule(stats.norm, np.float64(sizes / 3), np.float64(sizes), 0.3)
    assert_allclose(result, expected, rtol=2e-6)

    # The map is linear near 0. Far out, the larger end wins, less log(weight) / its size.
    z1, z2 = padded((1e-30, 300, 1e6, 1e12, -3e38)), padded((3e-30, 0, -10, -2e12, 1e38))
    expected = padded((2e-30, 300 - np.log(2) / 300, 1e6, -2e12, -3e38))
    assert_allclose(interpolate.cauchy_linear(z1, z2, full(0.5)), expected, rtol=1e-6)


def on_first_two_axes(norms1, norms2, dim):
    z1, z2 = np.zeros((2, len(norms1), dim), np.float32)
    z1[:, 0], z2[:, 1] = norms1, norms2
    return z1, z2


def test_spherical_cauchy_norms_at_512_dimensions():
    z1, z2 = on_first_two_axes([5, 22, 1e-20, 1e30], [10, 24, 1, 1], 512)
    middle = np.float64(interpolate.spherical_cauchy_linear(z1, z2, 0.5))
    # Near 0 the CDF goes as norm^512, and the midpoint has twice the smaller end's CDF.
    assert_allclose(norm(middle)[:2, 0], [5.007121, 23.72976], rtol=1e-6)
    assert_allclose(norm(middle)[2:, 0], [1e-20 * 2 ** (1 / 512), 1e30], rtol=1e-5)


def test_spherical_cauchy_norms_and_gradients_at_the_size_of_a_graph_latent():
    dim = 661 * 512
    norms1, norms2 = np.float32([581, 580, 100]), np.float32([582.5, 590, 120])
    z1, z2 = on_first_two_axes(norms1, norms2, dim)

    def log_cdf(r):  # up to a constant; the CDF itself underflows float64 at norm 100
        return dim * np.log(r) - r**2 / 2 + np.log(special.hyp1f1(1, dim / 2 + 1, r**2 / 2))

    deep = optimize.brentq(lambda r: log_cdf(r) - log_cdf(100.0) - np.log(2), 99, 101)
    bulk = cauchy_rule(stats.chi(dim), np.float64(norms1[:2]), np.float64(norms2[:2]), 0.5)

    def middle_norms(z1):
        return jnp.linalg.norm(interpolate.spherical_cauchy_linear(z1, z2, 0.5), axis=-1)

    norms, growth = jax.jit(lambda z1: jax.jvp(middle_norms, (z1,), (z1,)))(z1)
    assert_allclose(norms, [*bulk, deep], rtol=2e-6)
    assert_allclose(growth[2], deep, rtol=1e-4)


@pytest.mark.parametrize(
    ("name", "same_as"),
    [
        ("slerp", "linear"),
        ("normalised_slerp", "normalised"),
        ("spherical_cauchy_linear", "cauchy_linear"),
    ],
)
def test_one_dimension_has_no_turn(name, same_as):
    z1, z2 = ends((SIZE, 1))
    expected = reference(same_as, z1, z2, weights())
    assert_allclose(INTERPOLATORS[name](z1, z2, weights()), expected, atol=3e-6)


@every_method
def test_which_methods_preserve_a_gaussian_prior(name):
    points = np.asarray(INTERPOLATORS[name](*ends((20_000, 2)), 0.3))
    p_value = min(
        stats.kstest(points[:, 0], "norm").pvalue,
        stats.kstest(norm(points)[:, 0], stats.chi(2).cdf).pvalue,
    )
    if name in {"normalised", "cauchy_linear", "spherical_cauchy_linear"}:
        assert p_value > 0.01
    elif name == "normalised_slerp":  # only approximately: its weights depend on the ends
        assert abs(points.var() - 1) > 0.03
        wide = INTERPOLATORS[name](*ends((200, 512)), 0.3)
        assert abs(np.asarray(wide).var() - 1) < 0.02
    else:
        assert p_value < 1e-6


@every_method
def test_extreme_rows_of_a_large_batch_are_seen_beside_a_nan(name):
    z1, z2 = ends((300, 64))
    z1[0], z2[1] = 30 * z1[0], -z1[1]
    clean = np.asarray(INTERPOLATORS[name](z1, z2, 0.3))
    z1[2:, ::2] = z2[2:, 1::2] = np.nan
    assert np.isfinite(clean).all()
    assert_array_equal(INTERPOLATORS[name](z1, z2, 0.3)[:2], clean[:2])


@pytest.mark.parametrize("name", ["slerp", "normalised_slerp", "spherical_cauchy_linear"])
def test_values_and_gradients_hold_at_every_angle(name):
    """Across the switch from the quick formula, and where the cosine rounds to 1."""
    angle = np.append(np.geomspace(1e-5, 1, 40), np.linspace(1, np.radians(169), 60))
    z2 = np.float32(1.3 * np.stack([np.cos(angle), np.sin(angle)], axis=-1))
    z1, lam = np.resize(np.float32([1, 0]), z2.shape), np.full(len(z2), 0.3, np.float32)
    assert_allclose(INTERPOLATORS[name](z1, z2, lam), reference(name, z1, z2, lam), atol=1e-5)
    for axis, step in enumerate(1e-7 * np.eye(2)):
        above, below = (reference(name, z1, z2 + k * step, lam).sum(-1) for k in (1, -1))
        found = gradients_of(name)(z1, z2, lam)[1][:, axis]
        assert_allclose(found, (above - below) / 2e-7, rtol=1e-3, atol=1e-4)


@every_method
def test_a_weight_that_keeps_the_latent_axes_is_one_weight_a_pair(name):
    z1, z2 = ends()
    images = [z.reshape(SIZE, 1, 2, 3) for z in (z1, z2)]
    result = INTERPOLATORS[name](*images, weights().reshape(-1, 1, 1, 1), axis=(-3, -2, -1))
    assert_allclose(result, reference(name, z1, z2, weights()).reshape(SIZE, 1, 2, 3), atol=3e-6)


@pytest.mark.parametrize(
    ("codes", "lam", "axis", "expected"),
    [
        ((4, 3), (4, 1), -1, (4, 4, 3)),
        ((4, 2, 3), (5, 1), (-2, -1), (5, 4, 2, 3)),
        ((4, 2, 3), (5, 1, 1, 1), (1, 2), (5, 4, 2, 3)),
        ((1, 2, 3), (5, 1, 1), (-2, -1), (5, 2, 3)),
        ((2, 3), (5, 1, 1), (-2, -1), (5, 2, 3)),
        ((2, 4, 3), (1, 4, 1), (0, 2), (2, 4, 3)),
    ],
)
def test_the_shape_of_the_result(codes, lam, axis, expected):
    for f in (interpolate.linear, priors.uniform_cauchy_linear):
        along = functools.partial(f, axis=axis)
        assert jax.eval_shape(along, *ends(codes), np.ones(lam)).shape == expected


@pytest.mark.parametrize("name", ["slerp", "normalised", "cauchy_linear"])
def test_a_prior_of_any_mean_and_scale(name):
    mean, scale = np.float32([5, -3, 0, 1, 2, 9]), np.float32([0.1, 3, 1, 2, 5, 0.5])
    z1, z2 = mean + scale * ends()
    lam = np.float32([0, 1, 0.25, 0.5, 0.9, 1.4])
    result = np.asarray(INTERPOLATORS[name](z1, z2, lam, mean=mean, scale=scale))
    assert_allclose(result, mean + scale * reference(name, *ends(), lam), atol=2e-5)
    assert_array_equal(result[:2], [z1[0], z2[1]])


def as_parts(z):
    return {"top": z[:, :2], "map": (z[:, 2:].reshape(-1, 2, 2),)}


def test_the_arrays_of_a_pytree_make_one_vector():
    z1, z2 = ends()
    axis, mean = {"top": -1, "map": ((-2, -1),)}, {"top": 1.0, "map": (0.0,)}
    result = interpolate.slerp(as_parts(z1), as_parts(z2), weights(), axis=axis, mean=mean)
    shift = np.array([1, 1, 0, 0, 0, 0])
    expected = as_parts(shift + reference("slerp", z1 - shift, z2 - shift, weights()))
    jax.tree.map(functools.partial(assert_allclose, atol=5e-6), result, expected)


def test_a_list_is_one_array_unless_its_entries_differ_in_shape():
    a, b = np.float16([0, 4]), np.float32([8])
    assert interpolate.linear([a, a], [a, a], 0.5).shape == (2, 2)
    assert interpolate.linear((0, jnp.array(4)), [jnp.array(4), 0], 0.5).tolist() == [2, 2]
    first, second = interpolate.linear([a, b], [-a, 2 * b], 0.25)
    assert_array_equal(first, np.float16([0, 2]), strict=True)
    assert_array_equal(second, np.float32([10]), strict=True)


@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
def test_pytorch_tensors_that_need_a_gradient(dtype):
    torch = pytest.importorskip("torch")
    z = torch.tensor([[0, 8], [4, 0]], dtype=getattr(torch, dtype), requires_grad=True)
    expected = jnp.array([1, 6], dtype)
    assert_array_equal(interpolate.linear(z[0], z[1], z[1, 0] / 16), expected, strict=True)
    assert_array_equal(interpolate.linear({"z": z[0]}, {"z": z[1]}, 0.25)["z"], expected)
    assert_array_equal(interpolate.spline(list(z), 0.25), expected, strict=True)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: interpolate.slerp({"a": [1.0]}, {"b": [1.0]}, 0.5), "the same arrays"),
        (lambda: interpolate.slerp(None, None, 0.5), "the same arrays"),
        (lambda: interpolate.slerp("a.png", "b.png", 0.5), "array of numbers, not str"),
        (lambda: interpolate.slerp({"a": [1]}, {"a": [1]}, 0.5, axis={"b": 0}), "axis must be"),
        (lambda: interpolate.slerp([1, 0], [0, 1], 0.5, scale=[1, 0]), "above 0"),
        (lambda: interpolate.slerp([1, 0], [0, 1], 0.5, mean=[1, 0, 0]), "mean has shape"),
        (lambda: interpolate.linear([1.0], [1.0], 0.5j), "real"),
        (lambda: interpolate.slerp([1, 0], [0, 1], 0.5, axis=None), "whole number"),
        (lambda: interpolate.spline([[0], [1]], 0.5, interpolator="slerp"), "a function"),
        (lambda: interpolate.spline([], 0.5), "at least 2 keyframes"),
        (lambda: interpolate.spline([[1, 0]], 0.5), "at least 2 keyframes"),
        (lambda: interpolate.spline([[1, 0], [1, 0, 0]], 0.5), "of one shape"),
    ],
)
def test_bad_arguments_are_explained(call, message):
    with pytest.raises(InputError, match=message):
        call()


@pytest.mark.parametrize("closed", [False, True])
def test_the_linear_spline_is_catmull_rom(closed):
    keyframes, lam = ends()[0], np.linspace(0, 1, 41, dtype=np.float32)
    if closed:
        knots = np.concatenate([keyframes, keyframes[:1]])
        slopes = np.gradient(np.tile(keyframes, (3, 1)), axis=0)[SIZE : 2 * SIZE + 1]
    else:
        knots, slopes = keyframes, np.gradient(keyframes, axis=0)
    expected = CubicHermiteSpline(np.arange(len(knots)), knots, slopes)(lam * (len(knots) - 1))
    assert_allclose(interpolate.spline(keyframes, lam, closed=closed), expected, atol=1e-5)


@pytest.mark.parametrize("name", ["slerp", "normalised"])
def test_a_spline_passes_its_keyframes_with_no_corner(name):
    keyframes = ends()[0, :5] / norm(ends()[0, :5])
    keyframes[2] = keyframes[0]  # the path doubles back
    lam = np.linspace(0, 1, 1025, dtype=np.float32)
    path = np.asarray(interpolate.spline(keyframes, lam, interpolator=INTERPOLATORS[name]))
    assert_array_equal(path[::256], keyframes)
    steps = np.diff(path, axis=0)
    assert norm(np.diff(steps, axis=0)).max() < 0.05 * norm(steps).max()
    if name == "slerp":
        assert_allclose(norm(path), 1, atol=1e-5)


def test_a_spline_of_two_keyframes_is_the_interpolator():
    z1, z2 = ends()[:, :1]
    options = {"interpolator": interpolate.slerp, "axis": {"top": -1, "map": ((1, 2),)}}
    path = interpolate.spline([as_parts(z1), as_parts(z2)], weights(), **options)
    expected = as_parts(reference("slerp", z1, z2, weights()))
    jax.tree.map(lambda a, b: assert_allclose(a[:, 0], b, atol=5e-6), path, expected)
