"""What the training loop needs to know of a model and its loss."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import optax
from jaxtyping import Array, Float, Int, PRNGKeyArray

from interp_jax.nn.shard import DEVICE_AXIS

# Flax collections: "params", which are trained, and statistics such as "batch_stats".
Variables = dict[str, Any]
Parts = dict[str, Float[Array, ""]]
Step = Int[Array, ""]
AVERAGE = "average"


class Objective(NamedTuple):
    """Pure functions of the training data, which lives on the devices as any pytree.

    `init(data, key)` gives the variables. `loss(variables, data, key, step)` runs inside `pmap`: it
    draws its own batch from the key, which differs at every step, and returns the whole batch's
    values of `parts` with the updated statistics. The part named "loss" is minimised.

    If `averaged`, a mean of the variables over about the last tenth of the steps is kept under
    `AVERAGE`, and is the model that gets loaded. Unlike a decaying learning rate, it does not
    depend on when training will stop.
    """

    init: Callable[[Any, PRNGKeyArray], Variables]
    loss: Callable[[Variables, Any, PRNGKeyArray, Step], tuple[Parts, Variables]]
    parts: tuple[str, ...]
    optimiser: optax.GradientTransformation
    averaged: bool = False


def objective_of(
    model: Any,
    batch_loss: Callable[[Any, Any, PRNGKeyArray, Step], Parts],
    parts: tuple[str, ...],
    optimiser: optax.GradientTransformation,
    averaged: bool = False,
) -> Objective:
    """From `batch_loss(model, data, key, step)`, which gets the model bound to its variables."""

    def loss(
        variables: Variables, data: Any, key: PRNGKeyArray, step: Step
    ) -> tuple[Parts, Variables]:
        # For layers that draw their own noise, such as dropout.
        noise = jax.random.fold_in(jax.random.fold_in(key, 5), jax.lax.axis_index(DEVICE_AXIS))
        options = {"method": batch_loss, "rngs": noise, "mutable": "batch_stats"}
        return model.apply(variables, data, key, step, **options)

    return Objective(initialiser(model), loss, parts, optimiser, averaged)


def initialiser(model: Any) -> Callable[[Any, PRNGKeyArray], Variables]:
    return lambda data, key: model.init(key, data["items"][:1], method="initialise")
