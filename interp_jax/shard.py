"""One device's share of a batch, and sums over the whole batch.

Everything that depends on the batch (noise, BatchNorm, the loss) goes through a `Shard`, so a run
gives the same numbers on any number of devices, whether or not they divide the batch.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray, Shaped

DEVICE_AXIS = "devices"


class Shard(NamedTuple):
    """Rows `positions` of a batch of `size` examples. Positions from `size` on are padding."""

    positions: Int[Array, " rows"]
    size: int
    devices: int = 1

    @property
    def padded(self) -> bool:
        return self.size % self.devices != 0

    @property
    def real(self) -> Bool[Array, " rows"]:
        return self.positions < self.size

    def take(self, batch: Shaped[Array, "size *item"]) -> Shaped[Array, "rows *item"]:
        """This device's rows of the whole batch. Padding repeats the last example."""
        return batch[jnp.minimum(self.positions, self.size - 1)]

    def normal(self, key: PRNGKeyArray, shape: tuple[int, ...]) -> Float[Array, "rows ..."]:
        """Standard normal noise that depends on an example's place in the whole batch alone."""
        return jax.vmap(lambda i: jax.random.normal(jax.random.fold_in(key, i), shape))(
            self.positions
        )

    def total(self, local: Float[Array, "*shape"]) -> Float[Array, "*shape"]:
        """The sum of a value over all devices."""
        return local if self.devices == 1 else jax.lax.psum(local, DEVICE_AXIS)

    def mean(self, values: Float[Array, "rows *item"]) -> Float[Array, "*item"]:
        """The mean over the whole batch, the same on every device."""
        real = jnp.expand_dims(self.real, range(1, values.ndim))
        return self.total(jnp.where(real, values, 0).sum(0)) / self.size


def whole_batch(size: int) -> Shard:
    """The shard of a device that works alone."""
    return Shard(jnp.arange(size), size)


def local_shard(size: int) -> Shard:
    """Inside `pmap` over `DEVICE_AXIS`: this device's share of a batch of `size` examples."""
    devices = jax.lax.axis_size(DEVICE_AXIS)
    rows = -(-size // devices)
    return Shard(jax.lax.axis_index(DEVICE_AXIS) * rows + jnp.arange(rows), size, devices)
