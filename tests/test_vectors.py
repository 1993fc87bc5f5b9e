import doctest

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

from interp_jax import interpolate, vectors
from interp_jax.errors import InputError

SMILE, GLASSES, BASE = np.float32([[1, 0, 0], [0, 2, 0], [5, 5, 5]])
# Four of the five who smile wear glasses, and one of the four who do not.
SMILES = np.array([1, 1, 1, 1, 1, 0, 0, 0, 0], bool)
WEARS_GLASSES = np.array([1, 1, 1, 1, 0, 1, 0, 0, 0], bool)
FACES = BASE + SMILES[:, None] * SMILE + WEARS_GLASSES[:, None] * GLASSES


def normal(*shape):
    return np.random.default_rng(0).normal(size=shape).astype(np.float32)


def test_docstring_example():
    assert doctest.testmod(vectors) == (0, 9)


def test_difference_of_means_picks_up_a_correlated_attribute():
    expected = SMILE + (4 / 5 - 1 / 4) * GLASSES
    assert_allclose(vectors.attribute_vector(FACES, SMILES), expected, atol=1e-6)


@pytest.mark.parametrize(
    "balance",
    [
        WEARS_GLASSES,
        np.where(WEARS_GLASSES, "yes", "no").astype(object),
        np.stack([np.zeros(9), WEARS_GLASSES], axis=-1),
        # The last face is alone in its combination, so it has nothing to be compared with.
        np.stack([np.arange(9) == 8, WEARS_GLASSES], axis=-1),
    ],
)
def test_balancing_isolates_the_attribute(balance):
    result = jax.jit(lambda z: vectors.attribute_vector(z, SMILES, balance=balance))(FACES)
    assert_allclose(result, SMILE, atol=1e-6)


def test_balancing_equals_replicating_the_data():
    z = normal(2, 9, 4)
    copies = [3, 3, 3, 3, 12, 12, 4, 4, 4]  # 12 of each of the four combinations
    replicated, smiles = np.repeat(z, copies, axis=1), np.repeat(SMILES, copies)
    expected = replicated[:, smiles].mean(1) - replicated[:, ~smiles].mean(1)
    assert_allclose(vectors.attribute_vector(z, SMILES, balance=WEARS_GLASSES), expected, atol=1e-6)


def test_concept_vectors():
    assert_allclose(vectors.concept_vector(FACES), FACES.mean(0), rtol=1e-6)
    assert_allclose(vectors.concept_vector(FACES, SMILES), BASE + SMILE + 0.8 * GLASSES, rtol=1e-6)
    assert_array_equal(vectors.concept_from_attributes([SMILE, GLASSES]), [1, 2, 0])


def test_analogy_and_swapping_broadcast():
    assert_array_equal(vectors.analogy(BASE, BASE + SMILE, FACES), FACES + SMILE)
    assert_array_equal(vectors.swap_attribute(BASE + SMILE, SMILE, GLASSES), BASE + GLASSES)
    assert_allclose(vectors.matched_analogy([1], [3], [4]), [6 / 3**0.5], rtol=1e-6)


def test_traversal_sets_one_dimension_at_a_time():
    assert_array_equal(vectors.traverse([1, 2, 3], -1, [7, 8]), [[1, 2, 7], [1, 2, 8]])
    grid = vectors.traverse([[1, 2, 3], [4, 5, 6]], [2, 0], [[7, 8, 9], [-1, -2, -3]])
    assert grid.shape == (2, 2, 3, 3)
    assert_array_equal(grid[1, 0], [[4, 5, 7], [4, 5, 8], [4, 5, 9]])
    assert_array_equal(grid[0, 1], [[-1, 2, 3], [-2, 2, 3], [-3, 2, 3]])


def test_two_matched_points_are_normalised_interpolation():
    z = normal(5, 2, 3)
    expected = interpolate.normalised(z[:, 0], z[:, 1], 0.3)
    assert_allclose(vectors.matched_n_point(z, [7, 3]), expected, atol=1e-6)


OPERATIONS = {
    "analogy": lambda z: vectors.analogy(*z),
    "matched_analogy": lambda z: vectors.matched_analogy(*z),
    "matched_n_point": lambda z: vectors.matched_n_point(z.swapaxes(0, 1), [0.2, 0.3, 0.5]),
    "matched_vicinity": lambda z: vectors.matched_vicinity(jax.random.key(0), z[0], 0.7),
    "concept_vector": lambda z: vectors.concept_vector(z.swapaxes(0, 1)),
}


@pytest.mark.parametrize("name", OPERATIONS)
def test_only_matched_operations_preserve_the_prior(name):
    p_value = stats.kstest(np.ravel(OPERATIONS[name](normal(3, 5000, 2))), "norm").pvalue
    assert p_value > 0.01 if name.startswith("matched") else p_value < 1e-6


@pytest.mark.parametrize("name", OPERATIONS)
@pytest.mark.parametrize("dtype", [jnp.float16, jnp.bfloat16])
def test_half_precision_is_kept_under_jit(name, dtype):
    z = normal(3, 4, 2).astype(dtype)
    result = jax.jit(OPERATIONS[name])(z)
    assert result.dtype == dtype
    assert_allclose(np.float32(result), OPERATIONS[name](np.float32(z)), rtol=1e-2)


def test_matched_operations_preserve_a_prior_of_any_mean_and_scale():
    mean, scale = np.float32([[5, -2]]), np.float32([[0.1, 3]])
    z = mean[None] + scale[None] * normal(3, 5000, 2)
    for result in (
        vectors.matched_analogy(*z, mean=mean),
        vectors.matched_n_point(z.swapaxes(0, 1), [0.2, 0.3, 0.5], mean=mean),
        vectors.matched_vicinity(jax.random.key(0), z[0], 0.7, mean=mean, scale=scale),
    ):
        assert stats.kstest(np.ravel((result - mean) / scale), "norm").pvalue > 0.01


def test_vicinity_loosens_with_its_radius():
    z = normal(5000)
    same, near, far = vectors.matched_vicinity(jax.random.key(0), z, [0, 0.75, 2.4])
    assert_array_equal(same, z)
    assert_allclose(np.corrcoef([z, near, far])[0, 1:], [1 / 1.25, 1 / 2.6], atol=0.03)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: vectors.attribute_vector(FACES, np.ones(9)), "with and without"),
        (lambda: vectors.attribute_vector(FACES, SMILES, balance=SMILES), "same balance labels"),
        (lambda: vectors.attribute_vector(FACES, SMILES, balance=[0, 1]), "each of 9"),
        (lambda: vectors.attribute_vector(FACES, np.arange(9)), "True or False"),
        (lambda: vectors.attribute_vector(FACES, SMILES[1:]), "each of 9"),
        (lambda: vectors.concept_vector(FACES, np.zeros(9)), "no members"),
        (lambda: vectors.concept_vector(BASE), "one or more codes"),
        (lambda: vectors.analogy([1], [1, 2], [1, 2]), "last axis"),
        (lambda: vectors.traverse(BASE, 3, [0]), "below D = 3"),
        (lambda: vectors.traverse(BASE, [0, 1], np.ones((3, 2))), "row for each"),
        (lambda: vectors.matched_n_point(FACES, [1, 2]), "weight for each"),
    ],
)
def test_bad_input_is_explained(call, message):
    with pytest.raises(InputError, match=message):
        call()
