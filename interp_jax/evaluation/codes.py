"""Calling someone's `encode` and `decode`, with each item encoded once."""

import dataclasses
import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

from interp_jax.data.triplets import Triplets
from interp_jax.errors import InputError
from interp_jax.evaluation.batches import chosen_device
from interp_jax.items.kind import one_array
from interp_jax.pixels import AnyArray

Flat = Float[AnyArray, "batch d"]
Interpolator = Callable[[Any, Any, Any], Any]
Scores = dict[str, Float[np.ndarray, " rows"]]
Inputs = Callable[[np.ndarray], Any]
# Larger tables of codes stay on the host, to leave an accelerator's memory to the decoder.
_RESIDENT_BYTES = 2**32
# An encoder is random if two calls differ by more than this share of the codes' spread.
_NOISE = 0.01
INTEGER_CODES = (
    "encode returned integer codes, which are interpolated as plain numbers. If they are indices "
    "into a VQ model's codebook, that is meaningless: return their embeddings or the latent before "
    "quantisation, and quantise in decode."
)


def _has_own_memory() -> bool:
    return jax.default_backend() != "cpu"


@dataclasses.dataclass(frozen=True, eq=False)
class Codes:
    """The codes of some items, each flattened to one vector, and the way back from them."""

    items: Int[np.ndarray, " items"]  # sorted
    table: Float[np.ndarray, "items d"]
    shape: tuple[int, ...]
    decoder: Any
    takes_jax: bool
    integers: bool = False  # whether `encode` returned those, which the table holds as floats
    _on_device: dict[Any, Array] = dataclasses.field(default_factory=dict, repr=False)

    @functools.cached_property
    def mean(self) -> Float[np.ndarray, " d"]:
        return self.table.mean(0, dtype=np.float32)

    def of(self, items: Int[np.ndarray, " batch"]) -> Flat:
        """On an accelerator the table is uploaded once, and only `items` cross over."""
        places = np.searchsorted(self.items, items)
        if not (self.takes_jax and _has_own_memory() and self.table.nbytes <= _RESIDENT_BYTES):
            return self.as_given(self.table[places])
        device = chosen_device()
        if device not in self._on_device:
            self._on_device[device] = jnp.asarray(self.table)
        return jnp.take(self._on_device[device], places, axis=0)

    def as_given(self, array: Any) -> AnyArray:
        """The kind of array that `encode` returned: JAX for JAX, and else writable NumPy."""
        return jnp.asarray(array) if self.takes_jax else np.array(array)

    def between(self, interpolator: Interpolator, batch: Triplets) -> Flat:
        z1, z2 = self.of(batch.items[:, 0]), self.of(batch.items[:, 2])
        z = interpolator(z1, z2, self.as_given(batch.lam))
        z = self.as_given(one_array(z, "an interpolator"))
        if z.shape != z1.shape:
            raise InputError(f"an interpolator turned codes of shape {z1.shape} into {z.shape}")
        return z.astype(z1.dtype)

    def path(self, interpolator: Interpolator) -> Callable[[Triplets], Any]:
        """From a batch of triplets to what is decoded between their ends."""
        return lambda batch: self.decode(self.between(interpolator, batch))

    def decode(self, z: Flat) -> Any:
        try:
            return self.decoder(self.as_given(z).reshape(-1, *self.shape))
        except (IndexError, RuntimeError, TypeError, ValueError) as error:
            if self.integers:
                raise InputError(f"decode failed on floats ({error}). {INTEGER_CODES}") from error
            raise


def encode_items(
    encode: Callable[[Any], Any],
    decode: Callable[[Any], Any] | None,
    inputs: Inputs,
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
        z = _checked_codes(output, len(chosen))
        if table is None:
            integers = not jnp.issubdtype(z.dtype, jnp.floating)
            table = np.empty((len(items), z[0].size), np.float32 if integers else z.dtype)
        table[start : start + count] = z[:count].reshape(count, -1)
    assert table is not None
    return Codes(items, table, z.shape[1:], decode, isinstance(output, jax.Array), integers)


def _checked_codes(output: Any, count: int) -> np.ndarray:
    z = np.asarray(one_array(output, "encode"))
    if z.shape[:1] != (count,) or not z.size:
        raise InputError(f"encode returned shape {z.shape} for a batch of {count} items")
    if not np.isfinite(z).all():
        raise InputError("encode returned codes that are not finite")
    return z


def refuse_random_encoder(
    encode: Callable[[Any], Any], inputs: Inputs, codes: Codes, batch_size: int
) -> None:
    """Encodes a few items again: two, or for JAX a batch of the size that is already compiled."""
    probe = codes.items[: batch_size if codes.takes_jax else min(batch_size, 2)]
    sample = codes.table[:: -(-len(codes.table) // 16)].astype(np.float32)
    allowed = _NOISE**2 * sample.var(0).mean()
    before = codes.table[: len(probe)].astype(np.float32)
    # Another batch size may round differently, so only two equal calls can prove randomness.
    for _ in range(2):
        again = _checked_codes(encode(inputs(probe)), len(probe)).reshape(len(probe), -1)
        if np.square(again - before).mean() <= allowed:
            return
        before = again.astype(np.float32)
    raise InputError(
        "encode is stochastic: it gave different codes for the same items. Return the posterior's "
        "mean in place of a sample, and put the model in evaluation mode"
    )
