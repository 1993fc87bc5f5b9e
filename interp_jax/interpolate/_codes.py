"""Turns what a caller passes as latent codes into float arrays of one shape."""

from collections.abc import Sequence
from typing import Any

import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Float, Real

from interp_jax.errors import InputError

Codes = Real[ArrayLike, "..."] | Sequence[Any]


def broadcast_codes(*codes: Codes) -> list[Float[Array, "*batch dim"]]:
    """The codes in one shape and float dtype. Their last axes must match, not just broadcast."""
    arrays = [jnp.asarray(z) for z in codes]
    shapes = [z.shape for z in arrays]
    if () in shapes or len({shape[-1] for shape in shapes}) > 1 or shapes[0][-1] == 0:
        raise InputError(f"Codes need a last axis of one non-zero size, but have shapes {shapes}.")
    shape = (*broadcast_batches(*(shape[:-1] for shape in shapes)), shapes[0][-1])
    dtype = jnp.result_type(*arrays, float)
    return [jnp.broadcast_to(z.astype(dtype), shape) for z in arrays]


def broadcast_batches(*shapes: tuple[int, ...]) -> tuple[int, ...]:
    try:
        return jnp.broadcast_shapes(*shapes)
    except ValueError:
        raise InputError(f"The leading axes {list(shapes)} do not broadcast.") from None


def widen(z: Float[Array, "*shape"]) -> Float[Array, "*shape"]:
    """Half precision as float32, in which sums neither overflow nor lose their small terms."""
    return z.astype(jnp.promote_types(z.dtype, jnp.float32))
