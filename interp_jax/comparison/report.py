"""Saving a comparison: its scores, tables, figures and report."""

from os import PathLike
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from interp_jax.comparison import text
from interp_jax.comparison.progress import output_folder
from interp_jax.comparison.results import Comparison, row_name
from interp_jax.data.description import describe
from interp_jax.evaluation.metrics import metric_in
from interp_jax.evaluation.rows import BASELINES, ROW_NOTES
from interp_jax.evaluation.table import Cell, Table, heading, latex_table, plus_minus, table_note
from interp_jax.report import charts
from interp_jax.report.files import write_folder
from interp_jax.report.html import render
from interp_jax.report.pictures import Grid


def save(comparison: Comparison, output: str | PathLike[str]) -> None:
    results, grids = comparison.to_dict(), _grids(comparison)
    data, tables, warnings = describe(results["data"]), results["tables"], text.warnings(results)
    figures = {key: _chart(table) for key, table in tables.items()}
    figures |= {f"path_{number}": grid.figure() for number, grid in enumerate(grids, 1)}
    marks = ["Stand-in data"] * results["data"]["stand_in"] + warnings[: len(results["warnings"])]
    files: dict[str, bytes] = {}
    for name, figure in figures.items():
        if marks:
            figure.suptitle(charts.plain("\n".join(marks)), fontsize=7, color="0.4", wrap=True)
        files |= charts.figure_files(name, figure)
    sections: list[dict[str, Any]] = [
        {
            "title": text.TITLES[key],
            "verdicts": text.verdicts(results, key),
            "chart": charts.data_uri(files[f"{key}.png"], "png"),
            "cells": text.cells(results, key),
            "note": table_note(table),
            "pairs": _pairs(table),
        }
        for key, table in tables.items()
    ]
    latex = (
        latex_table(own["cells"], " ".join([f"{own['title']}. {data}.", own["note"], *warnings]))
        for own in sections
    )
    page = render(
        "comparison.html",
        title="A comparison of interpolation",
        data_line=data,
        stand_in=results["data"]["stand_in"],
        warnings=warnings,
        sections=sections,
        grids=grids,
        descriptions={name: model["description"] for name, model in results["models"].items()},
        row_notes=ROW_NOTES,
    )
    arrays = {k: v for table in comparison.tables.values() for k, v in table.arrays().items()}
    with output_folder(output) as folder:
        assert folder
        write_folder(folder, results, arrays, _long_rows(comparison, results), latex, page, files)


def _grids(comparison: Comparison) -> list[Grid]:
    rows = comparison.no_model.pictures | {
        row_name(name, row): pictures
        for name, model in comparison.models.items()
        for row, pictures in model.pictures.items()
    }
    return [
        Grid(name, {row: pictures[number] for row, pictures in rows.items()}, columns)
        for number, (name, columns) in enumerate(comparison.examples if rows else ())
    ]


def _chart(table: dict[str, Any]) -> Figure:
    """Each model's best row and the no-model rows, with their intervals."""
    metric = table["protocol"]["primary_metric"]
    names = [*table["best_rows"].values(), *(row for row in table["methods"] if row in BASELINES)]
    width = charts.WIDTH + 0.06 * max(0, max(map(len, names)) - 20)
    figure = Figure((width, 0.9 + 0.26 * len(names)), layout="constrained")
    axes = figure.subplots()
    for place, name in enumerate(names):
        mean, _, high = table["methods"][name][metric].values()
        colour = "0.45" if name in BASELINES else "C0"
        axes.errorbar(mean, -place, xerr=high and high - mean, marker="o", color=colour)
    axes.set_yticks(-np.arange(len(names)), list(map(charts.plain, names)), fontsize=9)
    axes.set_xlabel(heading(metric_in(table, metric)))
    charts.tidy(axes)
    return figure


def _pairs(table: dict[str, Any]) -> Table:
    metric = metric_in(table, table["protocol"]["primary_metric"])
    rows = [
        (pair["ahead"], pair["behind"], plus_minus(pair, metric, "+") + " *" * pair["real"])
        for pair in table["between_models"]
    ]
    head = ("ahead", "behind", f"{metric.label}, behind - ahead")
    return [list(map(Cell, row)) for row in [head, *rows]] if rows else []


def _long_rows(comparison: Comparison, results: dict[str, Any]) -> list[list[Any]]:
    owners = {
        row_name(name, row): (name, row)
        for name, model in comparison.models.items()
        for row in model.scores
    }
    data, rows = describe(results["data"]), []
    for table in results["tables"].values():
        for row, scores in table["methods"].items():
            model, method = owners.get(row, ("", row))
            shared = [data, table["protocol"]["count"], model, method]
            warning = comparison.warnings.get(model, "")
            rows += [[*shared, metric, *own.values(), warning] for metric, own in scores.items()]
    return [["data", "cases", "model", "method", "metric", "mean", "low", "high", "warning"], *rows]
