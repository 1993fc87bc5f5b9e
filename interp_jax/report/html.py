"""A run's report: one HTML page that needs no other file."""

from typing import Any

import jinja2
import numpy as np

from interp_jax.config import flatten
from interp_jax.data.sequences import Sequences, describe
from interp_jax.evaluation.codes import encode_items
from interp_jax.evaluation.images import ImageJudge, image_batch_size
from interp_jax.evaluation.results import Results
from interp_jax.report import charts, pictures
from interp_jax.report.table import ROW_NOTES, score_table, table_note
from interp_jax.report.verdict import verdict
from interp_jax.run import Run


def render(template: str, **values: Any) -> str:
    loader = jinja2.PackageLoader("interp_jax.report")
    environment = jinja2.Environment(loader=loader, autoescape=True, trim_blocks=True)
    return environment.get_template(template).render(**values).lstrip()


def run_report(run: Run, data: Sequences, results: Results) -> str:
    summary = results.to_dict()
    curves = (charts.loss_curves(run.history), "Each point is the mean since the one before.")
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
        figures={"Training": curves},
        settings=flatten(run.config),
        **_image_paths(run, data, results),
    )


def _image_paths(run: Run, data: Sequences, results: Results) -> dict[str, Any]:
    paths = pictures.example_paths(data, results.triplets)
    judge = ImageJudge(data.x, image_batch_size(data.x))
    ends = np.array([path.items[[0, -1]] for path in paths])
    codes = encode_items(run.encode, run.decode, judge.inputs, ends, judge.batch_size)
    strips, movies = [], []
    for path in paths:
        times = pictures.strip_times(path)
        triplets = path.triplets(np.r_[times, pictures.animation_times(path)])
        rows = pictures.frames(judge, codes, run.interpolators, triplets)
        strips.append(
            {
                "name": path.name,
                "t": [
                    f"{t:.4g}" if abs(t) < 1000 else f"{t:.12g}"
                    for t in data.t[triplets.items[: len(times), 1]]
                ],
                "rows": {name: pictures.strip(row[: len(times)]) for name, row in rows.items()},
            }
        )
        movies.append({name: row[len(times) :] for name, row in rows.items()})
    return {"strips": strips, "animation": pictures.animation(movies)}
