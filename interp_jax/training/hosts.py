"""Several hosts running one job. With a single process, everything here does nothing."""

import contextlib
import os
from collections.abc import Iterator, Mapping
from typing import Any

import fsspec
import jax
import numpy as np
from jax.experimental import multihost_utils

from interp_jax.errors import InputError


def join(coordinator: str | None, count: int | None, index: int | None) -> None:
    """Call before any other use of JAX. With no arguments, JAX looks for Slurm or a TPU pod."""
    given = [argument is not None for argument in (coordinator, count, index)]
    if any(given) and not all(given):
        raise InputError("give all of --coordinator, --num_processes and --process_id, or none")
    # Only process 0 writes this cache. On a rerun it alone would skip compiling, and the others
    # would wait for ever for its share of a GPU's autotuning.
    jax.config.update("jax_enable_compilation_cache", False)
    # gcsfs keeps a listing for ever, and so would never see what another host has written since.
    fsspec.config.conf.setdefault("gcs", {})["use_listings_cache"] = False
    try:
        jax.distributed.initialize(
            coordinator,
            count,
            index,
            local_device_ids=_gpus_of_this_task(os.environ),
            cluster_detection_method="deactivate" if all(given) else None,
        )
    except ValueError as error:
        raise InputError(f"cannot join a cluster: {error}") from error


def _gpus_of_this_task(environment: Mapping[str, str]) -> list[int] | None:
    """All the GPUs that a Slurm task sees, if they are its own; otherwise JAX chooses.

    JAX takes the one numbered SLURM_LOCALID, which is right only if a node's tasks all see them.
    """
    visible = environment.get("CUDA_VISIBLE_DEVICES")
    if not visible or "SLURM_LOCALID" not in environment or "JAX_LOCAL_DEVICE_IDS" in environment:
        return None
    count = len(visible.split(","))
    bound_to_task = count in (1, int(environment.get("SLURM_GPUS_PER_TASK", "1").split(":")[-1]))
    alone_on_node = environment.get("SLURM_NTASKS", "") == environment.get("SLURM_STEP_NUM_NODES")
    return list(range(count)) if bound_to_task or alone_on_node else None


def is_lead() -> bool:
    """The lead host alone prints and writes, checkpoints aside."""
    return jax.process_index() == 0


def concatenated(tree: Any) -> Any:
    """Every host's NumPy arrays, end to end in the order of the hosts. All hosts must call it."""
    return tree if jax.process_count() == 1 else multihost_utils.process_allgather(tree, tiled=True)


def highest(value: int) -> int:
    return int(concatenated(np.array([value], np.int32)).max())


def from_lead(value: int) -> int:
    """The lead host's value, on every host. What hosts see of a shared folder can differ."""
    return int(concatenated(np.array([value], np.int32))[0])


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
