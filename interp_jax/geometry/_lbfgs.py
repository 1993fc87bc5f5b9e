"""L-BFGS on a batch of independent problems, with exactly one evaluation an iteration.

A line search would make every row wait for the slowest. Here a row whose trial point fails keeps
its best point, learns the curvature from the failure, and tries a shorter step next time.
"""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int

from interp_jax.geometry._guards import ratio

Rows = Float[Array, "rows size"]
Scalars = Float[Array, " rows"]

_MEMORY = 12


class Curvature(NamedTuple):
    """The latest steps and changes of gradient, in a ring. An unusable pair has weight 0."""

    steps: Float[Array, "memory rows size"]
    changes: Float[Array, "memory rows size"]
    weights: Float[Array, "memory rows"]
    scale: Scalars  # of the inverse Hessian, in directions that the pairs do not cover


class State(NamedTuple):
    iteration: Int[Array, ""]
    best: Rows
    value: Scalars
    value_at_origin: Scalars
    gradient: Rows
    trial: Rows
    step_size: Scalars
    curvature: Curvature
    past_values: Float[Array, "window rows"]
    converged: Bool[Array, " rows"]
    unused: Int[Array, " rows"]  # evaluations


def minimise(
    objective: Callable[[Rows], Scalars],
    proposal: Rows | None,
    origin: Rows,
    tolerance: float | Array,
    window: int,
    max_iterations: int | Array,
) -> State:
    """Seeks a minimum of each row's non-negative objective, and returns the final state.

    The search starts at `origin`, tries `proposal` next, and only ever moves downhill. It expects
    the objective to change by about its own size over a distance of 1. A row has converged when
    `window` iterations gain less than `tolerance` times its value. `max_iterations` may hold a
    limit for each row.
    """

    def iterate(state: State) -> State:
        value, pull_back = jax.vjp(objective, state.trial)
        (gradient,) = pull_back(jnp.ones_like(value))
        state = _absorb(state, value, gradient)
        step = -state.step_size[:, None] * _inverse_hessian_times_gradient(state)
        step *= jnp.minimum(1, jax.lax.rsqrt(_dot(step, step)))[:, None]

        # Slow progress alone may be a run of failed steps, and a small forecast a poor scale.
        slot = state.iteration % window
        progress = jnp.maximum(state.past_values[slot] - state.value, -_dot(step, state.gradient))
        converged = state.converged | _active(state) & (progress <= tolerance * state.value)
        trial = state.best + step
        if proposal is not None:
            trial = jnp.where(state.iteration == 0, proposal, trial)
        return state._replace(
            iteration=state.iteration + 1,
            trial=trial,
            past_values=state.past_values.at[slot].set(state.value),
            converged=converged & jnp.isfinite(state.value),
            unused=state.unused - _active(state),
        )

    def unfinished(state: State) -> Bool[Array, ""]:
        hopeless = (state.iteration > 0) & jnp.isinf(state.value)
        return jnp.any(_active(state) & ~hopeless)

    return jax.lax.while_loop(
        unfinished, iterate, _initial_state(origin, window, max_iterations + 1)
    )


def _active(state: State) -> Bool[Array, " rows"]:
    return ~state.converged & (state.unused > 0)


def _dot(a: Rows, b: Rows) -> Scalars:
    return jnp.sum(a * b, axis=-1)


def _initial_state(origin: Rows, window: int, evaluations: int | Array) -> State:
    ones = jnp.ones(len(origin), origin.dtype)
    pairs = jnp.zeros((_MEMORY, *origin.shape), origin.dtype)
    return State(
        iteration=jnp.zeros((), int),
        best=origin,
        value=jnp.inf * ones,
        value_at_origin=ones,
        gradient=jnp.zeros_like(origin),
        trial=origin,
        step_size=ones,
        curvature=Curvature(pairs, pairs, pairs[..., 0], ones),
        past_values=jnp.full((window, len(origin)), jnp.inf, origin.dtype),
        converged=jnp.zeros(len(origin), bool),
        unused=jnp.broadcast_to(jnp.asarray(evaluations, int), len(origin)),
    )


def _absorb(state: State, value: Scalars, gradient: Rows) -> State:
    """Updates the best point and the curvature with the trial point's value and gradient."""
    squared_gradient = _dot(gradient, gradient)
    valid = (value >= 0) & jnp.isfinite(value) & jnp.isfinite(squared_gradient)
    accepted = valid & (value < state.value) & _active(state)

    step, change = state.trial - state.best, gradient - state.gradient
    overlap = _dot(step, change)
    # A trial that doubled the value says little about the curvature near the best point.
    usable = valid & (overlap > jnp.finfo(value.dtype).tiny ** 0.5) & (value < 2 * state.value)
    old = state.curvature
    # Downhill with no upward curvature in sight: the steps are too short.
    scale = jnp.where(usable, overlap / _dot(change, change), jnp.where(accepted, 2, 1) * old.scale)
    # The first step suits a Hessian of 2 * value, and expects to gain at most half the value.
    first_scale = ratio(jnp.ones_like(value), 2 * value + 2 * ratio(squared_gradient, value, 0), 1)
    slot = state.iteration % _MEMORY
    curvature = Curvature(
        old.steps.at[slot].set(jnp.where(usable[:, None], step, 0)),
        old.changes.at[slot].set(jnp.where(usable[:, None], change, 0)),
        old.weights.at[slot].set(jnp.where(usable, 1 / overlap, 0)),
        jnp.where(state.iteration == 0, first_scale, scale),
    )
    shrink = jnp.where(usable, 0.5, 0.2)
    return state._replace(
        best=jnp.where(accepted[:, None], state.trial, state.best),
        value=jnp.where(accepted, value, state.value),
        value_at_origin=jnp.where(state.iteration == 0, value, state.value_at_origin),
        gradient=jnp.where(accepted[:, None], gradient, state.gradient),
        step_size=jnp.minimum(1, state.step_size * jnp.where(accepted, 4, shrink)),
        curvature=curvature,
    )


def _inverse_hessian_times_gradient(state: State) -> Rows:
    """The two-loop recursion."""
    steps, changes, weights, scale = state.curvature
    newest_first = (state.iteration - jnp.arange(_MEMORY)) % _MEMORY

    def remove(vector: Rows, slot: Array) -> tuple[Rows, Scalars]:
        share = weights[slot] * _dot(steps[slot], vector)
        return vector - share[:, None] * changes[slot], share

    def restore(vector: Rows, pair: tuple[Array, Scalars]) -> tuple[Rows, None]:
        slot, share = pair
        correction = share - weights[slot] * _dot(changes[slot], vector)
        return vector + correction[:, None] * steps[slot], None

    vector, shares = jax.lax.scan(remove, state.gradient, newest_first)
    return jax.lax.scan(restore, scale[:, None] * vector, (newest_first, shares), reverse=True)[0]
