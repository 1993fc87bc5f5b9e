"""Arithmetic on latent codes: attribute and concept vectors, analogy, swapping and traversal.

The last axis is the latent, leading axes broadcast, and results have the dtype of the codes.
Labels and dimension numbers are concrete values; codes may be traced. A *matched* operation maps
independent draws from a standard Gaussian to a draw from it.

>>> analogy([0.0, 0.0], [1.0, 0.0], [0.0, 2.0]).tolist()
[1.0, 2.0]
"""

import math
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Bool, Float, Int, PRNGKeyArray

from interp_jax.errors import InputError
from interp_jax.interpolate._codes import Codes, broadcast_batches, broadcast_codes, widen

Labels = ArrayLike | Sequence[Any]


def attribute_vector(
    z: Codes, has_attribute: Labels, *, balance: Labels | None = None
) -> Float[Array, "*batch dim"]:
    """The mean of the codes (..., N, D) that have the attribute, less the mean of the rest.

    `balance` holds labels, (N,) or (N, K), of attributes that are correlated with this one. The
    difference is then taken within each combination of them and averaged, as if the data had been
    replicated to balance. Combinations seen only with, or only without, the attribute are left out.
    """
    z = _as_samples(z)
    present = _as_mask(has_attribute, z.shape[-2])
    stratum = np.zeros(len(present), int) if balance is None else _strata(balance, len(present))
    counts = np.zeros((stratum.max() + 1, 2))
    np.add.at(counts, (stratum, present.astype(int)), 1)
    comparable = counts.min(axis=1) > 0
    if not comparable.any():
        among = "" if balance is None else ", among items with the same balance labels"
        raise InputError(f"Need codes both with and without the attribute{among}.")
    weights = np.where(present, 1, -1) * comparable[stratum] / counts[stratum, present.astype(int)]
    return _weighted_sum(z, jnp.asarray(weights / comparable.sum()))


def concept_vector(z: Codes, is_member: Labels | None = None) -> Float[Array, "*batch dim"]:
    """The mean of the codes (..., N, D), or of those that `is_member` marks."""
    z = _as_samples(z)
    members = _as_mask(np.ones(z.shape[-2]) if is_member is None else is_member, z.shape[-2])
    if not members.any():
        raise InputError("The concept has no members.")
    return _weighted_sum(z, jnp.asarray(members / members.sum()))


def concept_from_attributes(attributes: Codes) -> Float[Array, "*batch dim"]:
    """The sum of the attribute vectors (..., K, D), for a concept that has no samples."""
    return _as_samples(attributes).sum(axis=-2)


def analogy(a: Codes, b: Codes, c: Codes) -> Float[Array, "*batch dim"]:
    """a is to b as c is to c + b - a."""
    a, b, c = broadcast_codes(a, b, c)
    return (widen(b) - a + c).astype(a.dtype)


def matched_analogy(a: Codes, b: Codes, c: Codes) -> Float[Array, "*batch dim"]:
    """(c + b - a) / sqrt(3)."""
    a, b, c = broadcast_codes(a, b, c)
    return (analogy(widen(a), b, c) / math.sqrt(3)).astype(a.dtype)


def swap_attribute(z: Codes, remove: Codes, add: Codes) -> Float[Array, "*batch dim"]:
    """z with the attribute vector `remove` taken away and `add` put in its place."""
    return analogy(remove, add, z)


def traverse(
    z: Codes, dimensions: int | Sequence[int] | Int[ArrayLike, "..."], values: Codes
) -> Float[Array, "..."]:
    """Copies of z with one dimension at a time set to each value: (..., dimensions, values, D).

    `values` is (V,), or (dimensions, V) for a range of each one's own. A single dimension number
    gives (..., values, D).
    """
    (z,) = broadcast_codes(z)
    dim, chosen, values = z.shape[-1], np.asarray(dimensions), jnp.asarray(values, z.dtype)
    if chosen.dtype.kind not in "iu" or (chosen < -dim).any() or (chosen >= dim).any():
        raise InputError(f"dimensions must be whole numbers below D = {dim}, not {dimensions}.")
    if values.ndim == 0 or values.shape[:-1] not in ((), chosen.shape):
        raise InputError(f"values must be (V,) or a row for each dimension, not {values.shape}.")
    is_chosen = (chosen.astype(int) % dim)[..., None, None] == np.arange(dim)
    z = jnp.expand_dims(z, range(-2 - chosen.ndim, -1))
    mask, values, z = jnp.broadcast_arrays(is_chosen, values[..., None], z)
    return jnp.where(mask, values, z)


def matched_n_point(z: Codes, weights: Codes) -> Float[Array, "*batch dim"]:
    """sum(w z) / |w| over the codes (..., N, D), with weights (..., N) that are not all 0."""
    z = _as_samples(z)
    weights = widen(broadcast_codes(weights)[0])
    if weights.shape[-1] != z.shape[-2]:
        raise InputError(f"Need a weight for each of {z.shape[-2]} codes, not {weights.shape}.")
    return _weighted_sum(z, weights / jnp.linalg.norm(weights, axis=-1, keepdims=True))


def matched_vicinity(key: PRNGKeyArray, z: Codes, radius: Codes) -> Float[Array, "*batch dim"]:
    """A random neighbour, (z + radius u) / sqrt(1 + radius^2) with u standard Gaussian.

    `radius` broadcasts against the leading axes of z, and every row draws its own u.
    """
    (z,) = broadcast_codes(z)
    wide, radius = widen(z), jnp.asarray(radius)
    shape = (*broadcast_batches(z.shape[:-1], radius.shape), z.shape[-1])
    pair = jnp.stack([jnp.broadcast_to(wide, shape), jax.random.normal(key, shape, wide.dtype)], -2)
    return matched_n_point(pair, jnp.stack([jnp.ones_like(radius), radius], -1)).astype(z.dtype)


def _as_samples(z: Codes) -> Float[Array, "*batch items dim"]:
    (z,) = broadcast_codes(z)
    if z.ndim < 2 or z.shape[-2] == 0:
        raise InputError(f"Need one or more codes of shape (..., N, D), not {z.shape}.")
    return z


def _as_mask(labels: Labels, count: int) -> Bool[np.ndarray, " items"]:
    mask = np.asarray(labels)
    if mask.shape != (count,) or not np.isin(mask, (0, 1)).all():
        raise InputError(
            f"Need True or False for each of {count} codes, not {mask.dtype} of shape {mask.shape}."
        )
    return mask.astype(bool)


def _strata(labels: Labels, count: int) -> Int[np.ndarray, " items"]:
    """A number for each distinct row of labels."""
    table = np.asarray(labels)
    if table.ndim not in (1, 2) or len(table) != count:
        raise InputError(
            f"balance needs a label or a row for each of {count} codes: {table.shape}."
        )
    rows = table.reshape(count, -1).astype(str)  # `unique` cannot sort rows of Python objects
    return np.unique(rows, axis=0, return_inverse=True)[1].reshape(count)


def _weighted_sum(
    z: Float[Array, "... items dim"], weights: Float[Array, "... items"]
) -> Float[Array, "*batch dim"]:
    broadcast_batches(z.shape[:-2], weights.shape[:-1])
    return jnp.einsum("...n,...nd->...d", weights, widen(z), precision="highest").astype(z.dtype)
