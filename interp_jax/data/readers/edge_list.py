"""A table with a row for each edge: source, target and time."""

from pathlib import Path
from typing import Any

import pandas as pd
from ml_collections import ConfigDict

from interp_jax.data import cache
from interp_jax.data.readers.ids import one_spelling
from interp_jax.data.readers.tables import bad_cell, chosen_columns, find_column, read_table
from interp_jax.data.readers.temporal_edges import Events, cut, sliced, with_snapshots
from interp_jax.data.readers.times import parse_times
from interp_jax.errors import InputError

_USUAL_NAMES = (
    ("source", "src", "from", "sender", "u", "from_node_id", "source_id", "citing"),
    ("target", "dst", "to", "receiver", "v", "to_node_id", "target_id", "cited", "destination"),
    ("time", "timestamp", "date", "datetime", "t", "ts", "unix_time", "unixts", "year", "day"),
)
_CACHED_BYTES = 2**20  # even gzipped, a smaller file is read in a moment
_SETTINGS = ("columns", "id_case", "max_nodes", "cut", "snapshots", "window")
_ADVICE = "set data.columns to the names or numbers (from 1) of the source, target and time"


def read_edge_list(path: Path, settings: ConfigDict) -> dict[str, Any]:
    """The arguments of `Sequences`."""
    if path.stat().st_size < _CACHED_BYTES:
        return with_snapshots(_read(path, settings))
    key = ("edges", [settings[name] for name in _SETTINGS])
    return with_snapshots(cache.cached(path, key, lambda: _read(path, settings)))


def _read(path: Path, settings: ConfigDict) -> dict[str, Any]:
    if len(settings.columns) not in (0, 3):
        raise InputError(f"{_ADVICE}, not {settings.columns}")
    names = [name for group in (*_USUAL_NAMES, settings.columns) for name in group]
    table = read_table(path, list(map(str, names)), min_columns=3)
    senders, receivers, stamps = _columns(table, settings.columns)
    for ends in (senders, receivers):
        if (empty := ends.eq("")).any():
            raise bad_cell(ends, empty, "is an edge with a missing end")
    times, dates = parse_times(stamps)
    events = Events.of(senders, receivers, times)
    number, merged = one_spelling(events.names, settings.id_case, path)
    if merged is not events.names:
        events = Events(number[events.senders], number[events.receivers], times, merged)
    events, note = cut(events, settings.max_nodes, settings.cut)
    return sliced(events, settings.snapshots, settings.window, dates, path.name + note)


def _columns(table: pd.DataFrame, chosen: tuple[str | int, ...]) -> list[pd.Series]:
    if chosen:
        return chosen_columns(table, chosen)
    path = table.attrs["path"]
    source, target, time = (find_column(table, names) for names in _USUAL_NAMES)
    if source is not None and target is not None and time is not None:
        return [source, target, time]
    # Columns that are empty all the way down come from trailing separators.
    columns = [cells for _, cells in table.items() if cells.ne("").any()]
    if len(columns) == 3 and all(isinstance(cells.name, int) for cells in columns):
        return columns
    if len(columns) == 3 and time is not None and source is None and target is None:
        return [*(cells for cells in columns if cells.name != time.name), time]
    first_row = ", ".join(map(str, table.iloc[0] if table.columns[0] == 0 else table.columns))
    raise InputError(f"cannot tell which columns of {path} to use ({first_row}); {_ADVICE}")
