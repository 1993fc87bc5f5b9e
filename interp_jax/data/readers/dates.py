"""Dates and times of day in the spellings that people use.

The grammar is written out here, and the whole column settles what one cell leaves open. General
parsers decide cell by cell, and fill in what is missing from today's date.
"""

import contextlib

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from jaxtyping import Bool, Float, Int

from interp_jax.data.readers.cells import (
    Text,
    groups,
    lengths,
    matches,
    numbers,
    refuse_cells,
    rewritten,
)
from interp_jax.errors import InputError

ORDERS = ("dmy", "mdy", "ymd")
MONTH = (
    "jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?|"
    "sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?"
)
CLOCK = (
    r"(?P<hour>\d\d?)(?:[-:._h ]?(?P<minute>\d\d)"
    r"(?:[-:._m ]?(?P<second>\d\d)(?:[-.,_:]?(?P<fraction>\d+))?)?)?[hms]?"
    r"(?:[-_ ]?(?P<half>[ap])\.? ?m\.?)?"
)
_GAP = r"[-/._:, 年月]+"
_DATE = rf"(?P<a>\d{{1,4}})(?P<gap>{_GAP})(?P<b>\d\d?|{MONTH}){_GAP}(?P<c>\d{{4}}|\d\d?)[.日]?"
_ZONE = r"(?P<zone>[a-z]{1,5})? ?(?:(?P<sign>[-+])(?P<hours>\d\d?)[-:_]?(?P<minutes>\d\d)?)?"
_STAMP = rf"{_DATE}(?:(?:[-t_:, ]+|,? at ){CLOCK})? ?{_ZONE}"
_TO_ONE_SPELLING = (
    (r"\s+", " "),
    (r"([-+]\d\d:?\d\d) ?[(\[].*[)\]]$", r"\1"),  # a zone's name, after its offset
    (r"^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? ", ""),
    (r"(\d)(?:st|nd|rd|th)\b(?: of)?", r"\1"),
    (rf"(\d)({MONTH})", r"\1 \2"),
    (rf"({MONTH})(\d)", r"\1 \2"),
    (rf"^({MONTH}) (\d\d?) (\d\d?:.*) (\d{{4}})$", r"\2 \1 \4 \3"),  # C's ctime
    (rf"^({MONTH}){_GAP}(\d\d?){_GAP}(\d\d)", r"\2 \1 \3"),
    (rf"^({MONTH}|\d\d?){_GAP}(\d{{4}})$", r"\2-\1-1"),
    (rf"^(\d{{4}})(?:{_GAP})({MONTH}|\d\d?)月?$", r"\1-\2-1"),
    *((rf"^(\d{{4}})[- ]?q{k + 1}$", rf"\1-{3 * k + 1}-1") for k in range(4)),
    (r"^((?:1[5-9]|20)\d\d)(0\d|1[0-2])(\d\d)", r"\1-\2-\3 "),
    (r"^(\d\d)(\d\d)((?:19|20)\d\d)(\D|$)", r"\1-\2-\3\4"),
    (r"^(\d\d)(\d\d)(\d\d)(?:\D|$|(\d{4}(?:\d\d)?)$)", r"\1-\2-\3 \4"),
    # In 10:00-05 the 05 is an offset, and not seconds.
    (r"((?:\d:\d\d|t\d{4,6})(?:[.,]\d+)?)([-+]\d)", r"\1 \2"),
    (r" +$", ""),
)
# Hours ahead of UTC. CST, BST and the like mean other things elsewhere, but not beside these.
_ZONES = {"": 0, "z": 0, "ut": 0, "utc": 0, "gmt": 0, "wet": 0, "west": 1, "bst": 1, "cet": 1}
_ZONES |= {"cest": 2, "eet": 2, "eest": 3, "est": -5, "edt": -4, "cst": -6, "cdt": -5}
_ZONES |= {"mst": -7, "mdt": -6, "pst": -8, "pdt": -7}
_MONTHS = pa.array([name[:3] for name in MONTH.split("|") if not name.startswith("tember")])
_NO_DATE = "is not a number or a date such as 2024-01-31"
_LATEST_SHORT_YEAR = 2039
_MICROSECONDS_A_DAY = 86_400 * 10**6

_Whole = Int[np.ndarray, " rows"]


class NotATime(InputError):
    """Some text is no time at all, as opposed to one that could be read in two ways."""


def iso_days(text: Text) -> Float[np.ndarray, " rows"] | None:
    """Days since 1970 if every cell is in ISO 8601, which pyarrow reads far faster."""
    for zone in (None, "UTC"):
        with contextlib.suppress(pa.ArrowInvalid):
            text[:1].cast(pa.timestamp("us", zone))  # a cast that fails is slow
            stamps = text.cast(pa.timestamp("us", zone)).cast(pa.int64())
            return np.asarray(stamps) / _MICROSECONDS_A_DAY
    return None


def spelled_days(
    cells: pd.Series, text: Text, order: str
) -> tuple[Float[np.ndarray, " rows"], list[str]]:
    """Days since 1970 in UTC, and notes on the reading. `text` is `cells` in lower case."""
    text = rewritten(text, _TO_ONE_SPELLING)
    refuse_cells(cells, ~matches(text, _STAMP), _NO_DATE, NotATime)
    parts = groups(text, _STAMP)
    days, notes = _days(cells, parts, order)
    clock = clock_microseconds(cells, parts) - _offsets(cells, parts)
    return (days * _MICROSECONDS_A_DAY + clock) / _MICROSECONDS_A_DAY, notes


