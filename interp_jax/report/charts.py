"""Line charts. They use no pyplot, so they need no display and leave a notebook's state alone."""

import base64
import io
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from interp_jax.data.sequences import Sequences
from interp_jax.evaluation.table import heading

NOT_METHODS: dict[str, dict[str, Any]] = {
    "nearest": {"color": "0.55", "linestyle": ":"},
    "crossfade": {"color": "0.2", "linestyle": "--"},
    "reconstruction": {"color": "0.55", "linestyle": "-."},
}


def figure_uri(figure: Figure) -> str:
    buffer = io.BytesIO()
    figure.savefig(buffer, format="png", dpi=110)
    return f"data:image/png;base64,{base64.b64encode(buffer.getvalue()).decode()}"


def plain(text: str) -> str:
    """Keeps matplotlib from reading a user's text as mathematics."""
    return text.replace("$", r"\$")


def tidy(axes: Axes) -> None:
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(alpha=0.25)


def by_span(results: dict[str, Any]) -> str:
    metric, bins = results["protocol"]["primary_metric"], results["by_span"]
    figure = Figure((8, 3.4), layout="constrained")
    axes = figure.subplots()
    centres = [(entry["from"] + entry["to"]) / 2 for entry in bins]
    for name in results["methods"]:
        means = [entry["methods"][name][metric]["mean"] for entry in bins]
        axes.plot(centres, means, marker=".", label=plain(name), **NOT_METHODS.get(name, {}))
    axes.set(xlabel="span t3 - t1", ylabel=heading(metric))
    tidy(axes)
    figure.legend(loc="outside right upper", frameon=False)
    return figure_uri(figure)


def edge_counts(data: Sequences, t: np.ndarray, predicted: dict[str, np.ndarray]) -> str:
    figure = Figure((8, 3.4), layout="constrained")
    axes = figure.subplots()
    order = np.argsort(data.t)
    axes.plot(data.t[order], data.x.scored.sum(1)[order], color="0.75", linewidth=4, label="truth")
    for name, counts in predicted.items():
        if name != "truth":
            axes.plot(t, counts, label=plain(name), **NOT_METHODS.get(name, {}))
    axes.set(xlabel="t", ylabel="edges")
    tidy(axes)
    figure.legend(loc="outside right upper", frameon=False)
    return figure_uri(figure)


def loss_curves(history: list[dict[str, float]]) -> str:
    names = [name for name in history[0] if name != "step"]
    figure = Figure((2.7 * len(names), 2.5), layout="constrained")
    steps = [row["step"] for row in history]
    for axes, name in zip(figure.subplots(1, len(names), squeeze=False)[0], names, strict=True):
        values = np.array([row[name] for row in history])
        axes.plot(steps, values, marker="." if len(steps) < 30 else "")
        wide = 0 < 10 * values.min() < values.max()
        axes.set(title=name.replace("_", " "), xlabel="step", yscale="log" if wide else "linear")
        tidy(axes)
    return figure_uri(figure)
