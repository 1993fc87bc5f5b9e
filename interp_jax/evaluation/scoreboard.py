"""Several methods' scores on the same cases, with their means and paired differences."""

import dataclasses
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from interp_jax.errors import InputError
from interp_jax.evaluation.codes import Scores
from interp_jax.evaluation.intervals import Estimate, Units, estimate
from interp_jax.evaluation.metrics import METRICS, Metric
from interp_jax.evaluation.rows import RECONSTRUCTION
from interp_jax.evaluation.text import table_text

# Methods that agree in exact arithmetic differ by float32 rounding, which no test should detect.
_ROUNDING = 1e-6


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Scoreboard:
    """`scores[method][metric]` has one value for each case. Printing gives the table.

    `protocol` names the "cases", the "split" and the "primary_metric", and has a sentence on the
    "units". It may list the rows that are "unranked", because they are given more than the others.
    """

    data: dict[str, Any]
    protocol: dict[str, Any]
    units: Units
    scores: dict[str, Scores]
    own_metrics: dict[str, Metric] = dataclasses.field(default_factory=dict, kw_only=True)

    def __post_init__(self) -> None:
        for name, row in self.scores.items():
            for metric in (metric for metric in row if not np.isfinite(row[metric]).all()):
                raise InputError(f"the {name} row has values of {metric} that are not finite")

    def __repr__(self) -> str:
        return table_text(self.to_dict())

    @property
    def metrics(self) -> dict[str, Metric]:
        """Those that any row has, the primary one first."""
        known, primary = METRICS | self.own_metrics, self.protocol.get("primary_metric")
        present = [name for name in known if any(name in row for row in self.scores.values())]
        return {name: known[name] for name in sorted(present, key=lambda name: name != primary)}

    def mean(self, method: str, metric: str) -> Estimate:
        return estimate(self.scores[method][metric], self.units)

    def ranked(self, names: Sequence[str], metric: str) -> list[str]:
        """Those of the rows `names` that have `metric`, the best first."""
        sign = -1 if self.metrics[metric].higher_is_better else 1
        scored = (name for name in names if metric in self.scores[name])
        return sorted(scored, key=lambda name: sign * self.mean(name, metric).mean)

    def rivals(self, metric: str) -> list[str]:
        """The rows that compete on `metric`, best first. Reconstruction sees the answer."""
        usual = () if self.protocol.get("cases") == "items" else (RECONSTRUCTION,)
        unranked = self.protocol.get("unranked", usual)
        return self.ranked([name for name in self.scores if name not in unranked], metric)

    def gaps(self, method: str, other: str, metric: str) -> np.ndarray:
        """`method` minus `other` for each case, less what rounding explains."""
        a, b = self.scores[method][metric], self.scores[other][metric]
        # Scores in tiny units are rounded in proportion, and not to a millionth of 1.
        rows = (row[metric] for row in self.scores.values() if metric in row)
        scale = min(1.0, 100 * max(float(np.abs(values).mean()) for values in rows))
        return np.where(np.abs(a - b) > _ROUNDING * np.maximum(np.abs(a), scale), a - b, 0)

    def difference(
        self, method: str, other: str, metric: str, tests: int | None = None
    ) -> Estimate:
        """`method` minus `other`, paired by case, with the interval corrected for `tests` tests.

        By default those are all pairs of rivals, since the best is picked by the data.
        """
        tests = math.comb(len(self.rivals(metric)), 2) if tests is None else tests
        return estimate(self.gaps(method, other, metric), self.units, max(1, tests))

    def differences_from(
        self, best: str, *others: str, metric: str, tests: int | None = None
    ) -> dict[str, Any]:
        gaps = {name: self.difference(name, best, metric, tests) for name in others}
        methods = {name: {**gap._asdict(), "real": gap.sign != 0} for name, gap in gaps.items()}
        return {"best": best, "methods": methods}

    def arrays(self) -> dict[str, Any]:
        """For scores.npz: each case's `items` and `object`, and its scores as `<row>/<metric>`."""
        arrays, metrics = {"items": self.units.items, "object": self.units.objects}, self.metrics
        for name, row in self.scores.items():
            arrays |= {f"{name}/{metric}": row[metric] for metric in metrics if metric in row}
        return arrays

    def to_dict(self) -> dict[str, Any]:
        metrics = self.metrics
        own = {name: metric._asdict() for name, metric in self.own_metrics.items()}
        return {
            "data": self.data,
            "protocol": {
                **self.protocol,
                "count": len(self.units.items),
                "interval": self.units.method,
            },
            **({"own_metrics": own} if own else {}),
            "methods": {
                name: {m: self.mean(name, m)._asdict() for m in metrics if m in row}
                for name, row in self.scores.items()
            },
            "differences": {m: self.differences_from(*self.rivals(m), metric=m) for m in metrics},
        }
