"""Means over triplets, with intervals that allow for triplets sharing items.

With several objects, the objects are the independent units, and the interval is a t interval on
their means. With one object, neighbouring items are alike, so the units are blocks of consecutive
items. The interval is then a jackknife that drops one block at a time, with every triplet that
touches it.
"""

import math
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int
from scipy.special import stdtrit

from interp_jax.data.sequences import Sequences

LEVEL = 0.95
# In simulations of 120 frames whose scores correlate by 0.9 from one to the next, four blocks
# covered the truth 92% of the time, five blocks 90%, and single items 60%.
_BLOCKS = 4
# An error of zero would have no logarithm.
_SMALLEST_RATIO = 1e-12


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
    """Each case's object and items, and the items' blocks. With none, each item is a block."""

    objects: Int[np.ndarray, " cases"]
    items: Int[np.ndarray, "cases items"]
    blocks: Int[np.ndarray, "cases items"] | None = None

    @classmethod
    def of(cls, group: np.ndarray, items: Int[np.ndarray, "cases items"]) -> "Units":
        """For items that have no order. A case belongs to the object of its last item."""
        return cls(np.unique(group, return_inverse=True)[1][items[:, -1]], items)

    @classmethod
    def along_t(cls, data: Sequences, items: Int[np.ndarray, "cases items"], split: str) -> "Units":
        """The blocks are the held-out stretches, or else equal shares of the scored items."""
        if data.in_stretches(split):
            return cls.of(data.group, items)._replace(blocks=data.stretch[items])
        distinct, rank = np.unique(data.t[items], return_inverse=True)
        return cls.of(data.group, items)._replace(blocks=rank * _BLOCKS // len(distinct))

    @classmethod
    def apart(cls, count: int) -> "Units":
        """For independent values, such as those of several seeds."""
        return cls(np.arange(count), np.arange(count)[:, None])

    def take(self, rows: np.ndarray) -> "Units":
        blocks = None if self.blocks is None else self.blocks[rows]
        return Units(self.objects[rows], self.items[rows], blocks)

    @property
    def one_object(self) -> bool:
        return bool((self.objects == self.objects[0]).all())

    @property
    def method(self) -> str:
        """The interval in words."""
        if not self.one_object:
            return f"{LEVEL:.0%} t over objects"
        if self.blocks is None:
            return f"{LEVEL:.0%} jackknife over items"
        count = len(np.unique(self.blocks))
        return f"{LEVEL:.0%} jackknife over {count} stretch{'es' * (count > 1)} of t"


def estimate(values: Float[np.ndarray, " cases"], units: Units, tests: int = 1) -> Estimate:
    """Every object counts equally. `tests` such intervals all hold together (Bonferroni)."""
    return _interval(*_means(values, units), tests)


def ratio(
    errors: Float[np.ndarray, " cases"],
    others: Float[np.ndarray, " cases"],
    units: Units,
    tests: int,
) -> Estimate:
    """The ratio of two mean errors on the same cases, with an interval found on its logarithm.

    Errors are skewed: one hard object can hide from a difference that a method is many times better
    on every object.
    """
    sides = [np.r_[_means(values, units)] for values in (errors, others)]
    floor = _SMALLEST_RATIO * np.max(sides) or 1.0
    logs = np.subtract(*np.log(np.maximum(sides, floor)))
    mean, *bounds = _interval(logs[0], logs[1:], tests)
    limit = -np.log(_SMALLEST_RATIO)
    low, high = (None if b is None else math.exp(np.clip(b, -limit, limit)) for b in bounds)
    return Estimate(math.exp(mean), low, high)


def _means(values: np.ndarray, units: Units) -> tuple[float, Float[np.ndarray, " units"]]:
    """The mean, and the means without each unit. There are none if one unit touches every case."""
    values = values.astype(np.float64)
    if not units.one_object:
        means = np.divide(*_totals(units.objects, values))
        return means.mean(), (means.sum() - means) / (len(means) - 1)
    blocks = np.sort(units.items if units.blocks is None else units.blocks, axis=1)
    new = np.diff(blocks, prepend=-1) > 0  # a case counts once in each block that it touches
    sums, counts = _totals(blocks[new], np.repeat(values, new.sum(1)))
    if counts.max() == len(values):
        return values.mean(), np.zeros(0)
    return values.mean(), (values.sum() - sums) / (len(values) - counts)


def _interval(mean: float, without: Float[np.ndarray, " units"], tests: int) -> Estimate:
    """The jackknife's. For a mean over objects it is the usual t interval."""
    if not len(without):
        return Estimate(float(mean), None, None)
    freedom = len(without) - 1
    margin = np.sqrt(freedom * without.var()) * stdtrit(freedom, 1 - (1 - LEVEL) / (2 * tests))
    return Estimate(float(mean), float(mean - margin), float(mean + margin))


def _totals(labels: np.ndarray, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    counts = np.bincount(labels)
    return np.bincount(labels, values)[counts > 0], counts[counts > 0]
