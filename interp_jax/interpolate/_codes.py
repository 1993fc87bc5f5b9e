"""Turns what a caller passes as latent codes into arrays, and checks that their shapes fit."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import jax
import jax.numpy as jnp
import numpy as np

from interp_jax.errors import InputError
from interp_jax.versions import refuse_faulty_jaxlib

if TYPE_CHECKING:
    from jaxtyping import Array, Float

Codes = jax.typing.ArrayLike | Sequence[Any]
Shape = tuple[int, ...]


def as_array(values: Any) -> Any:
    """Something that `jit` takes. A PyTorch tensor leaves its device and its gradient behind."""
    # jit takes these types as they are, much faster than `asarray` would convert them.
    if isinstance(values, jax.Array | np.ndarray | float):
        return values
    try:
        return jnp.asarray(jax.tree.map(_from_pytorch, values))
    except (TypeError, ValueError) as error:
        raise InputError(f"Need an array of numbers, not {type(values).__name__}.") from error


def _from_pytorch(value: Any) -> Any:
    if not hasattr(value, "detach"):
        return value
    if str(value.dtype) == "torch.bfloat16":  # which PyTorch cannot hand to NumPy
        return value.float().numpy(force=True).astype(jnp.bfloat16)
    return value.numpy(force=True)


def as_tree(codes: Any) -> Any:
    """The codes as one array or, if they have several parts, as a pytree of arrays."""
    return jax.tree.map(as_array, codes, is_leaf=_is_one_array)


def _is_one_array(node: Any) -> bool:
    """Whether the node spells out an array: a list of rows of one shape, or a tuple of numbers."""
    if type(node) is tuple and any(getattr(leaf, "ndim", 0) for leaf in jax.tree.leaves(node)):
        return False
    return type(node) in (list, tuple) and _shape(node) is not None


def _shape(node: Any) -> Shape | None:
    """That of the array which nested lists would make, or None if they make none."""
    if type(node) not in (list, tuple):
        return () if np.isscalar(node) else getattr(node, "shape", None)
    row, *other_rows = set(map(_shape, node)) or {()}
    return None if row is None or other_rows else (len(node), *row)


def broadcast_codes(*codes: Codes) -> list[Float[Array, "*batch dim"]]:
    """The codes in one shape and float dtype. Their last axes must match, not just broadcast."""
    refuse_faulty_jaxlib()
    arrays = [jnp.asarray(as_array(z)) for z in codes]
    latent_axes([z.shape for z in arrays], (-1,))
    shape = (*broadcast_batches(*(z.shape[:-1] for z in arrays)), arrays[0].shape[-1])
    dtype = float_dtype(*arrays)
    return [jnp.broadcast_to(z.astype(dtype), shape) for z in arrays]


def latent_axes(shapes: Sequence[Shape], axes: Shape) -> Shape:
    """The axes counted from the end, where broadcasting leaves them in place."""
    if not all(isinstance(axis, int) for axis in axes):
        raise InputError(f"axis must be a whole number or a tuple of them, not {axes}.")
    ranks, found = [len(shape) for shape in shapes], f"but the codes have shapes {list(shapes)}."
    from_end = sorted(axis - max(ranks) if axis >= 0 else axis for axis in axes)
    if not axes or len(set(from_end)) < len(axes) or from_end[0] < -min(ranks) or from_end[-1] >= 0:
        raise InputError(f"The latent, {axes}, must be distinct axes that all codes have, {found}")
    sizes = {tuple(shape[axis] for axis in from_end) for shape in shapes}
    if len(sizes) > 1 or 0 in sizes.pop():
        where = "the last axis" if axes == (-1,) else f"axes {axes}"
        raise InputError(f"Codes need the same non-zero size along {where}, {found}")
    return tuple(from_end)


def broadcast_batches(*shapes: Shape) -> Shape:
    try:
        return jnp.broadcast_shapes(*shapes)
    except ValueError:
        raise InputError(
            f"Without their latent axes the arguments have shapes {list(shapes)}, "
            "which do not broadcast against each other."
        ) from None


def float_dtype(*arrays: Array) -> np.dtype:
    dtype = jnp.result_type(*arrays, float)
    if not jnp.issubdtype(dtype, jnp.floating):
        raise InputError(f"Codes and weights must be real, not {dtype}.")
    return dtype


def like_codes(name: str, values: Any, shape: Shape) -> Float[Array, "..."]:
    """A prior's mean or scale, with a value for every entry of codes of that shape."""
    values = jnp.asarray(as_array(values))
    try:
        return jnp.broadcast_to(values, shape)
    except ValueError:
        raise InputError(
            f"{name} has shape {values.shape}, which does not broadcast to the codes' {shape}."
        ) from None


def check_scale(scale: Any) -> None:
    for part in jax.tree.leaves(as_tree(scale)):
        if not isinstance(part, jax.core.Tracer) and not (np.asarray(part) > 0).all():
            raise InputError("scale is the prior's standard deviation, and must be above 0.")


def widen(z: Float[Array, "*shape"]) -> Float[Array, "*shape"]:
    """Half precision as float32, in which sums neither overflow nor lose their small terms."""
    return z.astype(jnp.promote_types(z.dtype, jnp.float32))
