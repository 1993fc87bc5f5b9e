"""How the geometry meets its callers' functions and arrays: compiled once, in bounded memory."""

import dataclasses
import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import jax
import numpy as np
from jaxtyping import Array, Float, PyTree

from interp_jax.errors import InputError
from interp_jax.interpolate._codes import Codes, broadcast_codes, widen

_DECODED_AT_ONCE = 512


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class Closure:
    """Any callable as a pytree. The arrays it holds reach `jit` as arguments, not as constants."""

    arrays: list[Any]
    others: tuple[Any, ...] = dataclasses.field(metadata={"static": True})
    structure: Any = dataclasses.field(metadata={"static": True})

    def __call__(self, *args: Any) -> Any:
        pairs = zip(self.arrays, self.others, strict=True)
        leaves = [other if array is None else array for array, other in pairs]
        return jax.tree.unflatten(self.structure, leaves)(*args)


def as_closure(function: Callable[..., Any]) -> Closure:
    if type(function) is functools.partial:
        function = jax.tree_util.Partial(function.func, *function.args, **function.keywords)
    leaves, structure = jax.tree.flatten(function)
    arrays = [leaf if isinstance(leaf, jax.Array | np.ndarray) else None for leaf in leaves]
    others = (leaf if array is None else None for leaf, array in zip(leaves, arrays, strict=True))
    return Closure(arrays, tuple(others), structure)


def compiled(*static_argnames: str) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """`jit` at full precision: the energy takes differences that reduced precision would drown."""

    def decorate(function: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(function)
        def run(*args: Any, **kwargs: Any) -> Any:
            with jax.default_matmul_precision("highest"):
                return function(*args, **kwargs)

        return jax.jit(run, static_argnames=static_argnames)

    return decorate


def as_codes(*codes: Codes) -> list[Float[Array, "*batch dim"]]:
    """The codes in one shape, in float32 or wider."""
    return [widen(z) for z in broadcast_codes(*codes)]


def as_path(points: Codes) -> Float[Array, "*batch points dim"]:
    (path,) = as_codes(points)
    if path.ndim < 2 or path.shape[-2] < 2:
        raise InputError(f"A path has shape (..., 2 or more points, D), not {path.shape}.")
    return path


def map_chunks(
    function: Callable[..., PyTree], batch: tuple[int, ...], arrays: Sequence[Array], size: int
) -> PyTree:
    """Applies a function of (rows, ...) arrays over the leading axes, `size` rows at a time.

    The last chunk is padded, where `lax.map` would compile the function again for it.
    """
    if size < 1:
        raise InputError(f"batch_size must be at least 1, not {size}.")
    count = math.prod(batch)
    chunks = max(math.ceil(count / size), 1)
    rows = math.ceil(count / chunks)
    index = np.minimum(np.arange(chunks * rows), count - 1).reshape(chunks, rows)
    stacked = [x.reshape(count, *x.shape[len(batch) :])[index] for x in arrays]
    results = jax.lax.map(lambda chunk: function(*chunk), stacked)
    return jax.tree.map(
        lambda y: y.reshape(chunks * rows, *y.shape[2:])[:count].reshape(batch + y.shape[2:]),
        results,
    )


@compiled("function", "batch", "size")
def map_rows(
    function: Callable[..., PyTree],
    shared: tuple[Any, ...],
    arrays: Sequence[Array],
    batch: tuple[int, ...],
    size: int,
) -> PyTree:
    """`function(*shared, *rows)` for each row of the arrays, `size` rows at a time."""
    return map_chunks(jax.vmap(functools.partial(function, *shared)), batch, arrays, size)


def at_points(
    function: Callable[..., PyTree], space: Any, *codes: Codes, derivatives: int = 0
) -> PyTree:
    """`function(space, *codes)` at each point. Each derivative multiplies its memory by D."""
    arrays = as_codes(*codes)
    *batch, dim = arrays[0].shape
    size = max(_DECODED_AT_ONCE // dim**derivatives, 1)
    return map_rows(function, (space,), arrays, tuple(batch), size)


def along_paths(function: Callable[..., PyTree], space: Any, points: Codes) -> PyTree:
    """`function(space, path)` for each path."""
    paths = as_path(points)
    size = max(_DECODED_AT_ONCE // paths.shape[-2], 1)
    return map_rows(function, (space,), [paths], paths.shape[:-2], size)
