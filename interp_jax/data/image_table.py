"""A table with a row for each image: its file, t and, optionally, its group and split."""

import os
from pathlib import Path

import numpy as np
import pandas as pd

from interp_jax.data import limits
from interp_jax.data.folders import goes_round
from interp_jax.data.images import read_images
from interp_jax.data.options import Fields, ReadOptions
from interp_jax.data.splits import SPLIT_NAMES
from interp_jax.data.tables import bad_cell, column, find_column, read_table
from interp_jax.data.times import parse_times
from interp_jax.errors import InputError

_FILE = ("file", "filename", "path", "filepath", "image", "image_path")
_ANGLE = ("angle", "azimuth", "degrees")
_T = ("t", "datetime", "timestamp", "date", "time", *_ANGLE, "frame")
_GROUP = ("group", "object", "sequence", "subject")


def read_image_table(path: Path, options: ReadOptions) -> Fields:
    """Files are found from the table's own folder. With no header the order is file, t, group."""
    keys = (options.image_key, options.t_key, options.group_key)
    file_names, t_names, group_names = (
        (key,) if key else usual for key, usual in zip(keys, (_FILE, _T, _GROUP), strict=True)
    )
    table = read_table(path, (*file_names, *t_names, *group_names))
    limits.check_items(len(table), path)
    if table.columns[0] == 0:
        table = table.rename(columns={0: file_names[0], 1: t_names[0], 2: group_names[0]})
    try:
        names, times = column(table, file_names).astype(str), column(table, t_names)
        groups = (column if options.group_key else find_column)(table, group_names)
    except InputError as error:
        fix = "data.image_key, data.t_key and data.group_key choose others"
        raise InputError(f"{error} ({fix})") from error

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


def _refuse_repeats(times: pd.Series, t: np.ndarray) -> None:
    """With no group, a repeated t suggests several objects, which must not be mixed."""
    repeated = pd.Series(t, times.index).duplicated()
    if repeated.any():
        fix = "add a column named group, or choose one with data.group_key"
        raise bad_cell(times.astype(str), repeated, f"repeats an earlier t; {fix}")


def _splits(table: pd.DataFrame) -> np.ndarray | None:
    cells = find_column(table, ["split"])
    if cells is None:
        return None
    splits = cells.astype(str).str.lower().map(SPLIT_NAMES)
    if splits.isna().any():
        raise bad_cell(cells.astype(str), splits.isna(), "is not train, validation or test")
    return splits.to_numpy(str)
