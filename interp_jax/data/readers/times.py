"""A table's column of times: numbers or dates, in the spellings that people use."""

import contextlib
import warnings
from typing import NamedTuple

import numpy as np
import pandas as pd
from jaxtyping import Float

from interp_jax.data.readers.tables import bad_cell

_POINT = r"[-+]?(?=\.?\d)([1-9]\d{0,2}(,\d{3})+|\d*)(\.\d*)?([eE][-+]?\d+)?"
_COMMA = r"[-+]?(?=,?\d)([1-9]\d{0,2}(\.\d{3})+|\d*)(,\d*)?([eE][-+]?\d+)?"
_CLOCK = r"\d+:\d\d(:\d\d(\.\d+)?)?"
_YEAR_LAST = r"^(\d\d?)([-/.]) ?(\d\d?)\2 ?(?:\d{4}|\d\d)\b"
# Without a year the parser would fill in one of its own.
_HAS_YEAR = r"\d{4}|\d\d?[-/. ]+\w+[-/., ]+\d\d|[^\W\d]+\.? \d\d?,? \d\d"


class Times(NamedTuple):
    values: Float[np.ndarray, " rows"]
    dates: bool  # if so, the values are days since 1970, in UTC


def parse_times(column: pd.Series) -> Times:
    """Reads a column of `read_table`. Clock times without a date become seconds."""
    values = _plain_numbers(column)
    if values is not None:
        return _compact_dates(values) or Times(values, dates=False)
    # Each spelling is parsed once, and keeps the line on which it first appears.
    distinct = column.drop_duplicates()
    times = _spelled_times(distinct)
    return times._replace(values=times.values[pd.Index(distinct).get_indexer(column)])


def _plain_numbers(cells: pd.Series) -> Float[np.ndarray, " rows"] | None:
    with contextlib.suppress(ValueError):
        values = cells.to_numpy().astype(np.float64)
        # Python reads 1_2 as 12.
        if np.isfinite(values).all() and (cells.dtype.kind in "iuf" or "_" not in cells.iloc[0]):
            return values
    return None


def _compact_dates(values: Float[np.ndarray, " rows"]) -> Times | None:
    """20240131 is a day before 20240201, not 70."""
    if not (values.min() > 1900_00_00 and values.max() < 2100_00_00) or (values % 1).any():
        return None
    distinct, inverse = np.unique(values.astype(np.int64), return_inverse=True)
    dates = pd.to_datetime(
        pd.Series(distinct.astype(str)), format="%Y%m%d", errors="coerce", utc=True
    )
    return None if dates.isna().any() else Times(_days(dates)[inverse], dates=True)


def _spelled_times(cells: pd.Series) -> Times:
    if (cells == "").any():
        raise bad_cell(cells, cells == "", "is empty; every row needs a time")
    if cells.str.fullmatch(_CLOCK).all():
        clock = cells.where(cells.str.count(":") == 2, cells + ":00")
        return Times(pd.to_timedelta(clock).dt.total_seconds().to_numpy(np.float64), dates=False)
    digits = cells.str.replace("\N{MINUS SIGN}", "-").str.replace(
        "(?<=\\d)[ '\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}](?=\\d{3}\\b)", "", regex=True
    )
    point, comma = digits.str.fullmatch(_POINT), digits.str.fullmatch(_COMMA)
    if not (point | comma).any():
        return Times(_days(_dates(cells)), dates=True)
    if not (point | comma).all():
        raise bad_cell(cells, ~(point | comma), "is not a number, as other rows' times are")
    if point.all() and comma.all() and digits.str.contains(",").any():
        problem = "could hold decimals or thousands; write it with a decimal point or no comma"
        raise bad_cell(cells, digits.str.contains(","), problem)
    if not point.all() and not comma.all():
        raise bad_cell(cells, ~point, "has a decimal comma, but other rows have points; use one")
    if not point.all():
        digits = digits.str.replace(".", "", regex=False).str.replace(",", ".")
    return Times(digits.str.replace(",", "").to_numpy().astype(np.float64), dates=False)


def _dates(cells: pd.Series) -> pd.Series:
    dated = cells.str.contains(_HAS_YEAR)
    dates = pd.to_datetime(cells.where(dated), format="ISO8601", errors="coerce", utc=True)
    rest = cells[dates.isna() & dated]
    if len(rest):
        # A camera writes 2024:01:31 12:00:00.
        spelled = rest.str.replace(r"^(\d{4}):(\d\d):(\d\d)", r"\1-\2-\3", regex=True)
        # Put the month first here: the parser's own `dayfirst` also swaps 2024/01/02.
        if _day_first(rest):
            spelled = spelled.str.replace(r"^(\d\d?)([-/.]) ?(\d\d?)\2 ?", r"\3/\1/", regex=True)
        with warnings.catch_warnings(action="ignore"):
            parsed = pd.to_datetime(spelled, format="mixed", errors="coerce", utc=True)
        dates = pd.concat([dates.drop(rest.index), parsed]).loc[cells.index]
    if dates.isna().any():
        raise bad_cell(cells, dates.isna(), "is not a number or a date such as 2024-01-31")
    return dates


def _day_first(cells: pd.Series) -> bool:
    """The whole column decides: one 31/01/2024 settles 01/02/2024. Dotted dates are day first."""
    parts = cells.str.extract(_YEAR_LAST).dropna()
    first, second = parts[0].astype(int), parts[2].astype(int)
    fix = "write dates as year-month-day, such as 2024-01-31"
    if (first > 12).any() and (second > 12).any():
        raise bad_cell(cells, second > 12, f"has the month first, but other rows the day; {fix}")
    if (first > 12).any() or (second > 12).any():
        return bool((first > 12).any())
    unsure = (first != second) & (parts[1] != ".")
    if unsure.any():
        raise bad_cell(cells, unsure, f"could have the day or the month first; {fix}")
    return True


def _days(dates: pd.Series) -> Float[np.ndarray, " rows"]:
    return ((dates - pd.Timestamp(0, tz="UTC")) / pd.Timedelta(days=1)).to_numpy(np.float64)
