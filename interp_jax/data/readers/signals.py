"""Items that are arrays of any shape and range: from NumPy's files, a TIFF stack or a table."""

import re
from pathlib import Path

import numpy as np
import pandas as pd

from interp_jax.data.readers import arrays, limits, tiff
from interp_jax.data.readers.account import listed
from interp_jax.data.readers.axes import arranged, signal_axes
from interp_jax.data.readers.columns import (
    GROUP_NAMES,
    Columns,
    is_group_name,
    is_time,
    known_names,
)
from interp_jax.data.readers.options import Fields, ReadOptions
from interp_jax.data.readers.table_layout import plain
from interp_jax.data.readers.tables import read_table
from interp_jax.data.readers.times import parse_numbers, parse_times
from interp_jax.errors import InputError

_T = ("t", "datetime", "timestamp", "date", "time", "frame", "step", "day", "year")
_ROW_NUMBERS = ("", "unnamed:0", "index", "row")
_ADVICE = (
    "set data.columns to the names or numbers (from 1) of t, the group (0 for none) and any "
    "choice of values"
)


def read_signals(path: Path, options: ReadOptions) -> Fields:
    """The arguments of `Sequences`, with the values in the data's own units."""
    if path.is_dir():
        raise InputError("for arrays, data.path must be an .npz, .npy or TIFF file, or a table")
    reader = {".npz": arrays.npz_fields, ".npy": _npy}.get(path.suffix.lower(), _table)
    fields = (_tiff if tiff.is_tiff(path) else reader)(path, options)
    x = fields["x"]
    if x.dtype.kind not in "biuf" or not x.ndim or not x.size:
        raise InputError(f"{path} must hold real numbers, not {x.dtype} of shape {x.shape}")
    fields, kept = arrays.thinned(fields, path, options)
    limits.check_bytes(4 * len(kept) * x[0].size, path, "set data.max_views or data.max_objects")
    x = np.asarray(x if len(kept) == len(x) else x[kept], np.float32)
    return {"source": path.name, **fields, "x": x[:, None] if x.ndim == 1 else x, "kind": "arrays"}


def _npy(path: Path, options: ReadOptions) -> Fields:
    array = arrays.npy_array(path)
    axes = options.axes or signal_axes(array, path)
    return arrays.numbered(arranged(array, axes, path, pictures=False), axes, path)


def _tiff(path: Path, options: ReadOptions) -> Fields:
    stacks = tiff.read_stacks(path, options.axes, pictures=False)
    lengths = list(map(len, stacks.sequences))
    return {
        "x": np.concatenate(stacks.sequences) if lengths[1:] else np.asarray(stacks.sequences[0]),
        "t": np.concatenate([np.arange(length) for length in lengths]),
        "group": np.repeat(np.arange(len(lengths)), lengths),
        "notes": stacks.notes,
        "left_out": stacks.left_out,
    }


def _table(path: Path, options: ReadOptions) -> Fields:
    """A row for each item. Every column of numbers but t and the group is one of its values."""
    columns = Columns(read_table(path, known_names(_T, GROUP_NAMES, options.columns)), _ADVICE)
    chosen = options.columns
    if chosen:
        times = parse_times(columns.chosen(chosen[0]), options.time_format)
        groups = columns.chosen(chosen[1]) if chosen[1:] and chosen[1] != 0 else None
    elif columns.has_header:
        groups = columns.group()
        _, times = columns.time(_T, options.time_format, groups)
    else:
        raise InputError(f"{path} has no header to say which column is t; {_ADVICE}")
    splits = columns.split()
    values = list(map(columns.chosen, chosen[2:])) or list(filter(_holds_values, columns.unused()))
    if not values:
        raise InputError(f"{path} has no column of values beside t; {_ADVICE}")
    columns.use(*values)
    if not chosen:
        repeats = groups is None and len(np.unique(times.values)) < len(times.values)
        codes = [cells for cells in values if repeats and cells.dtype.kind == "i"]
        columns.refuse_hidden_objects(groups, times.values, columns.unused() + codes)
    group, notes = columns.object_names(groups, options.id_case)
    # Parsed as one, so that a 0,5 in any column settles what 1,250 means in another.
    cells = pd.concat([cells.astype("string[pyarrow]") for cells in values])
    cells.attrs = values[0].attrs
    names = map(columns.label, values)
    return {
        "x": parse_numbers(cells).reshape(len(values), -1).T,
        "t": times.values,
        "group": group,
        **({} if splits is None else {"split": splits}),
        "time_unit": times.time_unit,
        "notes": [*notes, *times.notes, f"values from the columns {listed(names, 8)}"],
        "left_out": columns.left_out(),
    }


def _holds_values(cells: pd.Series) -> bool:
    """A column that is partly numbers counts, so that its other cells are refused by line."""
    if plain(cells.name) in _ROW_NUMBERS or is_group_name(cells.name) or is_time(cells, _T):
        return False
    number = re.compile(r"[-+\N{MINUS SIGN}]?[.,]?\d[\d.,' ]*([eE][-+]?\d+)?")
    return cells.dtype.kind == "i" or any(map(number.fullmatch, cells[cells.ne("")].iloc[:50]))
