"""Singular operations with their inputs guarded, so that gradients stay finite too."""

import jax.numpy as jnp
from jaxtyping import Array, Float


def ratio(
    numerator: Float[Array, "..."], denominator: Float[Array, "..."], otherwise: float
) -> Float[Array, "..."]:
    """numerator / denominator, or `otherwise` where the denominator is 0."""
    zero = denominator == 0
    return jnp.where(zero, otherwise, numerator / jnp.where(zero, 1, denominator))


def root(square: Float[Array, "*shape"]) -> Float[Array, "*shape"]:
    """The square root, with gradient 0 at 0."""
    zero = square == 0
    return jnp.where(zero, 0, jnp.sqrt(jnp.where(zero, 1, square)))
