"""The one training loop: resume, advance, validate, log, save."""

import contextlib
import functools
import math
import operator
import time
from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from etils import epath
from jaxtyping import PRNGKeyArray
from tqdm.auto import tqdm

from interp_jax.errors import Diverged, Interrupted
from interp_jax.objectives.objective import Objective
from interp_jax.training import checkpoints, hosts
from interp_jax.training.checkpoints import History
from interp_jax.training.signals import deferred_signals
from interp_jax.training.step import State, initial_state, make_advance, no_sums, replicate
from interp_jax.training.stopping import Validation
from interp_jax.training.tensorboard import event_log

# A signal is only seen between calls, and Slurm allows 30 seconds to act on one. On a CPU each call
# maps its scratch memory anew, which for large images costs as much as a step or two.
_SECONDS_A_CALL = 8
_SHOWN = ("loss", "validation")


class Schedule(NamedTuple):
    """The `train` settings of the same names."""

    steps: int
    checkpoint_every: int
    log_every: int
    validate_every: int = 0
    patience: int = 0

    def next_stop(self, step: int) -> int:
        intervals = (self.checkpoint_every, self.log_every, self.validate_every or self.steps)
        return min(self.steps, *((step // every + 1) * every for every in intervals))


class Member(NamedTuple):
    """One run of an objective."""

    data: Any
    seed: int
    workdir: epath.Path
    validation: Validation | None = None

    @property
    def folder(self) -> epath.Path:
        return self.workdir / "checkpoints"

    def has_stalled(self, history: History, patience: int) -> bool:
        return self.validation is not None and self.validation.has_stalled(history, patience)


def train(objective: Objective, members: Sequence[Member], schedule: Schedule) -> None:
    """Trains from the latest checkpoints up to `schedule.steps`, or until validation stalls.

    Several members train together, and must have reached one step and have data of one shape. Each
    step's randomness comes from the seed and the step's number, so a resumed run repeats an
    unbroken one exactly. A member that has stalled is saved, and its later steps are discarded.
    """
    step, state, histories, data, key = _begin(objective, members)
    advance, saved, lead = make_advance(objective, len(members) > 1), step, hosts.is_lead()
    zeros = _stacked([no_sums(objective)] * len(members))

    def part(tree: Any, index: int) -> Any:
        return jax.tree.map(operator.itemgetter(index), tree) if members[1:] else tree

    def has_stalled(index: int) -> bool:
        # The hosts' scores may differ in their last digit, and they must all stop or all go on.
        return bool(hosts.highest(members[index].has_stalled(histories[index], schedule.patience)))

    active = [index for index in range(len(members)) if not has_stalled(index)]
    with contextlib.ExitStack() as stack:
        signals = stack.enter_context(deferred_signals())
        folders = [member.workdir / "tensorboard" for member in members if lead]
        logs = [stack.enter_context(event_log(folder, step + 1)) for folder in folders]
        bar = tqdm(
            desc="training", total=schedule.steps, initial=step, unit="step", disable=not lead
        )
        stack.enter_context(bar)
        logged, sums, stride = step, zeros, 1
        shown: dict[str, str] = {}
        while step < schedule.steps and active:
            due, began = schedule.next_stop(step), time.monotonic()
            start, step = step, min(due, step + stride)
            state, sums = jax.block_until_ready(advance(state, sums, data, key, start, step))
            pace = (step - start) / max(time.monotonic() - began, 1e-3)
            stride = hosts.highest(math.ceil(pace * _SECONDS_A_CALL))
            bar.update(step - start)
            stopping = hosts.highest(max(signals, default=0))
            if step < due and not stopping:
                continue
            totals = jax.device_get(sums)
            validating = schedule.validate_every and step % schedule.validate_every == 0
            for index in active:
                values = {k: float(v) / (step - logged) for k, v in part(totals, index).items()}
                if not math.isfinite(values["loss"]):
                    raise Diverged(_divergence("the loss", step, saved))
                if validating and (validation := members[index].validation):
                    variables = part(jax.tree.map(np.array, state.variables), index)
                    _require_finite(variables, step, saved)
                    values[validation.name] = validation.score(variables)
                histories[index].append({"step": step, **values})
                if logs:
                    logs[index](step, values)
            logged, sums = step, zeros
            shown |= {k: f"{v:.4f}" for k, v in values.items() if k.startswith(_SHOWN)}
            bar.set_postfix(shown, refresh=False)
            stalled = [index for index in active if validating and has_stalled(index)]
            saving = stopping or step == schedule.steps or step % schedule.checkpoint_every == 0
            for index in active if saving else stalled:
                own = part(jax.tree.map(np.array, state), index)
                _require_finite(own, step, saved)
                checkpoints.save(members[index].folder, step, own, histories[index])
            saved = step if saving else saved
            active = [index for index in active if index not in stalled]
            if stopping:
                raise Interrupted(stopping, step)


def _stacked(trees: Sequence[Any]) -> Any:
    """On the devices, and with a leading axis only if there are several."""
    return replicate(jax.tree.map(lambda *a: jnp.stack(a), *trees) if trees[1:] else trees[0])


def _begin(
    objective: Objective, members: Sequence[Member]
) -> tuple[int, State, list[History], Any, PRNGKeyArray]:
    """The step reached, the state, the logs so far, the data and the key of the steps."""
    latest = [checkpoints.latest(member.folder) for member in members]
    (step,) = {found.step if found else 0 for found in latest}
    # It runs once, and optimising it would take as long as compiling the step.
    unoptimised = {"xla_backend_optimization_level": 0}
    initialise = jax.jit(functools.partial(initial_state, objective), compiler_options=unoptimised)
    init_keys, keys = zip(*(jax.random.split(jax.random.key(m.seed)) for m in members), strict=True)
    states = [
        _resume(objective, found) if found else initialise(replicate(member.data), key)
        for member, found, key in zip(members, latest, init_keys, strict=True)
    ]
    histories = [found.history if found else [] for found in latest]
    return step, _stacked(states), histories, _stacked([m.data for m in members]), _stacked(keys)


def _resume(objective: Objective, found: checkpoints.Checkpoint) -> State:
    layout = jax.tree.structure(jax.eval_shape(objective.optimiser.init, found.variables["params"]))
    return State(found.variables, jax.tree.unflatten(layout, found.optimiser_leaves))


def _require_finite(tree: Any, step: int, saved: int) -> None:
    """The loss comes before the update, so it cannot vouch for the last one."""
    if not all(np.isfinite(leaf).all() for leaf in jax.tree.leaves(tree)):
        raise Diverged(_divergence("a weight", step, saved))


def _divergence(what: str, step: int, saved: int) -> str:
    kept = f"the checkpoint of step {saved} is intact" if saved else "nothing was saved"
    return f"{what} was not finite by step {step}; {kept}. Try a lower train.learning_rate"
