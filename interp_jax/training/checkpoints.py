"""Checkpoints, through Orbax. One appears whole or not at all, and the last two are kept.

The state is the same on every device, so it is stored as plain host arrays and resumes on any
number of devices.
"""

import tempfile
from typing import Any

import jax
import orbax.checkpoint as ocp
from etils import epath

from interp_jax.errors import writing
from interp_jax.experiment.workdir import is_remote
from interp_jax.objectives.objective import Variables
from interp_jax.training import hosts
from interp_jax.training.step import State

# One row a logged step. It is saved with the state, so the two always agree after a crash.
History = list[dict[str, float]]
_METADATA_BYTES = 2**16


def _manager(folder: epath.Path, saving: bool = False) -> ocp.CheckpointManager:
    options = ocp.CheckpointManagerOptions(
        max_to_keep=2,
        create=saving,
        cleanup_tmp_directories=saving,
        enable_async_checkpointing=False,
    )
    return ocp.CheckpointManager(folder, options=options)


def latest_step(folder: epath.Path) -> int:
    """0 if there is no checkpoint."""
    if not folder.exists():
        return 0
    with _manager(folder) as manager:
        return manager.latest_step() or 0


def save(folder: epath.Path, step: int, state: State, history: History) -> None:
    items = ocp.args.Composite(
        variables=ocp.args.StandardSave(state.variables),
        optimiser=ocp.args.StandardSave({"leaves": jax.tree.leaves(state.optimiser)}),
        history=ocp.args.JsonSave({"rows": history}),
    )
    with writing(folder / str(step)), _manager(folder, saving=True) as manager:
        with hosts.together():
            if hosts.is_lead() and not is_remote(folder):
                _try_the_space(folder, sum(leaf.nbytes for leaf in jax.tree.leaves(state)))
        manager.save(step, args=items)


def _try_the_space(folder: epath.Path, size: int) -> None:
    """Meets a full disk or a quota before Orbax does, whose threads each print a traceback."""
    with tempfile.TemporaryFile(dir=folder) as file:
        file.write(bytes(size + _METADATA_BYTES))


def _restore(folder: epath.Path, step: int, **items: Any) -> Any:
    with _manager(folder) as manager:
        history = ocp.args.JsonRestore()
        return manager.restore(step, args=ocp.args.Composite(history=history, **items))


def restore_variables(folder: epath.Path, step: int) -> tuple[Variables, History]:
    stored = _restore(folder, step, variables=ocp.args.StandardRestore())
    return stored.variables, stored.history["rows"]


def restore_optimiser_leaves(folder: epath.Path, step: int) -> list[Any]:
    return _restore(folder, step, optimiser=ocp.args.StandardRestore()).optimiser["leaves"]
