"""The training state, and the compiled function that advances it on all devices."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jaxtyping import Array, Int, PRNGKeyArray

from interp_jax.nn.shard import DEVICE_AXIS
from interp_jax.objectives.objective import AVERAGE, Objective, Parts, Variables


class State(NamedTuple):
    """The same on every device. With the step number, all that a run needs to go on."""

    variables: Variables
    optimiser: optax.OptState


def initial_state(objective: Objective, data: Any, key: PRNGKeyArray) -> State:
    variables = objective.init(data, key)
    if objective.averaged:
        variables = {**variables, AVERAGE: jax.tree.map(jnp.copy, variables)}
    return State(variables, objective.optimiser.init(variables["params"]))


def _running_mean(rate: Array, new: Array, mean: Array) -> Array:
    """Counters and indices are not averaged."""
    if not jnp.issubdtype(new.dtype, jnp.floating):
        return new
    return (rate * new + (1 - rate) * mean).astype(new.dtype)


def replicate(tree: Any) -> Any:
    """Puts a copy on every local device, laid out as `pmap` returns it, so it compiles once."""
    mesh = jax.sharding.Mesh(jax.local_devices(), (DEVICE_AXIS,))
    return jax.device_put(tree, jax.NamedSharding(mesh, jax.P()))


def no_sums(objective: Objective) -> Parts:
    return replicate(dict.fromkeys(objective.parts, np.float32(0)))


def make_advance(objective: Objective, stacked: bool = False) -> Callable[..., tuple[State, Parts]]:
    """Builds `advance(state, sums, data, key, start, stop)`, which runs those steps.

    It consumes `state`, and returns the new one with the objective's parts added to `sums`. The
    steps run in one compiled loop: nothing waits on the host, and on CPUs scratch memory is mapped
    once, which saves a fifth of the time. The bounds are arguments, so any length shares the code.

    If `stacked`, all but the bounds have a leading axis of runs, which advance together under vmap.
    """

    def step(state: State, data: Any, key: PRNGKeyArray, number: Array) -> tuple[State, Parts]:
        def loss(params: Any) -> tuple[Array, tuple[Parts, Variables]]:
            variables = {**state.variables, "params": params}
            parts, statistics = objective.loss(variables, data, key, number)
            return parts["loss"], (parts, statistics)

        params = state.variables["params"]
        gradients, (parts, statistics) = jax.grad(loss, has_aux=True)(params)
        # Every device differentiates the whole batch's loss, so their sum counts it once a device.
        if jax.device_count() > 1:
            gradients = jax.lax.pmean(gradients, DEVICE_AXIS)
        updates, optimiser = objective.optimiser.update(gradients, state.optimiser, params)
        variables = {
            **state.variables,
            **statistics,
            "params": optax.apply_updates(params, updates),
        }
        if objective.averaged:
            before = variables.pop(AVERAGE)
            update = functools.partial(_running_mean, 20 / (number + 20))
            variables[AVERAGE] = jax.tree.map(update, variables, before)
        return State(variables, optimiser), parts

    def steps(
        state: State, sums: Parts, data: Any, key: PRNGKeyArray, bounds: Int[Array, " 2"]
    ) -> tuple[State, Parts]:
        def body(number: Array, carry: tuple[State, Parts]) -> tuple[State, Parts]:
            state, parts = step(carry[0], data, jax.random.fold_in(key, number), number)
            return state, jax.tree.map(jnp.add, carry[1], parts)

        return jax.lax.fori_loop(bounds[0], bounds[1], body, (state, sums))

    runs = jax.vmap(steps, in_axes=(0, 0, 0, 0, None)) if stacked else steps
    parallel = jax.pmap(
        runs, DEVICE_AXIS, in_axes=(None, None, None, None, 0), out_axes=None, donate_argnums=0
    )

    def advance(
        state: State, sums: Parts, data: Any, key: PRNGKeyArray, start: int, stop: int
    ) -> tuple[State, Parts]:
        bounds = np.tile(np.array([start, stop], np.int32), (jax.local_device_count(), 1))
        return parallel(state, sums, data, key, bounds)

    return advance
