"""Arithmetic on latent codes: attribute and concept vectors, analogy, swapping and traversal.

The last axis is the latent, leading axes broadcast, and results have the dtype of the codes.
Labels and dimension numbers are concrete values; codes may be traced. A *matched* operation maps
independent draws from a Gaussian prior to a draw from it.
"""

import math
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Bool, Float, Int, PRNGKeyArray

from interp_jax.errors import InputError
from interp_jax.interpolate._codes import (
    Codes,
    as_array,
    broadcast_batches,
    broadcast_codes,
    check_scale,
    like_codes,
    widen,
)

Labels = ArrayLike | Sequence[Any]


def attribute_vector(
    z: Codes, has_attribute: Labels, *, balance: Labels | None = None
) -> Float[Array, "*batch dim"]:
    """The mean of the codes that have an attribute, less the mean of the rest.

    Args:
        z: The codes, (..., N, D).
        has_attribute: True or False for each of the N codes.
        balance: Labels, (N,) or (N, K), of attributes that are correlated with this one. The
            difference is then taken within each combination of them and averaged, as if the data
            had been replicated to balance. A combination that is seen only with the attribute, or
            only without it, is left out.

    >>> attribute_vector([[0, 1], [4, 1], [2, 1]], [False, True, True]).tolist()
    [3.0, 0.0]

    References:
        White, Sampling Generative Networks, 2016.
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
    """The mean of the codes that belong to a concept.

    Args:
        z: The codes, (..., N, D).
        is_member: True or False for each of the N codes. By default all are members.

    >>> concept_vector([[0, 1], [4, 1], [2, 1]], [False, True, True]).tolist()
    [3.0, 1.0]

    References:
        Chang, Latent Variable Modeling for Generative Concept Representations and Deep Generative
        Models, 2018.
    """
    z = _as_samples(z)
    members = _as_mask(np.ones(z.shape[-2]) if is_member is None else is_member, z.shape[-2])
    if not members.any():
        raise InputError("The concept has no members.")
    return _weighted_sum(z, jnp.asarray(members / members.sum()))


def concept_from_attributes(attributes: Codes) -> Float[Array, "*batch dim"]:
    """The sum of attribute vectors, for a concept that has no samples.

    Args:
        attributes: The vectors of the concept's K attributes, (..., K, D).

    >>> concept_from_attributes([[1, 0], [0, 2]]).tolist()
    [1.0, 2.0]

    References:
        Chang, Latent Variable Modeling for Generative Concept Representations and Deep Generative
        Models, 2018.
    """
    return _as_samples(attributes).sum(axis=-2)


def analogy(a: Codes, b: Codes, c: Codes) -> Float[Array, "*batch dim"]:
    """a is to b as c is to c + b - a.

    Args:
        a, b: The codes whose difference is the change, (..., D).
        c: The code to which the change is made, (..., D).

    >>> analogy([0, 0], [1, 0], [0, 2]).tolist()
    [1.0, 2.0]

    References:
        White, Sampling Generative Networks, 2016.
    """
    a, b, c = broadcast_codes(a, b, c)
    return (widen(b) - a + c).astype(a.dtype)


def matched_analogy(
    a: Codes, b: Codes, c: Codes, *, mean: Codes = 0.0
) -> Float[Array, "*batch dim"]:
    """The analogy rescaled to follow the prior, mean + (c + b - a - mean) / sqrt(3).

    Args:
        a, b, c: As for `analogy`.
        mean: The mean of the Gaussian prior. Its scale makes no difference.

    >>> round(matched_analogy([1], [3], [4]).item(), 3)
    3.464

    References:
        Agustsson et al., Optimal Transport Maps for Distribution Preserving Operations on Latent
        Spaces of Generative Models, 2019.
    """
    a, b, c = broadcast_codes(a, b, c)
    mean = like_codes("mean", mean, a.shape)
    return (mean + (analogy(widen(a), b, c) - mean) / math.sqrt(3)).astype(a.dtype)


def swap_attribute(z: Codes, remove: Codes, add: Codes) -> Float[Array, "*batch dim"]:
    """Replaces one attribute by another, z - remove + add.

    Args:
        z: The codes, (..., D).
        remove, add: The two attribute vectors, (..., D).

    >>> swap_attribute([5, 5], remove=[1, 0], add=[0, 1]).tolist()
    [4.0, 6.0]

    References:
        Chang, Latent Variable Modeling for Generative Concept Representations and Deep Generative
        Models, 2018.
    """
    return analogy(remove, add, z)


def traverse(
    z: Codes, dimensions: int | Sequence[int] | Int[ArrayLike, "..."], values: Codes
) -> Float[Array, "..."]:
    """Copies of z in which one dimension at a time is set to each value.

    Args:
        z: The codes, (..., D).
        dimensions: The numbers of the dimensions to change, or a single number.
        values: The values that they take, (V,), or a row of values for each dimension.

    Returns:
        Codes of shape (..., dimensions, V, D), or (..., V, D) for a single dimension.

    >>> traverse([5, 5], 0, [-1, 1]).tolist()
    [[-1.0, 5.0], [1.0, 5.0]]
    """
    (z,) = broadcast_codes(z)
    dim, chosen, values = (
        z.shape[-1],
        np.asarray(dimensions),
        jnp.asarray(as_array(values), z.dtype),
    )
    if chosen.dtype.kind not in "iu" or (chosen < -dim).any() or (chosen >= dim).any():
        raise InputError(f"dimensions must be whole numbers below D = {dim}, not {dimensions}.")
    if values.ndim == 0 or values.shape[:-1] not in ((), chosen.shape):
        raise InputError(f"values must be (V,) or a row for each dimension, not {values.shape}.")
    is_chosen = (chosen.astype(int) % dim)[..., None, None] == np.arange(dim)
    z = jnp.expand_dims(z, range(-2 - chosen.ndim, -1))
    mask, values, z = jnp.broadcast_arrays(is_chosen, values[..., None], z)
    return jnp.where(mask, values, z)


def matched_n_point(z: Codes, weights: Codes, *, mean: Codes = 0.0) -> Float[Array, "*batch dim"]:
    """A mix of several codes that follows the prior, mean + sum(w (z - mean)) / |w|.

    Args:
        z: The codes, (..., N, D).
        weights: Their weights, (..., N), which must not all be 0.
        mean: The mean of the Gaussian prior. Its scale makes no difference.

    >>> matched_n_point([[1], [2], [3], [4]], [1, 1, 1, 1]).tolist()
    [5.0]

    References:
        Agustsson et al., Optimal Transport Maps for Distribution Preserving Operations on Latent
        Spaces of Generative Models, 2019.
    """
    z = _as_samples(z)
    weights = widen(broadcast_codes(weights)[0])
    if weights.shape[-1] != z.shape[-2]:
        raise InputError(f"Need a weight for each of {z.shape[-2]} codes, not {weights.shape}.")
    unit = weights / jnp.linalg.norm(weights, axis=-1, keepdims=True)
    mixed = _weighted_sum(widen(z), unit)
    total = jnp.broadcast_to(unit.sum(-1, keepdims=True), mixed.shape)
    return (mixed + (1 - total) * like_codes("mean", mean, mixed.shape)).astype(z.dtype)


def matched_vicinity(
    key: PRNGKeyArray, z: Codes, radius: Codes, *, mean: Codes = 0.0, scale: Codes = 1.0
) -> Float[Array, "*batch dim"]:
    """A random neighbour that follows the prior: z mixed with a draw from it, as 1 to `radius`.

    Args:
        key: The source of randomness. Every row makes its own draw.
        z: The codes, (..., D).
        radius: How far to stray. It broadcasts against the leading axes of z.
        mean, scale: The mean and the standard deviation of the Gaussian prior.

    >>> matched_vicinity(jax.random.key(0), [1, 2], radius=[0.1, 0.5, 2.0]).shape
    (3, 2)

    References:
        Agustsson et al., Optimal Transport Maps for Distribution Preserving Operations on Latent
        Spaces of Generative Models, 2019.
    """
    (z,) = broadcast_codes(z)
    check_scale(scale)
    wide, radius = widen(z), jnp.asarray(as_array(radius))
    shape = (*broadcast_batches(z.shape[:-1], radius.shape), z.shape[-1])
    mean, scale = like_codes("mean", mean, shape), like_codes("scale", scale, shape)
    draw = mean + scale * jax.random.normal(key, shape, wide.dtype)
    pair = jnp.stack([jnp.broadcast_to(wide, shape), draw], -2)
    weights = jnp.stack([jnp.ones_like(radius), radius], -1)
    return matched_n_point(pair, weights, mean=mean).astype(z.dtype)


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
