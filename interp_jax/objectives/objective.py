"""What the training loop needs to know of a model and its loss."""

from collections.abc import Callable
from typing import Any, NamedTuple

import optax
from jaxtyping import Array, Float, PRNGKeyArray

# Flax collections: "params", which are trained, and statistics such as "batch_stats".
Variables = dict[str, Any]
Parts = dict[str, Float[Array, ""]]


class Objective(NamedTuple):
    """Pure functions of the training data, which lives on the devices as any pytree.

    `init(data, key)` gives the variables. `loss(variables, data, key)` runs inside `pmap`: it draws
    its own batch from the key, which differs at every step, and returns the whole batch's values of
    `parts` with the updated statistics. The part named "loss" is minimised.
    """

    init: Callable[[Any, PRNGKeyArray], Variables]
    loss: Callable[[Variables, Any, PRNGKeyArray], tuple[Parts, Variables]]
    parts: tuple[str, ...]
    optimiser: optax.GradientTransformation
