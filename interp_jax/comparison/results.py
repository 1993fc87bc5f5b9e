"""The outcome of a comparison: tables whose rows come from different models."""

import dataclasses
import itertools
import math
from collections.abc import Collection, Mapping
from os import PathLike
from typing import Any

from interp_jax.comparison.progress import Scored
from interp_jax.comparison.text import as_text
from interp_jax.evaluation.codes import Scores
from interp_jax.evaluation.intervals import Units
from interp_jax.evaluation.metrics import Metric
from interp_jax.evaluation.protocol import ENCODER_UNITS
from interp_jax.evaluation.rows import BASELINES, LOOKUP, PIXELS, RECONSTRUCTION
from interp_jax.evaluation.scoreboard import Scoreboard

FORMAT_VERSION = 1
NO_MODEL = "the no-model rows"
_OF_CODES = ("latent_relative_error", "t_error")
# These depend on the codes' scale and origin, so they cannot rank two models.
_NOT_COMPARABLE = ("latent_mse", "latent_cosine_distance")
_CODE_UNITS = f"{ENCODER_UNITS} A model's nearest row copies the nearer end's code."


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Comparison:
    """Printing gives the verdicts and the tables.

    `tables` may hold "items", for what was decoded; "codes"; and "paths". Their rows are named
    "model: method", and each has the methods of `evaluate`'s results, such as `difference`.
    """

    tables: dict[str, Scoreboard]
    models: dict[str, Scored]
    no_model: Scored
    examples: list[tuple[str, list[str]]]  # each example path's name, and its frames' labels
    descriptions: dict[str, str]
    warnings: dict[str, str]
    failed: dict[str, str]

    def __repr__(self) -> str:
        return as_text(self.to_dict())

    def to_dict(self) -> dict[str, Any]:
        """The layout of results.json, which docs/compare.md describes."""
        data = next(iter(self.tables.values())).data
        return {
            "format_version": FORMAT_VERSION,
            "data": data,
            "models": {
                name: own.summary | {"data": data, "description": self.descriptions[name]}
                for name, own in self.models.items()
            },
            "tables": {
                key: table.to_dict() | self._between_models(table)
                for key, table in self.tables.items()
            },
            "warnings": self.warnings,
            "failed": self.failed,
        }

    def save(self, folder: str | PathLike[str]) -> None:
        """Writes results.json, scores.npz, report.html, table.csv, table.tex and figures/."""
        from interp_jax.comparison.report import save  # late: it needs Matplotlib

        save(self, folder)

    def _between_models(self, table: Scoreboard) -> dict[str, Any]:
        """Each model's best row, best first, and the paired difference of every two of those."""
        metric, best, tries = table.protocol["primary_metric"], {}, {}
        for name, own in self.models.items():
            methods = [row for row in own.scores if row not in (*BASELINES, RECONSTRUCTION)]
            if rows := [r for row in methods if (r := row_name(name, row)) in table.scores]:
                best[name], tries[name] = table.ranked(rows, metric)[0], len(rows)
        order = table.ranked(list(best.values()), metric)
        best = dict(sorted(best.items(), key=lambda pair: order.index(pair[1])))
        pairs = []
        for ahead, behind in itertools.combinations(best, 2):
            # Each model's row was picked by these scores, so every pick counts as a test.
            tests = math.comb(len(best), 2) * tries[ahead] * tries[behind]
            gap = table.difference(best[behind], best[ahead], metric, tests)
            pairs.append({"ahead": ahead, "behind": behind, **gap._asdict(), "real": gap.sign != 0})
        return {"best_rows": best, "between_models": pairs}


def row_name(model: str, row: str) -> str:
    return f"{model}: {row}"


def rows_of(models: Mapping[str, Scored], shared: Collection[str] = ()) -> dict[str, Scores]:
    """Every model's rows under their full names, and then, once, those that all models share."""
    rows = [(name, row, own) for name, model in models.items() for row, own in model.scores.items()]
    named = {row_name(name, row): own for name, row, own in rows if row not in shared}
    return named | {row: own for _, row, own in rows if row in shared}


def combined(
    models: Mapping[str, Scored], data: dict[str, Any], units: Units
) -> dict[str, Scoreboard]:
    """The table of the models that decode, and the table of those that encode."""
    tables = {}
    decoders = {
        n: m for n, m in models.items() if PIXELS not in m.scores or RECONSTRUCTION in m.scores
    }
    if decoders:
        summaries = [model.summary for model in decoders.values()]
        rows = _only(rows_of(decoders, BASELINES), lambda m: m not in _OF_CODES + _NOT_COMPARABLE)
        unranked = [row_name(name, RECONSTRUCTION) for name in decoders]
        unranked += [LOOKUP] * all(LOOKUP in own["protocol"]["unranked"] for own in summaries)
        protocol = summaries[0]["protocol"] | {"unranked": unranked}
        protocol |= {"primary_metric": "lpips"} if "lpips" in rows["crossfade"] else {}
        own = {name: Metric(**m) for name, m in summaries[0].get("own_metrics", {}).items()}
        tables["items"] = Scoreboard(data, protocol, units, rows, own_metrics=own)
    if rows := _only(rows_of(models, [PIXELS]), lambda metric: metric in _OF_CODES):
        protocol = next(iter(models.values())).summary["protocol"]
        protocol = protocol | {"primary_metric": _OF_CODES[0], "units": _CODE_UNITS, "unranked": []}
        tables["codes"] = Scoreboard(data, protocol, units, rows)
    return tables


def _only(rows: Mapping[str, Scores], wanted: Any) -> dict[str, Scores]:
    kept = {name: {m: v for m, v in row.items() if wanted(m)} for name, row in rows.items()}
    return {name: row for name, row in kept.items() if row}
