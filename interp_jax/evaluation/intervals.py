"""Means over triplets, with intervals that allow for triplets sharing items.

With several objects, the objects are the independent units: a t interval on their means. With one,
its items are: a jackknife that drops one item, with every triplet that contains it, at a time.
"""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int
from scipy.special import stdtrit

LEVEL = 0.95


class Estimate(NamedTuple):
    """The bounds are None where there is too little data for an interval."""

    mean: float
    low: float | None
    high: float | None

    @property
    def sign(self) -> int:
        """1 or -1 if the interval lies wholly on that side of zero, else 0."""
        if self.low is None or self.high is None:
            return 0
        return int(self.low > 0) - int(self.high < 0)


class Units(NamedTuple):
    """Each triplet's object and items."""

    objects: Int[np.ndarray, " triplets"]
    items: Int[np.ndarray, "triplets items"]

    @classmethod
    def of(cls, group: np.ndarray, items: Int[np.ndarray, "triplets items"]) -> "Units":
        """A case belongs to the object of its last item."""
        return cls(np.unique(group, return_inverse=True)[1][items[:, -1]], items)

    def take(self, rows: np.ndarray) -> "Units":
        return Units(self.objects[rows], self.items[rows])

    @property
    def one_object(self) -> bool:
        return bool((self.objects == self.objects[0]).all())


def estimate(values: Float[np.ndarray, " triplets"], units: Units, tests: int = 1) -> Estimate:
    """Every object counts equally. `tests` such intervals all hold together (Bonferroni)."""
    values = values.astype(np.float64)
    if units.one_object:
        sums, counts = _totals(units.items.ravel(), np.repeat(values, units.items.shape[1]))
        mean, count = values.mean(), len(counts)
        if counts.max() == len(values):  # dropping that item would leave nothing
            return Estimate(float(mean), None, None)
        without = (values.sum() - sums) / (len(values) - counts)
        error = np.sqrt((count - 1) * without.var())
    else:
        sums, counts = _totals(units.objects, values)
        means, count = sums / counts, len(counts)
        mean, error = means.mean(), means.std(ddof=1) / np.sqrt(count)
    margin = error * stdtrit(count - 1, 1 - (1 - LEVEL) / (2 * tests))
    return Estimate(float(mean), float(mean - margin), float(mean + margin))


def _totals(labels: np.ndarray, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    counts = np.bincount(labels)
    return np.bincount(labels, values)[counts > 0], counts[counts > 0]
