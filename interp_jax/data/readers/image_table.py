"""A table with a row for each image: its file, t and, optionally, its group and split."""

import os
from pathlib import Path

import pandas as pd

from interp_jax.data.readers import images, limits
from interp_jax.data.readers.cells import refuse_cells
from interp_jax.data.readers.columns import GROUP_NAMES, Columns, known_names
from interp_jax.data.readers.options import Fields, ReadOptions
from interp_jax.data.readers.periods import goes_round
from interp_jax.data.readers.table_layout import plain
from interp_jax.data.readers.tables import read_table
from interp_jax.data.readers.times import Times, parse_times
from interp_jax.errors import InputError

_FILE = ("file", "filename", "path", "filepath", "image", "image_path")
_ANGLE = ("angle", "azimuth", "degrees")
_T = ("t", "datetime", "timestamp", "date", "time", *_ANGLE, "frame")
_ADVICE = "set data.columns to the names or numbers (from 1) of the file, t and any group"


def read_image_table(path: Path, options: ReadOptions) -> Fields:
    """Files are found from the table's own folder. With no header the order is file, t, group."""
    if len(options.columns) not in (0, 2, 3):
        raise InputError(f"{_ADVICE}, not {options.columns}")
    table = read_table(path, known_names(_FILE, _T, GROUP_NAMES, options.columns))
    limits.check_items(len(table), path)
    columns = Columns(table, _ADVICE)
    names, stamps, times, groups = _columns(columns, options)
    t, splits = times.values, columns.split()
    # A table made on Windows has backslashes.
    files = [path.parent / name for name in names.astype(str).str.replace("\\", "/", regex=False)]
    missing = pd.Series([not os.path.isfile(file) for file in files])
    refuse_cells(names, missing, f"is not a file in {path.parent.resolve()}")
    if not options.columns:
        # With no group, a repeated t suggests several objects, which must not be mixed.
        several = columns.unused() or len({file.parent for file in files}) > 1
        if groups is None and several:
            fix = f"name a column group, or {_ADVICE}"
            refuse_cells(stamps, pd.Series(t).duplicated(), f"repeats an earlier t; {fix}")
        columns.refuse_hidden_objects(groups, t, columns.unused())

    group, notes = columns.object_names(groups, options.id_case)
    kept = options.kept(t, group)
    fields = images.read_files([files[i] for i in kept], options.image_size, options.pixel_range)
    return fields | {
        "t": t[kept],
        "group": group[kept],
        "split": None if splits is None else splits[kept],
        "period": 360.0 if plain(stamps.name) in _ANGLE and goes_round(t) else None,
        "source": path.name + (" (t in days since 1970)" if times.time_unit == "days" else ""),
        "time_unit": times.time_unit,
        "notes": [*notes, *times.notes, *fields["notes"]],
        "left_out": columns.left_out() + options.thinned(len(t) - len(kept)),
        "watched": files,
    }


def _columns(
    columns: Columns, options: ReadOptions
) -> tuple[pd.Series, pd.Series, Times, pd.Series | None]:
    """The files, the cells of t, what those read as, and any groups."""
    if not options.columns and columns.has_header:
        names, groups = columns.named(_FILE), columns.group()
        return names, *columns.time(_T, options.time_format, groups), groups
    if options.columns:
        names, stamps, *rest = map(columns.chosen, options.columns)
    else:
        names, stamps = columns.chosen(1), columns.chosen(2)
        columns.split()
        rest = [columns.use(cells) for cells in columns.unused()[:1]]
    times = parse_times(stamps, options.time_format)
    groups = rest[0] if rest else None
    # In file, object, frame the second column counts up slowly, and the third has more values.
    numbers = not options.columns and groups is not None and groups.dtype.kind == "i"
    if numbers and stamps.is_monotonic_increasing and 1 < stamps.nunique() < rest[0].nunique():
        raise InputError(f"{columns.path} has no header, and t could be column 2 or 3; {_ADVICE}")
    return names, stamps, times, groups
