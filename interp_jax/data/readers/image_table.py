"""A table with a row for each image: its file, t and, optionally, its group and split."""

import os
from pathlib import Path

import numpy as np
import pandas as pd

from interp_jax.data.readers import limits
from interp_jax.data.readers.folders import goes_round
from interp_jax.data.readers.images import read_images
from interp_jax.data.readers.options import Fields, ReadOptions
from interp_jax.data.readers.tables import bad_cell, chosen_columns, column, find_column, read_table
from interp_jax.data.readers.times import parse_times
from interp_jax.data.splits import SPLIT_NAMES
from interp_jax.errors import InputError

_FILE = ("file", "filename", "path", "filepath", "image", "image_path")
_ANGLE = ("angle", "azimuth", "degrees")
_T = ("t", "datetime", "timestamp", "date", "time", *_ANGLE, "frame")
_GROUP = ("group", "object", "sequence", "subject")
_ADVICE = "set data.columns to the names or numbers (from 1) of the file, t and any group"


def read_image_table(path: Path, options: ReadOptions) -> Fields:
    """Files are found from the table's own folder. With no header the order is file, t, group."""
    if len(options.columns) not in (0, 2, 3):
        raise InputError(f"{_ADVICE}, not {options.columns}")
    table = read_table(path, (*_FILE, *_T, *_GROUP, *map(str, options.columns)))
    limits.check_items(len(table), path)
    names, times, groups = _columns(table, options.columns)
    t, dates = parse_times(times)
    # A table made on Windows has backslashes.
    files = [path.parent / name for name in names.str.replace("\\", "/", regex=False)]
    missing = pd.Series([not os.path.isfile(file) for file in files], names.index)
    if missing.any():
        raise bad_cell(names, missing, f"is not a file in {path.parent.resolve()}")
    splits = _splits(table)
    if groups is None:
        spare = table.shape[1] > 2 + (splits is not None)
        if spare or len({file.parent for file in files}) > 1:
            _refuse_repeats(times, t)
        groups = pd.Series("all", table.index)
    if (groups == "").any():
        raise bad_cell(groups, groups == "", "is empty; every row needs a group")

    group = groups.to_numpy(str)
    kept = options.kept(t, group)
    circular = str(times.name).casefold() in _ANGLE and goes_round(t)
    return {
        "x": read_images([files[i] for i in kept], options.image_size),
        "t": t[kept],
        "group": group[kept],
        "split": None if splits is None else splits[kept],
        "period": 360.0 if circular else None,
        "source": path.name + (" (t in days since 1970)" if dates else ""),
        "watched": files,
    }


def _columns(
    table: pd.DataFrame, chosen: tuple[str | int, ...]
) -> tuple[pd.Series, pd.Series, pd.Series | None]:
    if not chosen and table.columns[0] == 0:
        # A column that is empty all the way down comes from trailing separators.
        chosen = (1, 2, 3) if 2 in table.columns and table[2].ne("").any() else (1, 2)
    if chosen:
        names, times, *groups = chosen_columns(table, chosen)
        return names.astype(str), times, groups[0] if groups else None
    try:
        return column(table, _FILE).astype(str), column(table, _T), find_column(table, _GROUP)
    except InputError as error:
        raise InputError(f"{error}; rename one, or {_ADVICE}") from error


def _refuse_repeats(times: pd.Series, t: np.ndarray) -> None:
    """With no group, a repeated t suggests several objects, which must not be mixed."""
    repeated = pd.Series(t, times.index).duplicated()
    if repeated.any():
        fix = f"name a column group, or {_ADVICE}"
        raise bad_cell(times.astype(str), repeated, f"repeats an earlier t; {fix}")


def _splits(table: pd.DataFrame) -> np.ndarray | None:
    cells = find_column(table, ["split"])
    if cells is None:
        return None
    splits = cells.astype(str).str.lower().map(SPLIT_NAMES)
    if splits.isna().any():
        raise bad_cell(cells.astype(str), splits.isna(), "is not train, validation or test")
    return splits.to_numpy(str)
