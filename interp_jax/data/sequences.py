"""`Sequences`: the one form that every reader returns and everything else takes."""

import dataclasses
import functools
import hashlib
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from jaxtyping import Float, Int, Shaped

from interp_jax.counts import Counts
from interp_jax.data.splits import SPLITS, draw_split, split_unit
from interp_jax.errors import InputError
from interp_jax.graphs import Snapshots
from interp_jax.pixels import checked_images


@dataclasses.dataclass(frozen=True, eq=False, repr=False, init=False)
class Sequences:
    """Items with a continuous attribute, grouped by the object that they show.

    Args:
        x: images, (items, height, width, channels) or (items, height, width), as uint8 or as floats
            in [0, 1]; or `graphs.Snapshots`; or `counts.Counts`.
        t: each item's attribute, such as an angle or a time. Without it there are no triplets.
        group: each item's object, as a name or a number. Without it there is one object.
        split: each item's split, "train", "validation" or "test". Without it, one is drawn at
            random, by `fractions` and `seed`.
        split_by: what is drawn: each object's views ("view", as in the paper), or whole objects
            ("object").
        labels: name -> a value for each item. Floats are continuous, and all else is discrete.
        period: if `t` is circular, the length of one turn.
        source: one line on where the data came from. Every output repeats it.
        stand_in: whether the data stands in for some other data. Every output says so.
        kind: "images", "graphs", "counts" or "arrays". Only "arrays" has to be named.
        time_unit: "days" or "seconds", if `t` counts those from 1970 and should print as dates.
        left_out: what the reader did not use, each as `{"what", "count", "reason"}`.
        notes: sentences on how the data was read, such as the scale of its pixels.
    """

    x: Any
    known_t: Float[np.ndarray, " items"] | None
    group: Shaped[np.ndarray, " items"]
    split: Shaped[np.ndarray, " items"]
    labels: dict[str, Shaped[np.ndarray, " items"]]
    period: float | None
    source: str
    stand_in: bool
    time_unit: str | None
    left_out: list[dict[str, Any]]
    notes: list[str]

    def __init__(
        self,
        x: Any,
        t: Any = None,
        group: Any = None,
        split: Any = None,
        *,
        labels: Mapping[str, Any] | None = None,
        period: float | None = None,
        source: str = "arrays",
        stand_in: bool = False,
        kind: str | None = None,
        time_unit: str | None = None,
        left_out: Iterable[Mapping[str, Any]] = (),
        notes: Iterable[str] = (),
        fractions: tuple[float, ...] = (0.5, 0.25, 0.25),
        split_by: str = "view",
        seed: int = 0,
    ) -> None:
        if t is not None and isinstance(x, Counts):
            raise InputError("counts take no t: there is no score for interpolating them")
        x = x if isinstance(x, Snapshots | Counts) else checked_images(x, "x")
        t = None if t is None else _checked_t(_column(t, "t", len(x)), period)
        labels = {
            name: _checked_label(_column(values, name, len(x)), name)
            for name, values in (labels or {}).items()
        }
        group = _column(["all"] * len(x) if group is None else group, "group", len(x)).astype(str)
        if split is None:
            split = draw_split(
                np.arange(len(x)) if t is None else t, group, fractions, seed, split_by
            )
        split = _column(split, "split", len(x)).astype(str)
        if unknown := sorted(set(split.tolist()) - set(SPLITS)):
            raise InputError(f"split holds {unknown[0]!r}; use {', '.join(SPLITS)}")
        vars(self).update(x=x, known_t=t, group=group, split=split, labels=labels)
        vars(self).update(period=period, source=source, stand_in=stand_in, time_unit=time_unit)
        vars(self).update(left_out=list(map(dict, left_out)), notes=list(notes))

    @property
    def t(self) -> Float[np.ndarray, " items"]:
        """For work that needs a t. `known_t` is None if there is none."""
        if self.known_t is None:
            raise InputError(f"this needs each item's t, and {self.source} has none")
        return self.known_t

    def __len__(self) -> int:
        return len(self.x)

    def __repr__(self) -> str:
        return f"Sequences({describe(self.summary())})"

    def indices(self, split: str) -> Int[np.ndarray, " chosen"]:
        """The items of one split, or of "all"."""
        if split not in (*SPLITS, "all"):
            raise InputError(f"unknown split {split!r}; use {', '.join(SPLITS)} or all")
        return np.flatnonzero((self.split == split) | (split == "all"))

    def summary(self) -> dict[str, Any]:
        """The `data` entry of results.json."""
        graph = isinstance(self.x, Snapshots)
        classes = {
            name: 0 if values.dtype.kind == "f" else len(np.unique(values))
            for name, values in self.labels.items()
        }
        return {
            "source": self.source,
            "stand_in": self.stand_in,
            "items": len(self),
            "groups": len(np.unique(self.group)),
            "shape": list(self.x.shape[1:]),
            **({"nodes": self.x.nodes, "edges": len(self.x.senders)} if graph else {}),
            **(
                {"tokens": int(self.x.values.sum(dtype=float))}
                if isinstance(self.x, Counts)
                else {}
            ),
            **({"labels": classes} if classes else {}),
            "t_range": None if self.known_t is None else [float(self.t.min()), float(self.t.max())],
            "period": self.period,
            "splits": {name: len(self.indices(name)) for name in SPLITS},
            "split_by": split_unit(self.group, self.split),
            "time_unit": self.time_unit,
            "left_out": self.left_out,
            "notes": self.notes,
        }

    @functools.cached_property
    def fingerprint(self) -> str:
        """Changes whenever anything that training or scoring sees does."""
        digest = hashlib.sha256(repr((self.x.shape, float(self.period or 0))).encode())
        x = self.x
        arrays = (x.senders, x.receivers, x.present) if isinstance(x, Snapshots) else (x,)
        arrays = (x.columns, x.values, x.owners) if isinstance(x, Counts) else arrays
        t = () if self.known_t is None else (self.t,)
        for array in (*arrays, *t, self.group, self.split, *self.labels.values()):
            digest.update(np.ascontiguousarray(array).data)
        return digest.hexdigest()


