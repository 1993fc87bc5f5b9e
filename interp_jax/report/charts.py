"""Line charts. They use no pyplot, so they need no display and leave a notebook's state alone."""

import base64
import io
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from interp_jax.data.description import as_dates, t_labels
from interp_jax.evaluation.examples import TRUTH, Example
from interp_jax.evaluation.metrics import metric_in
from interp_jax.evaluation.table import heading

# Narrow enough for a phone's screen and for a column of a paper.
WIDTH = 4.8
_DPI = 180
# None of the fonts that journals ban, and no layout engine from the user's own settings.
_SAVING: Any = {
    "pdf.fonttype": 42,
    "figure.autolayout": False,
    "figure.constrained_layout.use": False,
}
NOT_METHODS: dict[str, dict[str, Any]] = {
    "nearest": {"color": "0.6", "linestyle": ":"},
    "crossfade": {"color": "0.35", "linestyle": "--"},
    "flow": {"color": "0.1", "linestyle": (0, (4, 1, 1, 1, 1, 1))},
    "lookup": {"color": "0.1", "linestyle": ":"},
    "pixels": {"color": "0.35", "linestyle": "--"},
    "reconstruction": {"color": "0.6", "linestyle": "-."},
    TRUTH: {"color": "0.82", "linewidth": 5, "zorder": 1},
}


def figure_files(name: str, figure: Figure) -> dict[str, bytes]:
    """Its PNG and PDF, by file name."""
    png, pdf = io.BytesIO(), io.BytesIO()
    with matplotlib.rc_context(_SAVING):
        # Laid out once. While a figure has an engine, each save draws it twice.
        figure.set_dpi(_DPI)
        if engine := figure.get_layout_engine():
            engine.execute(figure)
            figure.set_layout_engine(None)
        figure.savefig(png, format="png", dpi=_DPI)
        figure.savefig(pdf, format="pdf", dpi=_DPI, metadata={"CreationDate": None})  # reproducible
    return {f"{name}.png": png.getvalue(), f"{name}.pdf": pdf.getvalue()}


def data_uri(content: bytes, kind: str) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(content).decode()}"


def plain(text: str) -> str:
    """Keeps matplotlib from reading a user's text as mathematics."""
    return text.replace("$", r"\$")


def tidy(axes: Axes) -> None:
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(alpha=0.25)


def with_legend(figure: Figure, axes: Axes) -> Figure:
    """Adds the legend of `axes` under the figure, which grows to hold it."""
    handles, labels = axes.get_legend_handles_labels()
    columns = 2 if max(map(len, labels)) > 14 else 3
    figure.set_figheight(figure.get_figheight() + 0.21 * -(-len(labels) // columns))
    figure.legend(
        handles, labels, loc="outside lower center", ncols=columns, frameon=False, fontsize=9
    )
    return figure


def _panels(count: int, columns: int, height: float, **options: Any) -> tuple[Figure, list[Axes]]:
    columns = min(columns, count)
    rows = -(-count // columns)
    figure = Figure((WIDTH, 0.4 + height * rows), layout="constrained")
    panels = list(figure.subplots(rows, columns, squeeze=False, **options).ravel())
    for axes in panels[count:]:
        axes.remove()
    for axes in panels[:count]:
        tidy(axes)
    return figure, panels[:count]


def by_span(results: dict[str, Any]) -> Figure:
    metric, bins = results["protocol"]["primary_metric"], results["by_span"]
    figure, (axes,) = _panels(1, 1, 2.7)
    centres = np.array([(entry["from"] + entry["to"]) / 2 for entry in bins])
    names = list(bins[0]["methods"])
    curves = {
        name: np.array([[*entry["methods"][name][metric].values()] for entry in bins], float).T
        for name in names
    }
    contest = results["verdict"] or {}
    for name, (mean, low, high) in curves.items():
        (line,) = axes.plot(
            centres, mean, marker=".", label=plain(name), **NOT_METHODS.get(name, {})
        )
        if name in (contest.get("method"), contest.get("baseline")):
            axes.fill_between(centres, low, high, color=line.get_color(), alpha=0.13, linewidth=0)
    # Intervals from a few stretches can be so wide that the curves would vanish between their ends.
    means = np.concatenate([mean for mean, _, _ in curves.values()])
    (bottom, top), margin = axes.get_ylim(), 0.5 * np.ptp(means) or np.inf
    axes.set_ylim(
        max(bottom, means.min() - margin, -0.02 * abs(means.max())), min(top, means.max() + margin)
    )
    unit = results["data"].get("time_unit")
    axes.set_xlabel("span from t1 to t3" + f", in {unit}" * bool(unit))
    axes.set_ylabel(plain(heading(metric_in(results, metric))))
    return with_legend(figure, axes)


def traces(example: Example, data: dict[str, Any]) -> Figure:
    """Some numbers of each frame against t."""
    titles = list(example.rows[TRUTH]["traces"])
    figure, panels = _panels(len(titles), 2, 2.6 if len(titles) == 1 else 1.6, sharex=True)
    t = as_dates(example.t, data) if data.get("time_unit") else example.t
    for axes, title in zip(panels, titles, strict=True):
        for name, drawn in example.rows.items():
            axes.plot(t, drawn["traces"][title], label=plain(name), **NOT_METHODS.get(name, {}))
        axes.set_title(plain(title), fontsize=10)
        axes.tick_params("x", labelrotation=45 if data.get("time_unit") else 0, labelsize=8)
    panels[-1].set_xlabel("t")
    return with_legend(figure, panels[0])


def profiles(example: Example, data: dict[str, Any]) -> Figure:
    """Whole items as curves, a quarter, half and three quarters of the way along."""
    frames = np.unique(np.linspace(0, len(example.t) - 1, 5)[1:-1].round().astype(int))
    figure, panels = _panels(len(frames), 1, 1.3, sharex=True)
    for axes, frame, t in zip(panels, frames, t_labels(example.t[frames], data), strict=True):
        for name, drawn in example.rows.items():
            axes.plot(drawn["profiles"][frame], label=plain(name), **NOT_METHODS.get(name, {}))
        axes.set_title(f"t = {t}", fontsize=10)
    panels[-1].set_xlabel("position in the item")
    return with_legend(figure, panels[0])


def loss_curves(history: list[dict[str, float]]) -> Figure:
    names = list(dict.fromkeys(name for row in history for name in row if name != "step"))
    figure, panels = _panels(len(names), 2, 1.7)
    for axes, name in zip(panels, names, strict=True):
        steps, values = np.array([(row["step"], row[name]) for row in history if name in row]).T
        axes.plot(steps, values, marker="." if len(steps) < 30 else "")
        wide = 0 < 10 * values.min() < values.max()
        axes.set(xlabel="step", yscale="log" if wide else "linear")
        axes.set_title(plain(name.replace("_", " ")), fontsize=10)
    return figure
