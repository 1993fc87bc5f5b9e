"""A table with a row for each edge: source, target and time."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from ml_collections import ConfigDict

from interp_jax.data import cache
from interp_jax.data.readers import edge_columns
from interp_jax.data.readers.cells import refuse_cells
from interp_jax.data.readers.ids import numbered, one_spelling
from interp_jax.data.readers.temporal_edges import (
    Events,
    cut,
    lost,
    refuse_unchanging,
    sliced,
    window_length,
    with_snapshots,
)

_CACHED_BYTES = 2**20  # even gzipped, a smaller file is read in a moment
_SETTINGS = (
    "columns",
    "time_format",
    "graph",
    "id_case",
    "max_nodes",
    "cut",
    "snapshots",
    "window",
)


def read_edge_list(path: Path, settings: ConfigDict) -> dict[str, Any]:
    """The arguments of `Sequences`."""
    if path.stat().st_size < _CACHED_BYTES:
        return with_snapshots(_read(path, settings))
    key = ("edges", [settings[name] for name in _SETTINGS])
    return with_snapshots(cache.cached(path, key, lambda: _read(path, settings)))


def _read(path: Path, settings: ConfigDict) -> dict[str, Any]:
    table = edge_columns.read_edge_table(path, settings)
    times = table.times
    window = window_length(settings.window, times.unit)
    whole = _events(table, settings.id_case, path)
    events, rule = cut(whole, settings.max_nodes, settings.cut)
    in_days, directed = times.time_unit == "days", table.graph != "undirected"
    fields = sliced(events, settings.snapshots, window, in_days, path.name + rule, None, directed)
    _refuse_stray_time(table.stamps, times.values, events.times)
    refuse_unchanging(fields["x"], events, settings.window, times.unit)
    return fields | {
        "time_unit": times.time_unit,
        "notes": [*table.notes, *times.notes],
        "left_out": table.left_out + lost(whole, events),
    }


def _events(table: edge_columns.EdgeTable, id_case: str, path: Path) -> Events:
    for ends in (table.senders, table.receivers):
        if ends.dtype.kind != "i":
            refuse_cells(ends, ends.eq(""), "is an edge with a missing end")
    times = table.times.values
    if table.graph == "bipartite":  # user 1 is not item 1
        senders, first = numbered(table.senders, id_case, path)
        receivers, second = numbered(table.receivers, id_case, path)
        names = np.array([*first, *second], object)
        return Events(senders, receivers + len(first), times, names, first_side=len(first))
    events = Events.of(table.senders, table.receivers, times)
    if events.names.dtype.kind == "i":
        return events
    number, merged = one_spelling(events.names, id_case, path)
    return Events(number[events.senders], number[events.receivers], times, merged)


def _refuse_stray_time(stamps: pd.Series, all_times: np.ndarray, times: np.ndarray) -> None:
    """A 0 that stands for "unknown" among Unix times would crowd all change into one snapshot."""
    counts, edges = np.histogram(times, 100)
    filled = np.flatnonzero(counts)
    gap = np.diff(filled).argmax()
    width, before = filled[gap + 1] - filled[gap], counts[: filled[gap] + 1].sum()
    stray = edges[0] if before <= len(times) / 2 else edges[-1]
    few = min(before, len(times) - before) <= max(1, len(times) / 10)
    if few and width > (50 if stray in (0, -1) else 90) and len(np.unique(times)) > 5:
        problem = "lies far from all the other times, which would leave most snapshots alike"
        refuse_cells(stamps, all_times == stray, f"{problem}; correct or remove that row")
