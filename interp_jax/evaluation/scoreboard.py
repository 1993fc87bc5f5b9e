"""Several methods' scores on the same cases, with their means and paired differences."""

import dataclasses
import math
from typing import Any

import numpy as np

from interp_jax.errors import InputError
from interp_jax.evaluation.codes import Scores
from interp_jax.evaluation.intervals import LEVEL, Estimate, Units, estimate
from interp_jax.evaluation.metrics import METRICS
from interp_jax.evaluation.text import table_text

RECONSTRUCTION = "reconstruction"
# Methods that agree in exact arithmetic differ by float32 rounding, which no test should detect.
_ROUNDING = 1e-6


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Scoreboard:
    """`scores[method][metric]` has one value for each case. Printing gives the table."""

    data: dict[str, Any]
    protocol: dict[str, Any]
    units: Units
    scores: dict[str, Scores]

    def __post_init__(self) -> None:
        for name, row in self.scores.items():
            if not all(np.isfinite(values).all() for values in row.values()):
                raise InputError(f"the {name} row has decoded values that are not finite")

    def __repr__(self) -> str:
        return table_text(self.to_dict())

    def mean(self, method: str, metric: str) -> Estimate:
        return estimate(self.scores[method][metric], self.units)

    def rivals(self, metric: str) -> list[str]:
        """The rows that compete on `metric`, best first. Reconstruction sees the answer."""
        unranked = None if self.protocol.get("cases") == "items" else RECONSTRUCTION
        names = [n for n, row in self.scores.items() if metric in row and n != unranked]
        sign = -1 if METRICS[metric].higher_is_better else 1
        return sorted(names, key=lambda name: sign * self.mean(name, metric).mean)

    def difference(self, method: str, other: str, metric: str) -> Estimate:
        """`method` minus `other`, paired by case.

        The interval is corrected for every pair of rivals, since the best is picked by the data.
        """
        a, b = self.scores[method][metric], self.scores[other][metric]
        gaps = np.where(np.abs(a - b) > _ROUNDING * np.maximum(np.abs(a), 1), a - b, 0)
        return estimate(gaps, self.units, max(1, math.comb(len(self.rivals(metric)), 2)))

    def to_dict(self) -> dict[str, Any]:
        metrics = [m for m in METRICS if any(m in row for row in self.scores.values())]
        interval = "jackknife over items" if self.units.one_object else "t over objects"
        return {
            "data": self.data,
            "protocol": {
                **self.protocol,
                "count": len(self.units.items),
                "interval": f"{LEVEL:.0%} {interval}",
            },
            "methods": {
                name: {m: self.mean(name, m)._asdict() for m in metrics if m in row}
                for name, row in self.scores.items()
            },
            "differences": {m: self._from(*self.rivals(m), metric=m) for m in metrics},
        }

    def _from(self, best: str, *others: str, metric: str) -> dict[str, Any]:
        gaps = {name: self.difference(name, best, metric) for name in others}
        methods = {name: {**gap._asdict(), "real": gap.sign != 0} for name, gap in gaps.items()}
        return {"best": best, "methods": methods}
