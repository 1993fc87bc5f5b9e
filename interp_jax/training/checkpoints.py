"""Checkpoints, through Orbax. One appears whole or not at all, and the last two are kept.

The state is the same on every device, so it is saved as plain host arrays and resumes on any
number of devices.
"""

import functools
import sys
import tempfile
import time
import zlib
from typing import Any, NamedTuple

import jax
import numpy as np
import orbax.checkpoint as ocp
from etils import epath

from interp_jax.errors import InputError, writing
from interp_jax.files import is_remote
from interp_jax.objectives.objective import Variables
from interp_jax.training import hosts
from interp_jax.training.step import State

# One row a logged step. It is saved with the state, so the two always agree after a crash.
History = list[dict[str, float]]
_METADATA_BYTES = 2**16


class Checkpoint(NamedTuple):
    step: int
    variables: Variables
    optimiser_leaves: list[Any]
    history: History


def latest(folder: epath.Path) -> Checkpoint | None:
    """The newest checkpoint that is intact, or None if there are none. All hosts must call it.

    The lead host names the step, since another's listing of a shared folder may be out of date.
    """
    with hosts.together():
        found = _newest_intact(folder) if hosts.is_lead() else None
    step = hosts.from_lead(found.step if found else 0)
    with hosts.together():
        return _read(folder, step) if step and not found else found


def latest_step(folder: epath.Path) -> int:
    """The step of `latest`, or 0."""
    found = latest(folder)
    return found.step if found else 0


def _newest_intact(folder: epath.Path) -> Checkpoint | None:
    faults: list[str] = []
    for step in sorted(ocp.utils.checkpoint_steps(folder), reverse=True):
        try:
            found = _read(folder, step)
        except InputError as fault:
            faults.append(str(fault))
            continue
        if faults:
            _warn_once(f"{'; '.join(faults)}; going on from the checkpoint of step {step}")
        return found
    if faults:
        advice = f"restore {folder} from a copy, or delete it to train from the start"
        raise InputError(f"{'; '.join(faults)}; {advice}")
    return None


@functools.cache
def _warn_once(message: str) -> None:
    print(f"warning: {message}", file=sys.stderr, flush=True)


def _read(folder: epath.Path, step: int) -> Checkpoint:
    """Through the handlers alone, which unlike Orbax's manager do not wait for other hosts."""
    path, arrays = folder / str(step), ocp.StandardCheckpointHandler()
    try:
        log = ocp.JsonCheckpointHandler().restore(path / "history")
        variables, optimiser = (arrays.restore(path / name) for name in ("variables", "optimiser"))
        found = Checkpoint(step, variables, optimiser["leaves"], log["rows"])
    except MemoryError:
        raise
    except Exception as error:  # Orbax raises several types for a bad file, `Exception` among them
        cause = f"{type(error).__name__}: {' '.join(str(error).split())[:100]}"
        raise InputError(f"the checkpoint {path} is damaged or unreadable ({cause})") from error
    # Releases before 0.4.0 wrote no checksum.
    if "crc32" in log and log["crc32"] != _checksum(found):
        raise InputError(f"the checkpoint {path} is damaged (its weights have changed on disk)")
    return found


def _checksum(checkpoint: Checkpoint) -> int:
    leaves = jax.tree.leaves((checkpoint.variables, checkpoint.optimiser_leaves))
    return sum(zlib.crc32(np.asarray(leaf).tobytes()) for leaf in leaves) % 2**32


def save(folder: epath.Path, step: int, state: State, history: History) -> None:
    """All hosts must call it."""
    checkpoint = Checkpoint(step, state.variables, jax.tree.leaves(state.optimiser), history)
    items = ocp.args.Composite(
        variables=ocp.args.StandardSave(checkpoint.variables),
        optimiser=ocp.args.StandardSave({"leaves": checkpoint.optimiser_leaves}),
        history=ocp.args.JsonSave({"rows": history, "crc32": _checksum(checkpoint)}),
    )
    options = ocp.CheckpointManagerOptions(
        max_to_keep=2, cleanup_tmp_directories=True, enable_async_checkpointing=False
    )
    with hosts.together(), writing(folder / str(step)):
        if hosts.is_lead():
            folder.mkdir(parents=True, exist_ok=True)
            _set_damaged_aside(folder, step)
            if not is_remote(folder):
                _check_free_space(folder, sum(leaf.nbytes for leaf in jax.tree.leaves(state)))
    with writing(folder / str(step)), ocp.CheckpointManager(folder, options=options) as manager:
        manager.save(step, args=items, force=True)


def _set_damaged_aside(folder: epath.Path, step: int) -> None:
    """Training reaches the step of an existing checkpoint only if it could not read that one."""
    for later in ocp.utils.checkpoint_steps(folder):
        if later >= step:
            (folder / str(later)).rename(folder.parent / f"damaged-{later}-{int(time.time())}")


def _check_free_space(folder: epath.Path, size: int) -> None:
    """Meets a full disk or a quota before Orbax does, whose threads each print a traceback."""
    with tempfile.TemporaryFile(dir=folder) as file:
        file.write(bytes(size + _METADATA_BYTES))
