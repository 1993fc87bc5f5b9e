"""The paper's Figures 2 and 3. Bars are standard deviations over seeds."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from interp_jax.evaluation.rows import BASELINES, ROW_NOTES
from interp_jax.evaluation.table import heading
from interp_jax.report.charts import NOT_METHODS, WIDTH, tidy, with_legend
from interp_jax.studies.collect import Row, Study, on_common_seeds
from interp_jax.studies.tables import LABELS_TITLE, RESTRICTION_TITLE, restricted


def _curve(axes: Axes, x: list[int], rows: list[Row], metric: str, **style: Any) -> None:
    means = [np.mean(row.means(metric)) for row in rows]
    spreads = [row.spread(metric) or 0 for row in rows]
    axes.errorbar(x, means, spreads, marker="o", capsize=3, **style)


def _finish(figure: Figure, rows: list[Row], metric: str, label: str, ticks: set[int]) -> Figure:
    (axes,) = figure.axes
    for row in rows:
        if row.method in BASELINES:
            axes.axhline(
                float(np.mean(row.means(metric))), label=row.method, **NOT_METHODS[row.method]
            )
    axes.set_xticks(sorted(ticks), map(str, sorted(ticks)))
    axes.set(xlabel=label, ylabel=heading(metric))
    tidy(axes)
    return with_legend(figure, axes)


def _figure_2(study: Study, table: list[Row]) -> Figure:
    figure, ticks = Figure((WIDTH, 3.4), layout="constrained"), set()
    axes = figure.subplots()
    axes.set_xscale("log", base=2)
    for index, method in enumerate(("linear", "slerp", "normalised")):
        sizes, ranks = restricted(study, method)
        rows = on_common_seeds(sizes + ranks)
        full = [row for row in rows[:1] if row.variant.latent_dim == study.full_dim]
        for name, own, line in (
            ("D", rows[: len(sizes)], "--"),
            ("R", full + rows[len(sizes) :], "-"),
        ):
            if x := [row.variant.rank or row.variant.latent_dim for row in own]:
                style = {"label": f"{method}, {name}", "color": f"C{index}", "linestyle": line}
                _curve(axes, x, own, study.primary, **style)
                ticks |= set(x)
    return _finish(figure, table, study.primary, "latent size D, or encoder rank R", ticks)


def _figure_3(study: Study, table: list[Row]) -> Figure:
    figure = Figure((WIDTH, 3.2), layout="constrained")
    rows = [row for row in table if row.method not in ROW_NOTES]
    everything = study.example.results["data"]["splits"]["train"]
    x = [0 if row.variant.loss == "none" else row.variant.labels or everything for row in rows]
    _curve(figure.subplots(), x, rows, study.primary, label="mlp_decode (0: unsupervised)")
    return _finish(figure, table, study.primary, "labelled training items", set(x))


# A table's title -> the name of its figure's file, and the function that draws it.
FIGURES = {RESTRICTION_TITLE: ("restriction", _figure_2), LABELS_TITLE: ("labels", _figure_3)}
