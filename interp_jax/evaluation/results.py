"""The outcome of an interpolation evaluation."""

import dataclasses
import math
from collections.abc import Sequence
from os import PathLike
from typing import Any

import numpy as np

from interp_jax.data.splits import members_by_group
from interp_jax.data.triplets import Triplets
from interp_jax.evaluation.codes import Scores
from interp_jax.evaluation.examples import Example
from interp_jax.evaluation.intervals import Estimate, estimate, ratio
from interp_jax.evaluation.metrics import as_error
from interp_jax.evaluation.rows import BASELINES, RECONSTRUCTION
from interp_jax.evaluation.scoreboard import Scoreboard
from interp_jax.evaluation.scorer import Items
from interp_jax.evaluation.text import as_text
from interp_jax.evaluation.verdict import USELESS_INTERVAL

FORMAT_VERSION = 1
_SPAN_BINS = 5
# A lead of less than this share of the error is a tie, however sure it is.
_HAIR = 1e-3
# Errors within this share of each other are level, unless the difference is significant.
_LEVEL_WITHIN = 0.1


@dataclasses.dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class RunResults(Scoreboard):
    """A scoreboard, with what a run adds to it. Without a t, its cases are single items."""

    run: dict[str, Any] | None = None
    model: dict[str, Any] | None = None
    extras: dict[str, Scoreboard] = dataclasses.field(default_factory=dict)
    examples: Sequence[Example] = ()
    folder: str | None = None  # where the main job wrote them

    def __repr__(self) -> str:
        return as_text(self.to_dict())

    def to_dict(self) -> dict[str, Any]:
        """The layout of results.json, which docs/evaluation.md describes."""
        extras = {name: table.to_dict() for name, table in self.extras.items()}
        return {
            "format_version": FORMAT_VERSION,
            **super().to_dict(),
            **extras,
            "model": self.model,
            "run": self.run,
        }

    def save(self, folder: str | PathLike[str], title: str = "Interpolation") -> None:
        """Writes results.json, scores.npz, report.html, table.csv, table.tex and figures/."""
        from interp_jax.report.files import save_results  # late: it needs Matplotlib

        save_results(self, folder, title)


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Results(RunResults):
    """A scoreboard whose cases are `triplets`. `latent` is empty if there is no encoder."""

    triplets: Triplets
    latent: dict[str, Any]
    labelled: Items  # those that the `lookup` row could use

    @property
    def baselines(self) -> dict[str, Scores]:
        """The no-model rows."""
        return {name: row for name, row in self.scores.items() if name in BASELINES}

    @property
    def methods(self) -> list[str]:
        """The rows under test."""
        return [name for name in self.scores if name not in (*BASELINES, RECONSTRUCTION)]

    def to_dict(self) -> dict[str, Any]:
        primary = self.protocol["primary_metric"]
        methods, others = (self.ranked([*own], primary) for own in (self.methods, self.baselines))
        return {
            **super().to_dict(),
            "verdict": self._verdict(primary),
            "among_methods": self.differences_from(
                *methods, metric=primary, tests=math.comb(len(methods), 2)
            ),
            "against_baselines": {
                "best": methods[0],
                "methods": {name: self._lead(methods[0], name, primary) for name in others},
            },
            "by_span": self._by_span(primary),
            "latent": self.latent,
            "thresholds": {
                name: float(row["threshold"][0])
                for name, row in self.scores.items()
                if "threshold" in row
            },
        }

    def arrays(self) -> dict[str, Any]:
        return super().arrays() | self.triplets._asdict() | {"blocks": self.units.blocks}

    def _tests(self, method: str, baseline: str, metric: str) -> int:
        """A difference and a ratio, for each row from which the leading side picked its best."""
        ahead = self.ranked([method, baseline], metric)[0]
        return 2 * len(self.methods if ahead == method else self.baselines)

    def _lead(self, method: str, baseline: str, metric: str) -> dict[str, Any]:
        """`baseline` minus `method`."""
        tests = self._tests(method, baseline, metric)
        gaps = self.differences_from(method, baseline, metric=metric, tests=tests)
        return gaps["methods"][baseline]

    def _contest(self, metric: str) -> dict[str, Any] | None:
        """The best method against the strongest no-model row that counts."""
        rivals = self.rivals(metric)
        method = next((name for name in rivals if name in self.methods), None)
        baseline = next((name for name in rivals if name in BASELINES), None)
        if not (method and baseline and self.metrics[metric].decisive):
            return None
        gap = self._lead(method, baseline, metric)
        ahead = bool(gap["mean"]) and rivals[0] == method
        level = abs(gap["mean"]) <= _LEVEL_WITHIN * abs(self.mean(baseline, metric).mean)
        contest = {"method": method, "baseline": baseline, "ahead": ahead, "difference": gap}
        return {"outcome": _outcome(ahead, gap["real"], level), **contest}

    def _verdict(self, primary: str) -> dict[str, Any] | None:
        if not (contest := self._contest(primary)):
            return None
        sides = contest["method"], contest["baseline"]
        ours, theirs = (as_error(self.scores[s][primary], self.metrics[primary]) for s in sides)
        ours = ours if contest["difference"]["mean"] else theirs  # rounding is no lead
        found = ratio(ours, theirs, self.units, self._tests(*sides, primary))
        others = {name: self._contest(name) for name in self.metrics if name != primary}
        return {
            **contest,
            "outcome": _outcome_of_ratio(found, contest["difference"]["real"]),
            "question": self.protocol["question"],
            "error_ratio": found._asdict(),
            "ratio_by_stretch": self._ratio_by_stretch(ours, theirs),
            "other_metrics": {name: own for name, own in others.items() if own},
        }

    def _ratio_by_stretch(self, ours: np.ndarray, theirs: np.ndarray) -> list[float]:
        """For one object whose triplets each lie within a stretch; else empty."""
        blocks = self.units.blocks
        if blocks is None or not self.units.one_object or (blocks[:, 0] != blocks[:, -1]).any():
            return []
        stretches = (rows for _, rows in members_by_group(blocks[:, 0]))
        return [ratio(ours[own], theirs[own], self.units.take(own), 1).mean for own in stretches]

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
                    if metric in row
                },
            }
            for index in range(_SPAN_BINS)
            if (rows := bins == index).any()
        ]


def _outcome(ahead: bool, significant: bool, level: bool) -> str:
    if significant:
        return "beats" if ahead else "loses"
    return "tie" if level else "ahead" if ahead else "behind"


def _outcome_of_ratio(error_ratio: Estimate, difference_is_significant: bool) -> str:
    """The primary metric is an error, so it has two tests. Each is blind where the other sees.

    The difference misses a steady factor between uneven errors, and the ratio a steady gap.
    """
    mean, low, high = error_ratio.mean, error_ratio.low or 0, error_ratio.high or math.inf
    significant = (difference_is_significant or not low <= 1 <= high) and abs(mean - 1) > _HAIR
    level = abs(mean - 1) <= _LEVEL_WITHIN or high <= USELESS_INTERVAL * low
    return _outcome(mean < 1, significant, level)
