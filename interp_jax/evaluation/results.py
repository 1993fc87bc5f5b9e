"""Every triplet's scores, and the means, differences and intervals that follow from them."""

import dataclasses
import io
import math
from typing import Any

import numpy as np

from interp_jax.data.triplets import Triplets
from interp_jax.evaluation.codes import Scores
from interp_jax.evaluation.intervals import LEVEL, Estimate, Units, estimate
from interp_jax.evaluation.metrics import METRICS
from interp_jax.report.text import as_text

FORMAT_VERSION = 1
BASELINES = ("nearest", "crossfade")
RECONSTRUCTION = "reconstruction"
_SPAN_BINS = 5
# Methods that agree in exact arithmetic differ by float32 rounding, which no test should detect.
_ROUNDING = 1e-6


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Results:
    """`scores[method][metric]` has one value for each of `triplets`. Printing gives the table."""

    data: dict[str, Any]
    protocol: dict[str, Any]
    triplets: Triplets
    units: Units
    scores: dict[str, Scores]
    latent: dict[str, Any]
    run: dict[str, Any] | None = None

    def __repr__(self) -> str:
        return as_text(self.to_dict())

    def mean(self, method: str, metric: str) -> Estimate:
        return estimate(self.scores[method][metric], self.units)

    def rivals(self, metric: str) -> list[str]:
        """The rows that compete on `metric`, best first. Reconstruction sees the answer."""
        names = [n for n, row in self.scores.items() if metric in row and n != RECONSTRUCTION]
        sign = -1 if METRICS[metric].higher_is_better else 1
        return sorted(names, key=lambda name: sign * self.mean(name, metric).mean)

    def difference(self, method: str, other: str, metric: str) -> Estimate:
        """`method` minus `other`, paired by triplet.

        The interval is corrected for every pair of rivals, since the best is picked by the data.
        """
        a, b = self.scores[method][metric], self.scores[other][metric]
        gaps = np.where(np.abs(a - b) > _ROUNDING * np.maximum(np.abs(a), 1), a - b, 0)
        return estimate(gaps, self.units, max(1, math.comb(len(self.rivals(metric)), 2)))

    def to_dict(self) -> dict[str, Any]:
        """The layout of results.json, which docs/evaluation.md describes."""
        metrics = [m for m in METRICS if any(m in row for row in self.scores.values())]
        primary = self.protocol["primary_metric"]
        champion = next(name for name in self.rivals(primary) if name not in BASELINES)
        interval = "jackknife over items" if self.units.one_object else "t over objects"
        return {
            "format_version": FORMAT_VERSION,
            "data": self.data,
            "run": self.run,
            "protocol": {
                **self.protocol,
                "triplets": len(self.triplets.items),
                "interval": f"{LEVEL:.0%} {interval}",
            },
            "methods": {
                name: {m: self.mean(name, m)._asdict() for m in metrics if m in row}
                for name, row in self.scores.items()
            },
            "differences": {m: self._from(*self.rivals(m), metric=m) for m in metrics},
            "against_baselines": self._from(champion, *BASELINES, metric=primary),
            "by_span": self._by_span(primary),
            "latent": self.latent,
            "thresholds": {
                name: float(row["threshold"][0])
                for name, row in self.scores.items()
                if "threshold" in row
            },
        }

    def to_npz(self) -> bytes:
        """Every triplet's `items`, `t` and `object`, and its scores as `<method>/<metric>`."""
        arrays: dict[str, Any] = {**self.triplets._asdict(), "object": self.units.objects}
        for name, row in self.scores.items():
            arrays |= {f"{name}/{metric}": row[metric] for metric in METRICS if metric in row}
        buffer = io.BytesIO()
        np.savez_compressed(buffer, **arrays)
        return buffer.getvalue()

    def _from(self, best: str, *others: str, metric: str) -> dict[str, Any]:
        gaps = {name: self.difference(name, best, metric) for name in others}
        return {
            "best": best,
            "methods": {
                name: {**gap._asdict(), "real": gap.sign != 0} for name, gap in gaps.items()
            },
        }

    def _by_span(self, metric: str) -> list[dict[str, Any]]:
        span = self.triplets.span
        edges = np.linspace(0, span.max(), _SPAN_BINS + 1)
        bins = np.searchsorted(edges[1:-1], span)
        return [
            {
                "from": float(edges[index]),
                "to": float(edges[index + 1]),
                "triplets": int(rows.sum()),
                "methods": {
                    name: {metric: estimate(row[metric][rows], self.units.take(rows))._asdict()}
                    for name, row in self.scores.items()
                },
            }
            for index in range(_SPAN_BINS)
            if (rows := bins == index).any()
        ]
