"""The one parser of times, for the cells of tables and the names of files alike."""

import contextlib
import re
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from jaxtyping import Float

from interp_jax.data.readers import dates
from interp_jax.data.readers.cells import (
    Text,
    as_text,
    groups,
    lengths,
    matches,
    numbers,
    refuse_cells,
    rewritten,
)
from interp_jax.data.readers.dates import NotATime
from interp_jax.data.readers.stamps import stamp_kind

FORMATS = ("auto", "number", "clock", *dates.ORDERS, "exif")
DAY = 86_400.0
_SECONDS = {
    "ms|milliseconds?": 0.001,
    "s|secs?|seconds?": 1.0,
    "m|mins?|minutes?": 60.0,
    "h|hrs?|hours?": 3600.0,
    "d|days?": DAY,
    "w|wks?|weeks?": 7 * DAY,
    "mo|months?": 365.25 * DAY / 12,
    "y|yrs?|years?": 365.25 * DAY,
}
DURATION = rf"(?:\d+(?:\.\d+)? ?(?:{'|'.join(_SECONDS)})[ _]?)+"
_POINT = r"[-+]?(([1-9]\d{0,2}(,\d{3})+|\d+)(\.\d*)?|\.\d+)(e[-+]?\d+)?"
_COMMA = r"[-+]?(([1-9]\d{0,2}(\.\d{3})+|\d+)(,\d*)?|,\d+)(e[-+]?\d+)?"
_ELAPSED = r"(?P<sign>[-+]?)(?P<a>\d+):(?P<b>[0-5]\d)(?::(?P<c>[0-5]\d))?(?:[.,](?P<part>\d+))?"
# Each pass takes out one space or apostrophe between thousands.
_THOUSANDS = ("^([-+]?\\d+)[ '\N{RIGHT SINGLE QUOTATION MARK}](\\d{3})(\\D|$)", r"\1\2\3")
_BARE_DIGITS = (("\N{MINUS SIGN}", "-"), *[_THOUSANDS] * 4)
_UNIX_TIMES = (3e8, 4.2e9)  # in seconds: 1979 to 2103


class Times(NamedTuple):
    values: Float[np.ndarray, " rows"]
    unit: float | None = None  # the seconds in one of the values' units, if that is known
    dated: bool = False  # whether the values count from the start of 1970, in UTC
    notes: tuple[str, ...] = ()

    @property
    def time_unit(self) -> str | None:
        """As `Sequences` takes it."""
        return {DAY: "days", 1.0: "seconds"}.get(self.unit or 0) if self.dated else None


def parse_times(cells: pd.Series, time_format: str = "auto") -> Times:
    """Reads numbers as they are, dates as days since 1970, and clocks and durations as seconds.

    Args:
        cells: text or whole numbers, such as a column of `read_table`.
        time_format: one of `FORMATS`, to settle what the cells leave open.
    """
    values = _plain_numbers(cells)
    if values is not None:
        if cells.dtype.kind != "i" and values.min() > 1e6 and time_format != "number":
            cells = _long_numbers(cells)
        kind = stamp_kind(cells) if time_format in ("auto", "exif") else time_format
        if kind in (None, "number"):
            return _numbers(cells, values, time_format)
    elif time_format != "number" and (days := dates.iso_days(as_text(cells))) is not None:
        return Times(days, DAY, dated=True)
    # Each spelling is parsed once, and keeps the line on which it first appears.
    index, _ = pd.factorize(cells)
    distinct = cells[~cells.duplicated()]
    text = _lower(distinct)
    if values is None:
        times = _spelled(distinct, text, time_format)
    else:
        times = _stamps(distinct, text, kind)
    return times._replace(values=times.values[index])


def seconds_in(duration: str) -> float | None:
    """The length of a duration such as "90d", "12 hours" or "1h 30min"; None if it is not one."""
    duration = duration.strip().lower()
    if not re.fullmatch(DURATION, duration):
        return None
    return sum(
        float(amount) * seconds
        for amount, unit in re.findall(r"([\d.]+) ?([a-z]+)", duration)
        for names, seconds in _SECONDS.items()
        if re.fullmatch(names, unit)
    )


def _lower(cells: pd.Series) -> Text:
    """In lower case, with ordinary spaces and digits in place of their Unicode look-alikes."""
    return pc.utf8_lower(pc.utf8_normalize(as_text(cells), "NFKC"))


def _plain_numbers(cells: pd.Series) -> Float[np.ndarray, " rows"] | None:
    if cells.dtype.kind in "iuf":
        return cells.to_numpy(np.float64)
    with contextlib.suppress(pa.ArrowInvalid):
        as_text(cells.iloc[:1]).cast(pa.float64())  # a cast that fails is slow
        values = np.asarray(as_text(cells).cast(pa.float64()))
        return values if np.isfinite(values).all() else None
    return None


def _long_numbers(cells: pd.Series) -> pd.Series:
    """A program may write the date 20240131 as 20240131.0, and a spreadsheet as 2.02401E+07."""
    text = as_text(cells)
    cut = matches(text, r"\d[.,]\d{5}E\+\d\d")
    refuse_cells(cells, cut, "has lost digits in a spreadsheet; save times as text")
    whole = pd.Series(pd.arrays.ArrowStringArray(rewritten(text, [(r"\.0+$", "")])), cells.index)
    whole.attrs = cells.attrs
    return whole