def describe(summary: dict[str, Any]) -> str:
    """A `Sequences.summary` in one line."""
    groups, period = summary["groups"], summary["period"]
    if "nodes" in summary:
        items = f"snapshots of {summary['nodes']:,} nodes and {summary['edges']:,} edges"
    elif "tokens" in summary:
        items = f"rows of {summary['shape'][0]:,} counts, which sum to {summary['tokens']:,}"
    else:
        shape = " x ".join(map(str, summary["shape"]))
        items = f"images of {shape}, {groups:,} object{'s' * (groups != 1)}"
    t, whole = "no t", "split by item"
    if summary["t_range"]:
        t, whole = "t from {} to {}, ".format(*map(short, summary["t_range"])), "split by view"
        t += f"circular with period {period:g}" if period else "not circular"
    return (
        f"{'STAND-IN DATA: ' if summary['stand_in'] else ''}{summary['source']}; "
        f"{summary['items']:,} {items}; {t}; "
        f"train/validation/test {'/'.join(map(str, summary['splits'].values()))}, "
        + ("whole objects held out" if summary.get("split_by") == "object" else whole)
        + "".join(f"; {note}" for note in summary.get("notes", ()))
        + "".join(
            "; left out {count:,} {what} ({reason})".format(**entry)
            for entry in summary.get("left_out", ())
        )
    )


def short(t: float) -> str:
    """Four digits, without turning a year or a Unix time into an exponent."""
    return f"{t:.4g}" if abs(t) < 1000 else f"{t:.0f}"


def _column(values: Any, name: str, items: int) -> np.ndarray:
    column = np.asarray(values)
    if column.shape != (items,):
        raise InputError(f"{name} has shape {column.shape}, but x holds {items} items")
    return column


def _checked_label(values: np.ndarray, name: str) -> np.ndarray:
    if values.dtype.kind == "f" and not np.isfinite(values).all():
        raise InputError(f"{name} is missing or infinite for item {np.argmin(np.isfinite(values))}")
    return values if values.dtype.kind in "biuf" else values.astype(str)


def _checked_t(t: np.ndarray, period: float | None) -> Float[np.ndarray, " items"]:
    if t.dtype.kind == "M":
        t = (t - np.datetime64("1970-01-01")) / np.timedelta64(1, "D")
    if t.dtype.kind not in "iuf":
        raise InputError(f"t must hold numbers or datetime64 dates, not {t.dtype}")
    if not np.isfinite(t).all():
        raise InputError(f"t is missing or infinite for item {np.argmin(np.isfinite(t))}")
    if period is None:
        return t.astype(np.float64)
    if not 0 < period < np.inf:
        raise InputError(f"the period must be positive, not {period}")
    return t.astype(np.float64) % period
