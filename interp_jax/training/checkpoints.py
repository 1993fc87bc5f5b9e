"""Checkpoints, through Orbax. One appears whole or not at all, and the last two are kept.

The state is the same on every device, so it is stored as plain host arrays and resumes on any
number of devices.
"""

from typing import Any

import jax
import orbax.checkpoint as ocp
from etils import epath

from interp_jax.objectives.objective import Variables
from interp_jax.training.step import State

# One row a logged step. It is saved with the state, so the two always agree after a crash.
History = list[dict[str, float]]


def _manager(folder: epath.Path, writing: bool = False) -> ocp.CheckpointManager:
    options = ocp.CheckpointManagerOptions(
        max_to_keep=2,
        create=writing,
        cleanup_tmp_directories=writing,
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
    with _manager(folder, writing=True) as manager:
        manager.save(step, args=items)


def _restore(folder: epath.Path, step: int, **items: Any) -> Any:
    with _manager(folder) as manager:
        history = ocp.args.JsonRestore()
        return manager.restore(step, args=ocp.args.Composite(history=history, **items))


def restore_variables(folder: epath.Path, step: int) -> tuple[Variables, History]:
    stored = _restore(folder, step, variables=ocp.args.StandardRestore())
    return stored.variables, stored.history["rows"]


def restore_optimiser_leaves(folder: epath.Path, step: int) -> list[Any]:
    return _restore(folder, step, optimiser=ocp.args.StandardRestore()).optimiser["leaves"]
