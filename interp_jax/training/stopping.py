"""Stopping a run once its validation score no longer improves."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from interp_jax.objectives.objective import Variables
from interp_jax.training.checkpoints import History


class Validation(NamedTuple):
    """A score of the variables on held-out data, which is logged under `name`."""

    name: str
    score: Callable[[Variables], float]
    higher_is_better: bool = False

    def has_stalled(self, history: History, patience: int) -> bool:
        """Whether the last `patience` scores all failed to beat the best. Never, if that is 0."""
        scores = [row[self.name] for row in history if self.name in row]
        best = np.argmax if self.higher_is_better else np.argmin
        return 0 < patience < len(scores) and bool(best(scores) < len(scores) - patience)
