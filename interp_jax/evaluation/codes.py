"""Calling someone's `encode` and `decode`: in batches of one size, each item encoded once."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Float, Int

from interp_jax.errors import InputError
from interp_jax.pixels import AnyArray
from interp_jax.training import hosts

Flat = Float[AnyArray, "batch d"]
Interpolator = Callable[[Any, Any, Any], Any]
Scores = dict[str, Float[np.ndarray, " rows"]]
# From a batch of triplets to what was decoded for them, and any metrics found on the way.
Predictor = Callable[[Any], tuple[Any, dict[str, Any]]]


class Batches(NamedTuple):
    """Work is done in batches of one size, so that a jitted function compiles once."""

    size: int
    distributed: bool = False  # whether each host takes a share of the batches

    def map(self, function: Callable[[np.ndarray], dict[str, Any]], count: int) -> dict[str, Any]:
        """Joins the arrays that `function` gives for batches of the rows 0 to `count` - 1."""
        host, total = (jax.process_index(), jax.process_count()) if self.distributed else (0, 1)
        each = -(-count // (self.size * total))
        rows = np.minimum(np.arange(total * each * self.size), count - 1).reshape(total, each, -1)
        parts: list[Any] = []
        for batch in rows[host]:
            parts.append(function(batch))
            # One batch behind, so that the host prepares the next while the device works.
            parts[-2:-1] = jax.device_get(parts[-2:-1])
        joined = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
        joined = hosts.concatenated(joined) if self.distributed else joined
        return {name: values[:count] for name, values in joined.items()}


def owned(output: Any) -> AnyArray:
    """A JAX array as it is, and all else as a NumPy copy, even a bfloat16 tensor on a GPU.

    Scoring runs one batch behind, so it must not read a buffer that the next call writes again.
    """
    if hasattr(output, "detach"):
        tensor = output.detach().cpu()
        output = (tensor.float() if tensor.is_floating_point() else tensor).numpy()
    return output if isinstance(output, jax.Array) else np.array(output)


def one_array(output: Any, name: str) -> AnyArray:
    """What someone's function `name` returned."""
    if not hasattr(output, "shape"):
        raise InputError(f"{name} returned a {type(output).__name__}, not one array")
    return owned(output)


class Codes(NamedTuple):
    """The codes of some items, each flattened to one vector, and the way back from them."""

    items: Int[np.ndarray, " items"]  # sorted
    table: Float[np.ndarray, "items d"]
    shape: tuple[int, ...]
    decoder: Callable[[Any], Any]
    takes_jax: bool

    def of(self, items: Int[np.ndarray, " batch"]) -> Flat:
        return self.as_given(self.table[np.searchsorted(self.items, items)])

    def as_given(self, array: Any) -> AnyArray:
        """The kind of array that `encode` returned: JAX for JAX, and else writable NumPy."""
        return jnp.asarray(array) if self.takes_jax else np.array(array)

    def between(
        self, interpolator: Interpolator, ends: Int[np.ndarray, "batch 2"], lam: np.ndarray
    ) -> Flat:
        z1, z2 = self.of(ends[:, 0]), self.of(ends[:, 1])
        z = self.as_given(one_array(interpolator(z1, z2, self.as_given(lam)), "an interpolator"))
        if z.shape != z1.shape:
            raise InputError(f"an interpolator turned codes of shape {z1.shape} into {z.shape}")
        return z.astype(z1.dtype)

    def decode(self, z: Flat) -> Any:
        return self.decoder(self.as_given(z).reshape(-1, *self.shape))


def encode_items(
    encode: Callable[[Any], Any],
    decode: Callable[[Any], Any],
    inputs: Callable[[np.ndarray], Any],
    items: Int[np.ndarray, "..."],
    batch_size: int,
) -> Codes:
    """Encodes each of `items` once. `inputs` turns item numbers into what `encode` takes."""
    items = np.unique(items)
    table = output = None
    for start in range(0, len(items), batch_size):
        chosen = items[start : start + batch_size]
        count = len(chosen)
        if isinstance(output, jax.Array):  # a short last batch would be compiled anew
            chosen = np.resize(chosen, batch_size)
        output = encode(inputs(chosen))
        z = np.asarray(one_array(output, "encode"))
        if z.shape[:1] != chosen.shape or not z.size:
            raise InputError(f"encode returned shape {z.shape} for a batch of {len(chosen)} items")
        if not np.isfinite(z).all():
            raise InputError("encode returned codes that are not finite")
        if table is None:
            dtype = z.dtype if jnp.issubdtype(z.dtype, jnp.floating) else np.float32
            table = np.empty((len(items), z[0].size), dtype)
        table[start : start + count] = z[:count].reshape(count, -1)
    assert table is not None
    return Codes(items, table, z.shape[1:], decode, isinstance(output, jax.Array))
