"""The one training loop: resume, advance, log, save."""

import contextlib
import functools
import math
import time
from typing import Any, NamedTuple

import jax
import numpy as np
from etils import epath
from tqdm.auto import tqdm

from interp_jax import hosts
from interp_jax.errors import Diverged, Interrupted
from interp_jax.objectives.objective import Objective
from interp_jax.signals import deferred_signals
from interp_jax.training import checkpoints
from interp_jax.training.board import board
from interp_jax.training.checkpoints import History
from interp_jax.training.step import State, initial_state, make_advance, no_sums, replicate

# A signal is only seen between calls, and Slurm allows 30 seconds to act on one.
_SECONDS_A_CALL = 3


class Schedule(NamedTuple):
    steps: int
    checkpoint_every: int
    log_every: int

    def next_stop(self, step: int) -> int:
        intervals = (self.checkpoint_every, self.log_every)
        return min(self.steps, *((step // every + 1) * every for every in intervals))


def train(
    objective: Objective, data: Any, seed: int, schedule: Schedule, workdir: epath.Path
) -> None:
    """Trains from the latest checkpoint in `workdir` up to `schedule.steps`.

    Each step's randomness comes from the seed and the step's number, so a resumed run repeats an
    unbroken one exactly.
    """
    folder = workdir / "checkpoints"
    step = saved = checkpoints.latest_step(folder)
    init_key, key = jax.random.split(jax.random.key(seed))
    data, key = replicate((data, key))
    if step:
        state, history = _resume(objective, folder, step)
    else:
        state, history = jax.jit(functools.partial(initial_state, objective))(data, init_key), []
    state, advance = replicate(state), make_advance(objective)

    lead = hosts.is_lead()
    with (
        deferred_signals() as signals,
        board(workdir / "tensorboard", step + 1) if lead else contextlib.nullcontext() as log,
        tqdm(
            desc="training", total=schedule.steps, initial=step, unit="step", disable=not lead
        ) as bar,
    ):
        logged, sums, stride = step, no_sums(objective), 1
        while step < schedule.steps:
            due, began = schedule.next_stop(step), time.monotonic()
            start, step = step, min(due, step + stride)
            state, sums = jax.block_until_ready(advance(state, sums, data, key, start, step))
            pace = (step - start) / max(time.monotonic() - began, 1e-3)
            stride = hosts.highest(math.ceil(pace * _SECONDS_A_CALL))
            bar.update(step - start)
            stopping = hosts.highest(max(signals, default=0))
            if step < due and not stopping:
                continue
            values = {name: float(total) / (step - logged) for name, total in sums.items()}
            logged, sums = step, no_sums(objective)
            if not math.isfinite(values["loss"]):
                raise Diverged(_divergence("the loss", step, saved))
            history.append({"step": step, **values})
            if log:
                log(step, values)
            bar.set_postfix(loss=f"{values['loss']:.4f}", refresh=False)
            if stopping or step == schedule.steps or step % schedule.checkpoint_every == 0:
                on_host = jax.tree.map(np.array, state)
                # The loss comes before the update, so it cannot vouch for the last one.
                if not all(np.isfinite(leaf).all() for leaf in jax.tree.leaves(on_host)):
                    raise Diverged(_divergence("a weight", step, saved))
                checkpoints.save(folder, step, on_host, history)
                saved = step
            if stopping:
                raise Interrupted(stopping, step)


def _resume(objective: Objective, folder: epath.Path, step: int) -> tuple[State, History]:
    variables, history = checkpoints.restore_variables(folder, step)
    layout = jax.tree.structure(jax.eval_shape(objective.optimiser.init, variables["params"]))
    optimiser = jax.tree.unflatten(layout, checkpoints.restore_optimiser_leaves(folder, step))
    return State(variables, optimiser), history


def _divergence(what: str, step: int, saved: int) -> str:
    kept = f"the checkpoint of step {saved} is intact" if saved else "nothing was saved"
    return f"{what} was not finite by step {step}; {kept}. Try a lower train.learning_rate"
