"""From the `data` part of a config to `Sequences`."""

import math
import re
from collections.abc import Callable, Collection
from functools import partial
from pathlib import Path

from ml_collections import ConfigDict

from interp_jax.data.readers.arrays import BUNDLED_CHAIRS
from interp_jax.data.readers.citation import download, read_citation
from interp_jax.data.readers.co3d import read_co3d
from interp_jax.data.readers.count_files import read_counts
from interp_jax.data.readers.edge_columns import GRAPHS
from interp_jax.data.readers.edge_list import read_edge_list
from interp_jax.data.readers.labelled import read_labelled
from interp_jax.data.readers.options import UNNAMED, Fields, ReadOptions
from interp_jax.data.readers.signals import read_signals
from interp_jax.data.readers.sources import read_source
from interp_jax.data.readers.times import FORMATS, seconds_in
from interp_jax.data.sequences import Sequences
from interp_jax.data.splits import SPLITTERS
from interp_jax.errors import InputError, check_values
from interp_jax.graphs import MAX_NODES


def existing(path: str) -> Path:
    if not path:
        raise InputError("this config needs data: add --config.data.path=PATH")
    found = Path(path).expanduser()
    if not found.exists():
        raise InputError(f"data.path does not exist: {path}")
    return found


def _with_options(read: Callable[[Path, ReadOptions], Fields], settings: ConfigDict) -> Fields:
    path = settings.path or (BUNDLED_CHAIRS if settings.kind == "chairs" else "")
    return read(existing(str(path)), ReadOptions(*(settings[name] for name in ReadOptions._fields)))


def _graph(settings: ConfigDict) -> Fields:
    is_file = Path(settings.path).expanduser().is_file()
    if settings.kind == "edges" or (settings.kind == "graph" and is_file):
        return read_edge_list(existing(settings.path), settings)
    return read_citation(existing(settings.path) if settings.path else download(), settings)


# `data.kind` -> a function from the settings to the arguments of `Sequences`.
READERS: dict[str, Callable[[ConfigDict], Fields]] = {
    "images": partial(_with_options, read_source),
    "chairs": partial(_with_options, read_source),
    "co3d": partial(_with_options, partial(read_source, reader=read_co3d)),
    "edges": _graph,
    "citation": _graph,
    "graph": _graph,
    "mnist": partial(_with_options, read_labelled),
    "counts": partial(_with_options, read_counts),
    "arrays": partial(_with_options, read_signals),
}
_CHOICES: dict[str, Collection[str]] = {
    "data.kind": READERS,
    "data.id_case": ("ask", "keep", "ignore"),
    "data.graph": GRAPHS,
    "data.time_format": FORMATS,
    "data.cut": ("active", "core"),
    "data.span": ("graph", "file"),
    "data.split_by": ("auto", "paper", *SPLITTERS),
    "data.crop": ("centre", "mask"),
}
_RANGES = {
    "data.image_size": (1, 1024),
    "data.fractions": (0.0, 1),
    "data.snapshots": (3, 10_000),
    "data.window": (0, math.inf),
    "data.max_nodes": (2, MAX_NODES),
    "data.max_objects": (0, 10**9),
    "data.max_views": (0, 10**9),
    "data.gap_items": (0, 10**9),
    "data.split_version": (1, 2),
}


def check_settings(settings: ConfigDict) -> None:
    values = {f"data.{key}": value for key, value in settings.items()}
    if isinstance(window := settings.window, str):
        # 3m could be minutes or months.
        if not seconds_in(window) or re.fullmatch(r"(?i)[\d. ]+m", window):
            raise InputError(
                f"data.window cannot be {window!r}; use a number, or one with a unit: ms, s, min, "
                "h, d, weeks, months or years"
            )
        del values["data.window"]
    ends = settings.pixel_range
    numbers = all(isinstance(end, int | float) and math.isfinite(end) for end in ends)
    if ends and not (len(ends) == 2 and numbers and ends[0] < ends[1]):
        raise InputError(f"data.pixel_range must be the values of black and white, not {ends}")
    check_values(values, _CHOICES, _RANGES)


def read_data(settings: ConfigDict, seed: int) -> Sequences:
    fields = READERS[settings.kind](settings)
    if "label" in fields:
        fields["labels"] = {"label": fields.pop("label")}
    if "group" in fields and UNNAMED in fields["group"]:
        # A split is drawn from each object's name, so it must not depend on the path. It did in
        # version 1.
        name = fields["source"] if settings.split_version == 1 else "all"
        fields["group"] = [name if group == UNNAMED else group for group in fields["group"]]
    if settings.period is not None:
        fields["period"] = settings.period or None
    split_by, videos = settings.split_by, fields.pop("videos", False)
    if split_by in SPLITTERS:
        fields["split"] = None
    elif split_by == "paper" or settings.split_version == 1:
        split_by = "view"
    elif videos and fields["split"] is None:  # however many there are, their frames are alike
        split_by = "gap"
    drawing = {name: settings[name] for name in ("fractions", "gap_items", "split_version")}
    return Sequences(**fields, **drawing, split_by=split_by, seed=seed)
