"""`Sequences`: the one form that every reader returns and everything else takes."""

import dataclasses
import functools
import hashlib
import numbers
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from jaxtyping import Float, Int, Shaped

from interp_jax.data import splits
from interp_jax.data.description import SECONDS_IN, describe
from interp_jax.data.splits import SPLITS
from interp_jax.errors import InputError
from interp_jax.items import KINDS, ItemKind, kind_name


@dataclasses.dataclass(frozen=True, eq=False, repr=False, init=False)
class Sequences:
    """Items with a continuous attribute t, grouped by the object that they show.

    Args:
        x: images, (items, height, width, channels) or (items, height, width), as uint8 or as floats
            in [0, 1]; or `graphs.Snapshots`; or `counts.Counts`; or, with `kind="arrays"`, numbers
            of any shape and range.
        t: each item's attribute, such as an angle or a time. Without it there are no triplets.
        group: each item's object, as a name or a number. Without it there is one object.
        split: each item's split, "train", "validation" or "test". Without it, one is drawn at
            random, by `split_by`, `fractions` and `seed`.
        labels: name -> a value for each item. Floats are continuous, and all else is discrete.
        period: if `t` is circular, the length of one turn.
        source: one line on where the data came from. Every output repeats it.
        stand_in: whether the data stands in for some other data. Every output says so.
        kind: "images", "graphs", "counts" or "arrays". Only "arrays" has to be named.
        time_unit: "days" or "seconds", if `t` counts those from 1970 and should print as dates.
        time_origin: what must be added to `t` to make it count from 1970.
        left_out: what the reader did not use, each as `{"what", "count", "reason"}`.
        notes: sentences on how the data was read, such as the scale of its pixels.
        fractions: the shares of the train, validation and test splits.
        split_by: what is held out: single views of each object ("view", as in the paper), whole
            stretches of t ("gap"), or whole objects ("object"). "auto" is "gap" for fewer than four
            objects, and else "view". With a `split` of your own, "gap" keeps each triplet within
            one stretch, and "auto" does so if every held-out run has three items or more.
        gap_items: the length of a stretch. By default it is an eighth of the object's items.
        split_version: 1 draws splits as the releases before 0.4 did.
        seed: picks the split.

    >>> signals = np.sin(np.linspace(0, 6, 80)[:, None] + np.arange(5)[None])
    >>> data = Sequences(signals, t=np.arange(80), kind="arrays", split_by="gap")
    >>> len(data.indices("test"))
    20
    """

    x: Any
    kind: str
    known_t: Float[np.ndarray, " items"] | None
    group: Shaped[np.ndarray, " items"]
    split: Shaped[np.ndarray, " items"]
    split_by: str  # "view", "gap" or "object": what the split turned out to hold out
    labels: dict[str, Shaped[np.ndarray, " items"]]
    period: float | None
    source: str
    stand_in: bool
    time_unit: str | None
    time_origin: float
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
        time_origin: float = 0.0,
        left_out: Iterable[Mapping[str, Any]] = (),
        notes: Iterable[str] = (),
        fractions: tuple[float, ...] = (0.5, 0.25, 0.25),
        split_by: str = "view",
        gap_items: int = 0,
        split_version: int = 2,
        seed: int = 0,
    ) -> None:
        kind = kind_name(x, kind)
        if t is not None and not KINDS[kind].interpolable:
            raise InputError(f"{kind} take no t: there is no score for interpolating them")
        if split_by not in ("auto", *splits.SPLITTERS):
            raise InputError(f"split_by cannot be {split_by!r}; use auto, view, gap or object")
        if t is None and split_by == "gap":
            raise InputError("a split by gap holds out stretches of t, and the data has no t")
        if time_unit not in (None, *SECONDS_IN):
            raise InputError(f"time_unit cannot be {time_unit!r}; use {' or '.join(SECONDS_IN)}")
        check_whole_numbers(0, seed=seed, gap_items=gap_items)
        x = KINDS[kind].checked(x)
        if t is not None:
            t = _column(t, "t", len(x))
            t, time_unit = _checked_t(t, period), "days" if t.dtype.kind == "M" else time_unit
        labels = {
            name: _checked_label(_column(values, name, len(x)), name)
            for name, values in (labels or {}).items()
        }
        group = _column(["all"] * len(x) if group is None else group, "group", len(x)).astype(str)
        if split is not None:
            split = _column(split, "split", len(x)).astype(str)
            if unknown := sorted(set(split.tolist()) - set(SPLITS)):
                raise InputError(f"split holds {unknown[0]!r}; use {', '.join(SPLITS)}")
        rule = splits.SplitRule(split_by, fractions, seed, gap_items, split_version, period)
        split, split_by = splits.settled(t, group, split, rule)
        vars(self).update(x=x, kind=kind, known_t=t, group=group, split=split, split_by=split_by)
        vars(self).update(labels=labels, period=period, source=source, stand_in=stand_in)
        vars(self).update(time_unit=None if period else time_unit, time_origin=float(time_origin))
        vars(self).update(left_out=list(map(dict, left_out)), notes=list(notes))

    @property
    def item_kind(self) -> ItemKind:
        return KINDS[self.kind]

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

    @functools.cached_property
    def stretch(self) -> Int[np.ndarray, " items"]:
        """A number for each run of an object's consecutive items that are in one split."""
        return splits.stretches(self.t, self.group, self.split)

    def in_stretches(self, split: str) -> bool:
        """Whether each triplet of that split lies within one `stretch`."""
        return self.split_by == "gap" and split != "all"

    def summary(self) -> dict[str, Any]:
        """The `data` entry of results.json."""
        classes = {
            name: 0 if values.dtype.kind == "f" else len(np.unique(values))
            for name, values in self.labels.items()
        }
        return {
            "kind": self.kind,
            "source": self.source,
            "stand_in": self.stand_in,
            "items": len(self),
            "groups": len(np.unique(self.group)),
            "shape": list(self.x.shape[1:]),
            **self.item_kind.summary(self.x),
            **({"labels": classes} if classes else {}),
            "t_range": None if self.known_t is None else [float(self.t.min()), float(self.t.max())],
            "time_unit": self.time_unit,
            "time_origin": self.time_origin,
            "period": self.period,
            "splits": {name: len(self.indices(name)) for name in SPLITS},
            "split_by": self.split_by,
            "left_out": self.left_out,
            "notes": self.notes,
            "content": self._hash(self.group),
        }

    @property
    def fingerprint(self) -> str:
        """Changes whenever anything that training or scoring sees does."""
        return self._hash(self.group, self.split)

    def has_fingerprint(self, fingerprint: str) -> bool:
        """Whether this data had it, however NumPy padded the objects' names at the time.

        Names that are read as text are as wide as the longest, and integers are 21 wide.
        """
        as_text = np.array(self.group.tolist())
        as_integers = as_text.astype(np.result_type(as_text, "U21"))
        groups = (self.group, as_text, as_integers)
        return any(self._hash(group, self.split) == fingerprint for group in groups)

    def _hash(self, *columns: np.ndarray) -> str:
        digest = self._items_hash.copy()
        for array in (*columns, *self.labels.values()):
            digest.update(np.ascontiguousarray(array).data)
        return digest.hexdigest()

    @functools.cached_property
    def _items_hash(self) -> Any:
        digest = hashlib.sha256(repr((self.x.shape, float(self.period or 0))).encode())
        t = () if self.known_t is None else (self.t,)
        for array in (*self.item_kind.content(self.x), *t):
            digest.update(np.ascontiguousarray(array).data)
        return digest

    def __getstate__(self) -> dict[str, Any]:
        """A hash in progress cannot be sent to another process."""
        return {name: value for name, value in vars(self).items() if name != "_items_hash"}


def check_whole_numbers(least: int, **arguments: Any) -> None:
    for name, value in arguments.items():
        if not isinstance(value, numbers.Integral) or isinstance(value, bool) or int(value) < least:
            raise InputError(f"{name} must be a whole number of at least {least}, not {value!r}")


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
    if not isinstance(period, numbers.Real) or not 0 < float(period) < np.inf:
        raise InputError(f"the period must be a positive number, not {period!r}")
    return t.astype(np.float64) % period
