"""Several hosts running one job. With a single process, everything here does nothing."""

import contextlib
from collections.abc import Iterator
from typing import Any

import jax
import numpy as np
from jax.experimental import multihost_utils

from interp_jax.errors import InputError


def join(coordinator: str | None, count: int | None, index: int | None) -> None:
    """Call before any other use of JAX. With no arguments, JAX looks for Slurm or a TPU pod."""
    given = [argument is not None for argument in (coordinator, count, index)]
    if any(given) and not all(given):
        raise InputError("give all of --coordinator, --num_processes and --process_id, or none")
    try:
        detection = "deactivate" if all(given) else None
        jax.distributed.initialize(coordinator, count, index, cluster_detection_method=detection)
    except ValueError as error:
        raise InputError(f"cannot join a cluster: {error}") from error


def is_lead() -> bool:
    """The lead host alone prints and writes, checkpoints aside."""
    return jax.process_index() == 0


def concatenated(tree: Any) -> Any:
    """Every host's NumPy arrays, end to end in the order of the hosts. All hosts must call it."""
    return tree if jax.process_count() == 1 else multihost_utils.process_allgather(tree, tiled=True)


def highest(value: int) -> int:
    return int(concatenated(np.array([value], np.int32)).max())


@contextlib.contextmanager
def together() -> Iterator[None]:
    """No host leaves the block before all have; if one is refused, all stop."""
    try:
        yield
    except (InputError, OSError):
        highest(1)
        raise
    if highest(0):
        raise InputError("another host stopped with an error; its output has the cause")
