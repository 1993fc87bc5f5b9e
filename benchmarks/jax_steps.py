"""Our side of a training benchmark: the very function that the training loop calls."""

from collections.abc import Callable
from functools import partial
from itertools import count
from typing import Any

import jax

from interp_jax.objectives.objective import Objective
from interp_jax.training.step import initial_state, make_advance, no_sums, replicate


def training_steps(objective: Objective, data: Any, steps: int) -> Callable[[], None]:
    data, key = replicate((data, jax.random.key(0)))
    state = replicate(jax.jit(partial(initial_state, objective))(data, key))
    advance, sums, starts = make_advance(objective), no_sums(objective), count(0, steps)

    def work() -> None:
        nonlocal state
        start = next(starts)
        state, _ = jax.block_until_ready(advance(state, sums, data, key, start, start + steps))

    return work
