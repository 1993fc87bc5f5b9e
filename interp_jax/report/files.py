"""Saving an evaluation: its scores, tables, figures and report."""

import io
import json
from collections.abc import Iterable, Sequence
from os import PathLike
from typing import Any

import numpy as np
from etils import epath

from interp_jax.data.description import describe
from interp_jax.errors import InputError, writing
from interp_jax.evaluation.results import RunResults
from interp_jax.evaluation.table import csv_text, latex_file, latex_table, score_table, table_note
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
    table = [["data", "cases", "method", "metric", "mean", "low", "high"], *rows]
    latex = latex_table(score_table(summary), f"{title}. {data}. {table_note(summary)}")
    write_folder(folder, summary, results.arrays(), table, [latex], page, figures)


def write_folder(
    folder: epath.Path,
    summary: dict[str, Any],
    arrays: dict[str, Any],
    table: list[list[Any]],
    latex: Iterable[str],
    page: str,
    figures: dict[str, bytes],
) -> None:
    """The files of an evaluation or of a comparison."""
    scores = io.BytesIO()
    np.savez_compressed(scores, **arrays)
    files: dict[str, str | bytes] = {
        "scores.npz": scores.getvalue(),
        "table.csv": csv_text(table),
        "table.tex": latex_file(latex),
        **{f"figures/{name}": content for name, content in figures.items()},
        "report.html": page,
        # Last, since it is what marks a run as finished.
        "results.json": json.dumps(summary, indent=2, allow_nan=False),
    }
    with writing(folder):
        (folder / "figures").mkdir(parents=True, exist_ok=True)
    for name, content in files.items():
        write_whole(folder / name, content)