def _numbers(cells: pd.Series, values: Float[np.ndarray, " rows"], time_format: str) -> Times:
    low, high = values.min(), values.max()
    if time_format != "number" and high < 1000 and cells.dtype.kind not in "iuf":
        _refuse_thousands(cells, as_text(cells))
    for unit, name in ((1.0, "seconds"), (1e-3, "milliseconds"), (1e-6, "microseconds")):
        if _UNIX_TIMES[0] <= low * unit and high * unit <= _UNIX_TIMES[1]:
            return Times(values, unit, True, (f"times taken for Unix times, in {name}",))
    return Times(values)


def _refuse_thousands(cells: pd.Series, text: Text) -> None:
    """998, 999 and 1.000 count up in much of the world."""
    pointed, small = matches(text, r"[1-9]\d{0,2}\.\d{3}"), matches(text, r"\d{1,3}")
    if pointed.any() and (pointed | small).all() and matches(text, r"[1-9]\d+").any():
        fix = "set data.time_format=number for decimals, or write thousands with no point"
        refuse_cells(cells, pointed, f"could hold decimals or thousands; {fix}")


def parse_numbers(cells: pd.Series) -> Float[np.ndarray, " rows"]:
    """Finite numbers, with a decimal point or comma and any marks between thousands."""
    if (values := _plain_numbers(cells)) is not None:
        return values
    text = rewritten(_lower(cells), _BARE_DIGITS)
    point, comma = matches(text, _POINT), matches(text, _COMMA)
    refuse_cells(cells, ~(point | comma), "is not a number", NotATime)
    if point.all() and comma.all():
        problem = "could hold decimals or thousands; write it with a decimal point or no comma"
        refuse_cells(cells, matches(text, ".*,.*"), problem)
    if not point.all() and not comma.all():
        refuse_cells(cells, ~point, "has a decimal comma, but other rows have points; use one")
    marks = [(",", "")] if point.all() else [(r"\.", ""), (",", ".")]
    values = numbers(rewritten(text, [*marks, (r"^\+", "")]))
    refuse_cells(cells, ~np.isfinite(values), "is too large a number")
    return values


def _spelled(cells: pd.Series, text: Text, time_format: str) -> Times:
    refuse_cells(cells, lengths(text) == 0, "is empty; every row needs a time")
    if time_format == "clock":
        return _clock(cells, text)
    if matches(text, _ELAPSED).all():
        return _elapsed(cells, groups(text, _ELAPSED))
    if matches(text, dates.CLOCK).all() and matches(text, r".*[ap]\.? ?m\.?|\d\d?h\d\d").all():
        return _clock(cells, text)
    if matches(text, f"-?{DURATION}").all():
        signs = np.where(matches(text, "-.*"), -1, 1)
        return Times(signs * np.array([seconds_in(c.lstrip("-")) for c in text.to_pylist()]), 1.0)
    numeric = matches(rewritten(text, _BARE_DIGITS), f"{_POINT}|{_COMMA}")
    if numeric.mean() >= 0.5 or time_format == "number":
        return _numbers(cells, parse_numbers(cells), "number")
    return _dates(cells, text, time_format)


def _stamps(cells: pd.Series, text: Text, kind: str | None) -> Times:
    """`kind` is a time format, or what `stamp_kind` found."""
    if kind == "month":
        times = _dates(cells, rewritten(text, [(r"(\d\d)$", r"-\1")]), "auto")
        return times._replace(notes=("times of six digits read as a year and a month",))
    # A spreadsheet drops the first digit of 0950 and of 01022024.
    width = int(lengths(text).max())
    if width <= 8 and matches(text, r"\d+").all():
        text = pc.utf8_lpad(text, width + width % 2, "0")
    return _clock(cells, text) if kind == "clock" else _dates(cells, text, kind or "auto")


def _dates(cells: pd.Series, text: Text, order: str) -> Times:
    days, notes = dates.spelled_days(cells, text, order)
    return Times(days, DAY, True, tuple(notes))


def _clock(cells: pd.Series, text: Text) -> Times:
    refuse_cells(cells, ~matches(text, dates.CLOCK), "is not a time of day", NotATime)
    seconds = dates.clock_microseconds(cells, groups(text, dates.CLOCK)) / 1e6
    return Times(seconds, 1.0, notes=("t in seconds since midnight",))


def _elapsed(cells: pd.Series, parts: dict[str, Text]) -> Times:
    """1:02:03, and 12:30, which is hours and minutes unless the column shows otherwise."""
    a, b, c = (numbers(parts[name]) for name in "abc")
    pair = lengths(parts["c"]) == 0
    in_minutes = (a[pair] > 24).any() or lengths(parts["part"])[pair].any()
    if not in_minutes and pair.any() and not pair.all() and a[~pair].min() > 0:
        problem = "could be hours and minutes, or minutes and seconds"
        refuse_cells(cells, pair, f"{problem}; for the first, set data.time_format=clock")
    seconds = np.where(pair & in_minutes, a * 60 + b, (a * 60 + b) * 60 + c)
    seconds += numbers(parts["part"]) / 10.0 ** lengths(parts["part"])
    reading = "minutes and seconds" if in_minutes else "hours and minutes"
    notes = (f"times such as {cells[pair].iloc[0]} read as {reading}",) if pair.any() else ()
    return Times(np.where(matches(parts["sign"], "-"), -seconds, seconds), 1.0, notes=notes)
