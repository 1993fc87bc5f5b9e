"""Working through many cases a batch at a time, on all devices and hosts."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import numpy as np
from jax.experimental import multihost_utils

from interp_jax.data.sequences import Sequences

# An accelerator's batches are this many times as large as a CPU's.
_ACCELERATOR_ROOM = 50


def full_precision() -> Any:
    """A context for scoring. By default, accelerators round the inputs of matrix products."""
    return jax.default_matmul_precision("highest")


def chosen_device() -> Any:
    """The one that `jax.default_device` has set, or None."""
    return jax.default_device.value


class Batches(NamedTuple):
    """If `padded`, every batch has one size, so that a jitted function compiles once."""

    size: int
    distributed: bool = False  # whether each host takes a share of the batches
    padded: bool = True

    @classmethod
    def of(cls, data: Sequences, size: int | None = None, distributed: bool = False) -> "Batches":
        room = 1 if jax.default_backend() == "cpu" else _ACCELERATOR_ROOM
        return cls(size or data.item_kind.batch_size(data.x, room), distributed)

    def over(self, function: Callable[[Any], Any], cases: Any) -> Any:
        """`map` for batches of `cases`, an array or a tree of arrays such as `Triplets`."""
        count = len(jax.tree.leaves(cases)[0])
        return self.map(lambda rows: function(jax.tree.map(lambda a: a[rows], cases)), count)

    def map(self, function: Callable[[np.ndarray], Any], count: int) -> Any:
        """Joins the trees of arrays that `function` gives for batches of the rows 0 to count - 1.

        The local devices take the batches in turn. Arrays that their owner has committed to one
        device keep the work there.
        """
        host, hosts = (jax.process_index(), jax.process_count()) if self.distributed else (0, 1)
        each = -(-count // (self.size * hosts)) * self.size
        rows = np.minimum(host * each + np.arange(each), count - 1).reshape(-1, self.size)
        devices: list[Any] = jax.local_devices()
        devices = [chosen_device()] if len(devices) == 1 or chosen_device() else devices
        parts: list[Any] = []
        for number, batch in enumerate(rows):
            with jax.default_device(devices[number % len(devices)]):
                parts.append(function(batch if self.padded else np.unique(batch)))
            # The host runs ahead by one batch a device, and prepares the next while they work.
            if number >= len(devices):
                parts[number - len(devices)] = jax.device_get(parts[number - len(devices)])
        joined = jax.tree.map(lambda *own: np.concatenate(own), *parts)
        if hosts > 1:
            equal = jax.tree.map(lambda a: a[np.minimum(np.arange(each), len(a) - 1)], joined)
            joined = multihost_utils.process_allgather(equal, tiled=True)
        return jax.tree.map(lambda values: values[:count], joined)