def clock_microseconds(cells: pd.Series, parts: dict[str, Text]) -> _Whole:
    """Since midnight, from the groups of `CLOCK`."""
    hour, minute, second = (_whole(parts[name]) for name in ("hour", "minute", "second"))
    halved, afternoon = lengths(parts["half"]) > 0, matches(parts["half"], "p")
    late = (hour > np.where(halved, 12, 24)) | ((hour == 24) & (minute + second > 0))
    refuse_cells(cells, late | (minute > 59) | (second > 60), "holds no time of day", NotATime)
    hour = np.where(halved, hour % 12 + 12 * afternoon, hour)
    fraction = pc.utf8_slice_codeunits(pc.utf8_rpad(parts["fraction"], 6, "0"), 0, 6)
    return ((hour * 60 + minute) * 60 + second) * 10**6 + _whole(fraction)


def _whole(text: Text) -> _Whole:
    return numbers(text).astype(np.int64)


def _days(cells: pd.Series, parts: dict[str, Text], order: str) -> tuple[_Whole, list[str]]:
    named = ~matches(parts["b"], r"\d+")
    month = pc.add(pc.index_in(pc.utf8_slice_codeunits(parts["b"], 0, 3), _MONTHS), 1)
    a, c = _whole(parts["a"]), _whole(parts["c"])
    b = _whole(pc.coalesce(month.cast(pa.string()), parts["b"]))
    year_first = lengths(parts["a"]) > 2
    short = ~year_first & (lengths(parts["c"]) < 4)
    # 24-01-31 beside 24-02-01 may well start with its year, unlike 31-01-24 beside 01-02-24.
    hyphens = short.all() and not matches(parts["gap"], "[/ ].*").all()
    if order not in ORDERS and hyphens and np.ptp(a) < np.ptp(c) and b.max() < 13 and c.max() < 32:
        fix = "set data.time_format to dmy, mdy or ymd"
        refuse_cells(cells, short, f"could have the year first or last; {fix}")
    year_first |= short & (order == "ymd")
    open_ = ~year_first & ~named
    if order not in ("dmy", "mdy"):
        order = _day_or_month_first(cells, a, b, open_, matches(parts["gap"], r"\. ?"))
    month_first = open_ & (order == "mdy")
    year, notes = _with_centuries(cells, np.where(year_first, a, c), short)
    month, day = np.where(month_first, a, b), np.select([year_first, month_first], [c, b], a)
    months = ((year - 1970) * 12 + month - 1).astype("datetime64[M]")
    dates = months.astype("datetime64[D]") + (day - 1).astype("timedelta64[D]")
    wrong = (month < 1) | (month > 12) | (dates.astype("datetime64[M]") != months)
    refuse_cells(cells, wrong, _NO_DATE, NotATime)
    return dates.astype(np.int64), notes


def _day_or_month_first(
    cells: pd.Series,
    a: _Whole,
    b: _Whole,
    open_: Bool[np.ndarray, " rows"],
    dotted: Bool[np.ndarray, " rows"],
) -> str:
    """One 31/01/2024 settles 01/02/2024. Failing that, dates with dots have the day first."""
    smaller = np.minimum(a, b)
    refuse_cells(cells, open_ & ((smaller < 1) | (smaller > 12)), _NO_DATE, NotATime)
    day_first, month_first = open_ & (a > 12), open_ & (b > 12)
    fix = "write dates as year-month-day, such as 2024-01-31"
    if day_first.any() and month_first.any():
        refuse_cells(cells, month_first, f"has the month first, but other rows the day; {fix}")
    if not (day_first | month_first).any():
        problem = "could have the day or the month first; set data.time_format to dmy or mdy"
        refuse_cells(cells, open_ & (a != b) & ~dotted, f"{problem}, or {fix}")
    return "mdy" if month_first.any() else "dmy"


def _with_centuries(
    cells: pd.Series, year: _Whole, short: Bool[np.ndarray, " rows"]
) -> tuple[_Whole, list[str]]:
    """Two-digit years are put as close together as they can be, so that 99 comes just before 00."""
    if not short.any():
        return year, []
    seen = np.unique(year % 100)
    gaps = np.diff(seen, append=seen[0] + 100)
    if gaps.max() <= 50:
        refuse_cells(cells, short, "could be in either century; write years with four digits")
    latest = _LATEST_SHORT_YEAR if short.all() else year[~short].max() + 50
    last = latest - (latest - seen[gaps.argmax()]) % 100
    year = np.where(short, last - (last - year) % 100, year)
    return year, [f"two-digit years read as {year[short].min()} to {year[short].max()}"]


def _offsets(cells: pd.Series, parts: dict[str, Text]) -> _Whole:
    """The microseconds by which each cell's clock is ahead of UTC."""
    signed = lengths(parts["sign"]) > 0
    zoned = signed | (lengths(parts["zone"]) > 0)
    names = pc.unique(parts["zone"]).to_pylist()
    hours = np.array([_ZONES.get(name, np.nan) for name in names])
    hours = hours[np.asarray(pc.index_in(parts["zone"], pa.array(names)))]
    unknown = np.isnan(hours) & ~signed
    refuse_cells(cells, unknown, "has an unknown time zone; write one like +02:00", NotATime)
    written = numbers(parts["hours"]) * 60 + numbers(parts["minutes"])
    minutes = np.where(signed, np.where(matches(parts["sign"], "-"), -written, written), hours * 60)
    refuse_cells(cells, abs(minutes) > 14 * 60, _NO_DATE, NotATime)
    bare = minutes.any() & ~zoned & (lengths(parts["hour"]) > 0)
    refuse_cells(cells, bare, "has no time zone, but other rows do; give all of them one")
    return minutes.astype(np.int64) * 60 * 10**6
