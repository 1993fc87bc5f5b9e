"""A run's report: one HTML page that needs no other file."""

from typing import Any

import jinja2
import numpy as np

from interp_jax.config import flatten
from interp_jax.data.sequences import Sequences, describe, short
from interp_jax.evaluation.codes import encode_items
from interp_jax.evaluation.judges import judge_for
from interp_jax.evaluation.results import Results
from interp_jax.graphs import Snapshots
from interp_jax.pixels import to_bytes
from interp_jax.report import charts, pictures
from interp_jax.report.table import ROW_NOTES, score_table, table_note
from interp_jax.report.verdict import verdict
from interp_jax.run import Run

_MATRIX_NOTE = "Adjacency: sources down, targets across, in order of first appearance"
_COUNTS_NOTE = "Predicted between the two ends shown above, each row at its own threshold."
_CURVES_NOTE = "Each point is the mean since the one before."


def render(template: str, **values: Any) -> str:
    loader = jinja2.PackageLoader("interp_jax.report")
    environment = jinja2.Environment(loader=loader, autoescape=True, trim_blocks=True)
    return environment.get_template(template).render(**values).lstrip()


def run_report(run: Run, data: Sequences, results: Results) -> str:
    summary = results.to_dict()
    strips, movies, figures = [], [], {}
    judge = judge_for(data, 1, run.config.seed)
    paths = pictures.example_paths(data, results.triplets)
    ends = np.array([path.items[[0, -1]] for path in paths])
    codes = encode_items(run.encode, run.decode, judge.inputs, ends, judge.batches.size)
    for path in paths:
        times, moments = pictures.strip_times(path), pictures.animation_times(path)
        triplets = path.triplets(np.r_[times, moments])
        rows = pictures.frames(judge, codes, run.interpolators, triplets, results.scores)
        if isinstance(data.x, Snapshots):
            counts = {name: row[len(times) :].sum((1, 2)) for name, row in rows.items()}
            figures["Edges over time"] = (charts.edge_counts(data, moments, counts), _COUNTS_NOTE)
            rows = {name: pictures.shaded(row, data.x.nodes) for name, row in rows.items()}
        rows = {name: to_bytes(row) for name, row in rows.items()}
        strips.append(
            {
                "name": _MATRIX_NOTE if isinstance(data.x, Snapshots) else path.name,
                "t": [short(t) for t in data.t[triplets.items[: len(times), 1]]],
                "rows": {name: pictures.strip(row[: len(times)]) for name, row in rows.items()},
            }
        )
        movies.append({name: row[len(times) :] for name, row in rows.items()})
    figures["Training"] = (charts.loss_curves(run.history), _CURVES_NOTE)
    return render(
        "run.html",
        title=f"{run.config.name}: interpolation after {run.step:,} steps",
        data_lines=[describe(summary["data"])],
        stand_in=data.stand_in,
        verdict=verdict(summary),
        scores=score_table(summary),
        row_notes=ROW_NOTES,
        scores_note=table_note(summary),
        by_span=charts.by_span(summary),
        strips=strips,
        animation=pictures.animation(movies),
        figures=figures,
        settings=flatten(run.config),
    )
