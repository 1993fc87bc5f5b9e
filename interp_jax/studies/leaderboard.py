"""Different models on the same data: a row a model, and a column an interpolator."""

import json
from typing import NamedTuple

import numpy as np

from interp_jax.evaluation.metrics import METRICS
from interp_jax.evaluation.rows import BASELINES
from interp_jax.studies.collect import REFERENCES, Row, Study, data_settings, on_common_seeds
from interp_jax.studies.labels import differences, with_details
from interp_jax.studies.paired import Comparison, compare

TITLE = "Leaderboard"
_NAMED = ("model.", "train.", "iat.")


class Leaderboard(NamedTuple):
    """`models` runs from best to worst, and gives each one's rows: one for each of its methods."""

    studies: list[Study]
    models: dict[str, list[Row]]
    baselines: set[str]  # those of `models` that are the paper's


def leaderboards(studies: list[Study]) -> list[Leaderboard]:
    """One for each data set on which more than one `model.name` was run."""
    groups: dict[str, list[Study]] = {}
    for study in studies:
        run = study.example
        cases = [data_settings(run), run.settings["eval.split"], run.settings["eval.triplets"]]
        groups.setdefault(json.dumps(cases), []).append(study)
    return [
        _ranked(group)
        for group in groups.values()
        if len({study.example.settings["model.name"] for study in group}) > 1
    ]


def _ranked(studies: list[Study]) -> Leaderboard:
    variants = [(study, *entry) for study in studies for entry in study.variants.items()]
    entries = on_common_seeds([Row("", variant, "", runs) for _, variant, runs in variants])
    examples = [next(iter(entry.runs.values())) for entry in entries]
    models, baselines = {}, set()
    for entry, run, (study, *_) in zip(entries, examples, variants, strict=True):
        name = run.settings["model.name"]
        namesakes = [other.settings for other in examples if other.settings["model.name"] == name]
        label = with_details(name, differences(run.settings, namesakes, _NAMED))
        while label in models:
            label += " (again)"
        rows = (entry._replace(label=label, method=method) for method in run.results["methods"])
        models[label] = [row for row in rows if row.complete]
        baselines |= {label} if study.is_baseline else set()
    metric = studies[0].primary
    leaders = [_best_first(_interpolators(rows), metric)[0] for rows in models.values()]
    order = _best_first(leaders, metric)
    return Leaderboard(studies, {row.label: models[row.label] for row in order}, baselines)


def _interpolators(rows: list[Row]) -> list[Row]:
    return [row for row in rows if row.method not in REFERENCES]


def _best_first(rows: list[Row], metric: str) -> list[Row]:
    sign = -1 if METRICS[metric].higher_is_better else 1
    return sorted(rows, key=lambda row: sign * float(np.mean(row.means(metric))))


def paired_tests(leaderboard: Leaderboard) -> dict[str, list[Comparison]]:
    """Each model's best row against the paper's model's best, and the strongest no-model row.

    The data picks those rows, so each interval is corrected for every pair that it might have been.
    """
    metric, models = leaderboard.studies[0].primary, leaderboard.models
    papers = _interpolators(
        [row for label in sorted(leaderboard.baselines) for row in models[label]]
    )
    contests = []
    for label, rows in models.items():
        no_model = [row for row in rows if row.method in BASELINES and row.competes]
        rivals = [no_model] if label in leaderboard.baselines else [papers, no_model]
        contests += [(label, _interpolators(rows), others) for others in rivals if others]
    tests: dict[str, list[Comparison]] = {label: [] for label in models}
    pairs = sum(len(own) * len(others) for _, own, others in contests)
    for label, own, others in contests:
        best, rival = (_best_first(rows, metric)[0] for rows in (own, others))
        whose = " (no model)" if rival.method in BASELINES else f" of {rival.label}"
        words = f"{best.method} over {rival.method}{whose}"
        if found := compare(words, [(1, best), (-1, rival)], metric, pairs):
            tests[label].append(found)
    return tests
