"""Saving an evaluation: its scores, tables, figures and report."""

import json
from collections.abc import Sequence
from os import PathLike

from etils import epath

from interp_jax.data.description import describe
from interp_jax.errors import InputError, writing
from interp_jax.evaluation.results import RunResults
from interp_jax.evaluation.table import csv_text, latex_table, score_table, table_note
from interp_jax.files import locate, write_whole
from interp_jax.report.html import Chart, report
from interp_jax.report.pictures import Grid


def save_results(results: RunResults, folder: str | PathLike[str], title: str) -> None:
    path = locate(folder)
    if (path / "experiment.json").exists():
        raise InputError(f"{path} is a work directory, with results of its own; use another folder")
    write_results(results, path, title)


def write_results(
    results: RunResults,
    folder: epath.Path,
    title: str,
    grids: Sequence[Grid] = (),
    diagnostics: Sequence[Chart] = (),
) -> None:
    summary = results.to_dict()
    page, figures = report(summary, results.examples, title, grids, diagnostics)
    data, count = describe(summary["data"]), summary["protocol"]["count"]
    rows = [
        [data, count, method, metric, *estimate.values()]
        for method, scores in summary["methods"].items()
        for metric, estimate in scores.items()
    ]
    caption = f"{title}. {data}. {table_note(summary)}"
    files: dict[str, str | bytes] = {
        "scores.npz": results.to_npz(),
        "table.csv": csv_text(
            [["data", "cases", "method", "metric", "mean", "low", "high"], *rows]
        ),
        "table.tex": "% Needs \\usepackage{adjustbox,booktabs}.\n"
        + latex_table(score_table(summary), caption),
        **{f"figures/{name}": content for name, content in figures.items()},
        "report.html": page,
        # Last, since it is what marks a run as finished.
        "results.json": json.dumps(summary, indent=2, allow_nan=False),
    }
    with writing(folder):
        (folder / "figures").mkdir(parents=True, exist_ok=True)
    for name, content in files.items():
        write_whole(folder / name, content)
