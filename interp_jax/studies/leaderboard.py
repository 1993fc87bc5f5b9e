"""Different models on the same data: a row a model, and a column an interpolator."""

import json
from typing import Any, NamedTuple

import numpy as np

from interp_jax.evaluation.metrics import METRICS
from interp_jax.evaluation.results import BASELINES
from interp_jax.evaluation.scoreboard import RECONSTRUCTION
from interp_jax.studies.collect import Row, Study, on_common_seeds

TITLE = "Leaderboard"
_SAME_CASES = ("data.", "eval.split", "eval.triplets")
_NAMED = ("model.", "train.", "iat.")


class Leaderboard(NamedTuple):
    """`models` runs from best to worst, and gives each one's rows: one for each of its methods."""

    studies: list[Study]
    models: dict[str, list[Row]]


def leaderboards(studies: list[Study]) -> list[Leaderboard]:
    """One for each data set on which more than one `model.name` was run."""
    groups: dict[str, list[Study]] = {}
    for study in studies:
        cases = {
            key: value
            for key, value in study.example.settings.items()
            if key.startswith(_SAME_CASES)
        }
        groups.setdefault(json.dumps(cases), []).append(study)
    return [
        _ranked(group)
        for group in groups.values()
        if len({study.example.settings["model.name"] for study in group}) > 1
    ]


def _ranked(studies: list[Study]) -> Leaderboard:
    entries = on_common_seeds(
        [
            Row("", variant, "", runs)
            for study in studies
            for variant, runs in study.variants.items()
        ]
    )
    examples = [next(iter(entry.runs.values())) for entry in entries]
    models = {}
    for entry, run in zip(entries, examples, strict=True):
        label = _label(run.settings, [other.settings for other in examples])
        label += " (again)" * (label in models)
        models[label] = [
            entry._replace(label=label, method=name) for name in run.results["methods"]
        ]
    metric = studies[0].primary
    sign = -1 if METRICS[metric].higher_is_better else 1

    def best(label: str) -> float:
        own = (row for row in models[label] if row.method not in (*BASELINES, RECONSTRUCTION))
        return min(sign * float(np.mean(row.means(metric))) for row in own)

    return Leaderboard(studies, {label: models[label] for label in sorted(models, key=best)})


def _label(own: dict[str, Any], everyone: list[dict[str, Any]]) -> str:
    """The model's name, with the settings that tell it from its namesakes."""
    namesakes = [other for other in everyone if other["model.name"] == own["model.name"]]
    differing = [
        f"{key}={value}"
        for key, value in own.items()
        if key.startswith(_NAMED) and any(other[key] != value for other in namesakes)
    ]
    return own["model.name"] + (f" ({', '.join(differing)})" if differing else "")
