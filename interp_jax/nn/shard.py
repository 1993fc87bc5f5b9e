"""One device's share of a batch, and sums over the whole batch.

Everything that depends on the batch (noise, BatchNorm, the loss) goes through a `Shard`, so a run
gives the same numbers on any number of devices, whether or not they divide the batch.
"""

import itertools
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int, Key, PRNGKeyArray, Shaped

DEVICE_AXIS = "devices"


class Shard(NamedTuple):
    """Rows `positions` of a batch of `size` examples, and padding, which is not `real`."""

    positions: Int[Array, " rows"]
    real: Bool[Array, " rows"]
    size: int
    devices: int

    @property
    def padded(self) -> bool:
        return len(self.real) * self.devices != self.size

    def take(self, batch: Shaped[Array, "size *item"]) -> Shaped[Array, "rows *item"]:
        """This device's rows of the whole batch. Padding repeats the last example."""
        return batch[self.positions]

    def keys(self, key: PRNGKeyArray) -> Key[Array, " rows"]:
        """A key for each row, which depends on the example's place in the whole batch alone."""
        # This generator gives four words a round, and is three times as fast as the default.
        wide = jax.random.wrap_key_data(jax.random.bits(key, (4,), "uint32"), impl="threefry4x32")
        return jax.vmap(lambda position: jax.random.fold_in(wide, position))(self.positions)

    def choose(self, key: PRNGKeyArray, count: int) -> Int[Array, " rows"]:
        """This device's rows of a batch drawn from range(count), with replacement."""
        return self.take(jax.random.randint(key, (self.size,), 0, count))

    def total(self, local: Float[Array, "*shape"]) -> Float[Array, "*shape"]:
        """The sum of a value over all devices."""
        return local if self.devices == 1 else jax.lax.psum(local, DEVICE_AXIS)

    def masked(self, values: Float[Array, "rows *item"]) -> Float[Array, "rows *item"]:
        """Zero in the rows that are padding."""
        return jnp.where(jnp.expand_dims(self.real, range(1, values.ndim)), values, 0)

    def mean(self, values: Float[Array, "rows *item"]) -> Float[Array, "*item"]:
        """The mean over the whole batch, the same on every device."""
        return self.total(self.masked(values).sum(0)) / self.size


def whole_batch(size: int) -> Shard:
    """The shard of a device that works alone."""
    return Shard(jnp.arange(size), jnp.ones(size, bool), size, 1)


def local_shard(size: int) -> Shard:
    """Inside `pmap` over `DEVICE_AXIS`: this device's share of a batch of `size` examples."""
    devices = jax.lax.axis_size(DEVICE_AXIS)
    rows = -(-size // devices)
    positions = jax.lax.axis_index(DEVICE_AXIS) * rows + jnp.arange(rows)
    return Shard(jnp.minimum(positions, size - 1), positions < size, size, devices)


def joined(*shards: Shard) -> Shard:
    """The shard of several batches laid end to end."""
    starts = [0, *itertools.accumulate(shard.size for shard in shards)]
    positions = [start + shard.positions for start, shard in zip(starts[:-1], shards, strict=True)]
    real = [shard.real for shard in shards]
    return Shard(jnp.concatenate(positions), jnp.concatenate(real), starts[-1], shards[0].devices)
