"""Runs of digits that are really dates or times of day: 20240131 is a day before 20240201."""

import numpy as np
import pandas as pd
from jaxtyping import Float

from interp_jax.data.readers.cells import (
    as_text,
    lengths,
    matches,
    numbers,
    refuse_cells,
    rewritten,
)

# A letter of a layout -> the field's digits, its least and greatest value, and its days.
_FIELDS = {
    "E": (4, 1500, 2099, 365.25),
    "Y": (4, 1900, 2099, 365.25),  # an earlier year could be the start of a Unix time
    "y": (2, 0, 99, 365.25),
    "m": (2, 1, 12, 365.25 / 12),
    "w": (2, 1, 53, 7),
    "j": (3, 1, 366, 1),
    "d": (2, 1, 31, 1),
    "H": (2, 0, 23, 1 / 24),
    "M": (2, 0, 59, 1 / 1440),
    "S": (2, 0, 59, 1 / 86_400),
    "f": (3, 0, 999, 1 / 86_400_000),
}
# Other numbers hardly ever fit these.
_DATES = ("Emd", "dmY", "mdY", "YmdH", "YmdHM", "YmdHMS", "YmdHMSf", "YmdHMSff")
# Other numbers often fit these, so the steps between them must speak for the layout as well.
_CLOCKS = ("HM", "HMS")
_UNSURE = ("md", "dm", "ym", "ymd", "dmy", "mdy", "Em", "mY", "Yj", "Yw", "ymdHM", "ymdHMS")
_SAMPLE = 50


def stamp_kind(cells: pd.Series) -> str | None:
    """Whether cells that read as numbers are a "date", a "month", a "clock", or just numbers."""
    sample = cells.iloc[:: -(-len(cells) // _SAMPLE)]
    digits = as_text(sample).to_pylist()
    # One wrong date must be refused, and must not turn all the others into plain numbers.
    if any(np.isfinite(_days(digits, layout)).mean() > 0.8 for layout in _DATES):
        return "date"
    if not _layouts(sample):
        return None
    cells = cells.drop_duplicates()
    layouts = _layouts(cells)
    if "Em" in layouts and matches(as_text(cells), r"(1[89]|20)\d{4}").all():
        return "month"
    plain = numbers(as_text(cells))
    # So many values that none of them ends in 60 to 99 are no accident.
    many = len(np.unique(plain % 100)) >= 20
    for layout, days in layouts.items():
        uneven = _unevenness(days)
        if layout in _CLOCKS and len(days) >= 6 and uneven < 1.001 < _unevenness(plain):
            return "clock"
        if (uneven <= 4 or many) and 1.5 * uneven <= _unevenness(plain):
            what = "a time of day" if layout in _CLOCKS else "a date"
            fix = "set data.time_format to number or, if it is not one, to clock, dmy, mdy or ymd"
            refuse_cells(cells, plain == plain.max(), f"could be a number or {what}; {fix}")
    return None


def _layouts(cells: pd.Series) -> dict[str, Float[np.ndarray, " rows"]]:
    """The unsure layouts that every cell fits, each with the days that the cells would mean."""
    text = rewritten(as_text(cells), [(r"^(\d\d|\d{4})\.(\d\d)$", r"\1\2")])
    widths = lengths(text)
    if np.ptp(widths) > 1:  # a spreadsheet drops the first digit of 0950, but no more
        return {}
    digits = [cell.zfill(widths.max()) for cell in text.to_pylist()]
    days = {layout: _days(digits, layout) for layout in (*_CLOCKS, *_UNSURE)}
    return {layout: values for layout, values in days.items() if np.isfinite(values).all()}


def _days(digits: list[str], layout: str) -> Float[np.ndarray, " rows"]:
    """Roughly the days that each cell stands for, or NaN where it does not fit the layout."""
    width = sum(_FIELDS[letter][0] for letter in layout)
    fits = np.array([len(cell) == width and cell.isdecimal() for cell in digits])
    days, start = np.where(fits, 0.0, np.nan), 0
    for size, low, high, unit in map(_FIELDS.__getitem__, layout if fits.any() else ""):
        field = np.array([int(digits[i][start : start + size]) for i in np.flatnonzero(fits)])
        days[fits] += np.where((low <= field) & (field <= high), field * unit, np.nan)
        start += size
    return days


def _unevenness(values: Float[np.ndarray, " rows"]) -> float:
    """The longest step between neighbours, over the usual one."""
    steps = np.diff(np.unique(values))
    return float(steps.max() / np.quantile(steps, 0.5, method="lower")) if len(steps) else 1.0
