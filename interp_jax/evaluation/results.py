"""The outcome of an interpolation evaluation."""

import dataclasses
import io
from typing import Any

import numpy as np

from interp_jax.data.triplets import Triplets
from interp_jax.evaluation.intervals import estimate
from interp_jax.evaluation.metrics import METRICS
from interp_jax.evaluation.scoreboard import Scoreboard
from interp_jax.evaluation.text import as_text

FORMAT_VERSION = 1
BASELINES = ("nearest", "crossfade")
_SPAN_BINS = 5


@dataclasses.dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class RunResults(Scoreboard):
    """A scoreboard, with what a run adds to it. Without a t, its cases are single items."""

    run: dict[str, Any] | None = None
    model: dict[str, Any] | None = None
    extras: dict[str, Scoreboard] = dataclasses.field(default_factory=dict)

    def __repr__(self) -> str:
        return as_text(self.to_dict())

    def to_dict(self) -> dict[str, Any]:
        """The layout of results.json, which docs/evaluation.md describes."""
        extras = {name: board.to_dict() for name, board in self.extras.items()}
        return {
            "format_version": FORMAT_VERSION,
            **super().to_dict(),
            **extras,
            "model": self.model,
            "run": self.run,
        }

    def _cases(self) -> dict[str, Any]:
        return {"items": self.units.items}

    def to_npz(self) -> bytes:
        """Every case's `items`, `t` and `object`, and its scores as `<method>/<metric>`."""
        arrays: dict[str, Any] = {**self._cases(), "object": self.units.objects}
        for name, row in self.scores.items():
            arrays |= {f"{name}/{metric}": row[metric] for metric in METRICS if metric in row}
        buffer = io.BytesIO()
        np.savez_compressed(buffer, **arrays)
        return buffer.getvalue()


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Results(RunResults):
    """A scoreboard whose cases are `triplets`."""

    triplets: Triplets
    latent: dict[str, Any]

    def to_dict(self) -> dict[str, Any]:
        primary = self.protocol["primary_metric"]
        champion = next(name for name in self.rivals(primary) if name not in BASELINES)
        return {
            **super().to_dict(),
            "against_baselines": self._from(champion, *BASELINES, metric=primary),
            "by_span": self._by_span(primary),
            "latent": self.latent,
            "thresholds": {
                name: float(row["threshold"][0])
                for name, row in self.scores.items()
                if "threshold" in row
            },
        }

    def _cases(self) -> dict[str, Any]:
        return self.triplets._asdict()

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
