"""Data and its values of t, in words."""

from typing import Any

import numpy as np

from interp_jax.items import KINDS, kind_in

SECONDS_IN = {"days": 86_400, "seconds": 1}
_HELD_OUT = {
    "view": "split by view",
    "gap": "stretches of t held out",
    "object": "whole objects held out",
}


def describe(summary: dict[str, Any]) -> str:
    """A `Sequences.summary` in one line, with all that was left out of the data."""
    period, held_out = summary["period"], _HELD_OUT[summary.get("split_by", "view")]
    t = "no t"
    if summary["t_range"]:
        t = "t from {} to {}, ".format(*t_labels(summary["t_range"], summary))
        t += f"circular with period {period:g}" if period else "not circular"
    else:
        held_out = held_out.replace("view", "item")
    parts = [
        f"{'STAND-IN DATA: ' if summary['stand_in'] else ''}{summary['source']}",
        f"{summary['items']:,} {KINDS[kind_in(summary)].describe(summary)}",
        t,
        f"train/validation/test {'/'.join(map(str, summary['splits'].values()))}, {held_out}",
        *summary.get("notes", ()),
        *("left out {count:,} {what} ({reason})".format(**a) for a in summary.get("left_out", ())),
    ]
    return "; ".join(parts)


def t_labels(t: Any, summary: dict[str, Any]) -> list[str]:
    """Values of t as text. Dates show the time of day only if it is needed to tell them apart."""
    if not summary.get("time_unit"):
        return [short(value % summary["period"] if summary["period"] else value) for value in t]
    moments, distinct = as_dates(t, summary), len(np.unique(t))
    for unit in ("D", "m", "s", "ms"):
        labels = np.datetime_as_string(moments, unit)  # type: ignore[call-overload]
        if len(set(labels)) == distinct:
            break
    return [label.replace("T", " ") for label in labels.tolist()]


def as_dates(t: Any, summary: dict[str, Any]) -> np.ndarray:
    seconds = np.add(t, summary["time_origin"]) * SECONDS_IN[summary["time_unit"]]
    return np.rint(1000 * seconds).astype("datetime64[ms]")


def short(t: float) -> str:
    """Four digits, without turning a year or a Unix time into an exponent."""
    return f"{t:.4g}" if abs(t) < 1000 else f"{t:.0f}"
