"""The t of each picture in some folders: a number or a time in its name, or else its EXIF time."""

import itertools
import re
import statistics
import unicodedata
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from interp_jax.data.readers import images
from interp_jax.data.readers.dates import MONTH, ORDERS, NotATime
from interp_jax.data.readers.times import DURATION, Times, parse_times
from interp_jax.errors import InputError

_MONTH, _GAP, _YEAR = rf"(?<![a-z])(?:{MONTH})(?![a-z])", "[-_., ]", r"(?:1[5-9]|20)\d\d"
_ISO_DATE = r"(?:19|20)\d\d(?P<gap>[-_.]?)\d\d(?P=gap)\d\d|1[5-8]\d\d-\d\d-\d\d"
_DAY = r"\d\d?(?:st|nd|rd|th)?"
_DATES = (
    rf"\d\d?{_GAP}\d\d?{_GAP}{_YEAR}",
    rf"{_YEAR}{_GAP}\d\d?{_GAP}\d\d?",
    rf"{_YEAR}{_GAP}*{_MONTH}{_GAP}*\d\d?",
    rf"{_MONTH}{_GAP}*{_DAY}{_GAP}+{_YEAR}",
    rf"{_DAY}{_GAP}*{_MONTH}{_GAP}*(?:{_YEAR}|\d\d)",
    rf"\d{{4}}{_YEAR}",
    r"(?:\d{6}|\d\d[-_.]\d\d[-_.]\d\d)(?=[-_t ]\d\d\D?\d\d)",
)
_HOUR = r"\D{0,4}(?P<hour>\d\d|\d(?=\D))"
_SECOND = rf"{_HOUR}\D?(?P<minute>\d\d)\D?(?P<second>\d\d)"
_ZONE = r"(?P<zone>z(?![a-z])|[-+](?:0\d|1[0-4])[:_]?(?:00|30|45))"
_HALF = r"[ap]\.?m(?![a-z])"
_AFTER_A_DATE = (
    rf"{_SECOND}(?:\.(?P<fraction>\d+))?{_ZONE}",
    rf"{_SECOND}(?P<fraction>\d*)",
    rf"{_SECOND}[-_.,](?P<fraction>\d+)",
    rf"{_HOUR}\D?(?P<minute>\d\d)",
    rf"{_HOUR}(?:(?<=t\d\d)|(?=h|[-_ ]?{_HALF}))",
    "",
)
_TRIPLE = r"\d\d[-_.]\d\d[-_.]\d\d"
# These are a time only if all else in the names stays the same.
_PARTIAL_TIMES = (
    rf"\d\d?(?:[-_.:]?\d\d){{0,2}}[-_ ]?{_HALF}",
    rf"{_MONTH}{_GAP}*{_YEAR}|{_YEAR}{_GAP}*{_MONTH}",
    rf"{_YEAR}[-_]\d\d?|\d\d[-_]{_YEAR}",
    rf"(?:(?<![^_=])-)?{DURATION}(?![a-z])",
    r"\d+:\d\d(?::\d\d)?(?:\.\d+)?|\d\dh\d\d",
)
_NUMBER = re.compile(r"(\d+(?:\.\d+)?(?:e[-+]\d+)?)")
_CAMERA = re.compile(r"(?i)_?(img|imgp|mg|dsc[nf]?|dji|gopr|pict|sam|g|p)_?\d{4,7}(?!\d)")
_OR_A_TABLE = "rename them, or list them in a table of file, t and group"

_Folders = list[list[Path]]
# From the files of one folder to the text of each one's time, or None if they have no such text.
_Finder = Callable[[list[Path]], list[str] | None]


class _RolledOver(InputError):
    """A camera's counter went from 9999 back to 0001."""


def times_of_files(folders: _Folders, time_format: str) -> Times:
    """One time for each file, folder after folder. All folders are read by the same rule."""
    files = [file for folder in folders for file in folder]
    if time_format == "exif":
        if taken := _exif_times(files):
            return taken
        lacking = next((file for file in files if not _exif_times([file])), files[0])
        raise InputError(f"data.time_format is exif, but {lacking} has no usable EXIF time")
    from_camera = time_format == "auto" and all(_CAMERA.match(file.stem) for file in files)
    try:
        times = _from_names(folders, time_format)
    except InputError as error:
        taken = _exif_times(files) if from_camera or isinstance(error, _RolledOver) else None
        if taken is None or _namesakes(folders, taken):
            raise
        return taken
    if from_camera and (taken := _exif_times(files)):
        folder = np.repeat(range(len(folders)), list(map(len, folders)))
        order = np.lexsort((times.values, folder))
        if (back := (np.diff(taken.values[order]) < 0) & (np.diff(folder) == 0)).any():
            raise InputError(
                f"the numbers and the EXIF times in {files[back.argmax()].parent} give different "
                "orders; set data.time_format to exif or number"
            )
    return times


def _from_names(folders: _Folders, time_format: str) -> Times:
    for finder, reading in _finders(time_format):
        found = list(itertools.takewhile(bool, map(finder, folders)))
        if len(found) == len(folders):
            try:
                times = _parsed(folders, found, reading)
            except NotATime:
                continue
            if not _namesakes(folders, times):
                return times
    # Nothing else fits, so this either reads the names or says what is wrong with them.
    times = _parsed(folders, [_numbers(files, time_format) for files in folders], time_format)
    if twins := _namesakes(folders, times):
        raise InputError(
            f"{twins[0]} and {twins[1].name} have the same number, but a folder is one sequence; "
            + _OR_A_TABLE
        )
    return times


def _finders(time_format: str) -> Iterator[tuple[_Finder, str]]:
    """The ways to find a time in a name, most certain first, each with its time format."""
    if time_format == "clock":
        yield partial(_only_change, r"\d\d?(?:[-_.:h]?\d\d){1,2}"), "clock"
    if time_format in ("number", "clock"):
        return
    yield from ((partial(_dated, _ISO_DATE, rest), time_format) for rest in _AFTER_A_DATE)
    if time_format not in ORDERS:
        yield _counted, time_format
    for date, rest in itertools.product(_DATES, _AFTER_A_DATE):
        yield partial(_dated, date, rest), time_format
    yield partial(_triples, time_format in ORDERS), time_format
    yield from ((partial(_only_change, pattern), time_format) for pattern in _PARTIAL_TIMES)


def _stem(file: Path) -> str:
    return unicodedata.normalize("NFKC", file.stem).lower().replace("\N{MINUS SIGN}", "-")


def _searched(pattern: str, files: list[Path]) -> list[re.Match[str]]:
    """A match in every name, or else none."""
    search = re.compile(rf"(?<!\d)(?:{pattern})(?!\d)").search
    found = list(itertools.takewhile(bool, (search(_stem(file)) for file in files)))
    return [match for match in found if match] if len(found) == len(files) else []


def _dated(date: str, rest: str, files: list[Path]) -> list[str] | None:
    found = _searched(f"(?P<date>{date}){rest}", files)
    parts = [match.groupdict("") for match in found]
    if not rest:
        return [part["date"] for part in parts]
    if all(part["hour"] == "00" and "second" not in part for part in parts):
        return None  # 20240131_0007 is the day's seventh picture
    texts = []
    for match, part in zip(found, parts, strict=True):
        half = re.search(f"(?<![a-z]){_HALF}", match.string[match.end("date") :])
        clock = f"{part['hour']}:{part.get('minute', '00')}:{part.get('second', '00')}"
        ends = f".{part.get('fraction', '')}0 {half[0] if half else ''} {part.get('zone', '')}"
        texts.append(f"{part['date']} {clock}{ends}")
    return texts


def _only_change(pattern: str, files: list[Path]) -> list[str] | None:
    found = _searched(pattern, files)
    rests = {(match.string[: match.start()], match.string[match.end() :]) for match in found}
    return [match[0].strip("_ ") for match in found] if len(rests) == 1 else None


def _triples(are_dates: bool, files: list[Path]) -> list[str] | None:
    """27.01.24 can only be a date and 09.50.00 only a time of day, but 10.11.12 could be both."""
    texts = _only_change(_TRIPLE, files) or []
    if are_dates or any(text[:2] > "23" or text[6:] > "59" for text in texts):
        return texts
    if any(not "01" <= text[3:5] <= "31" and "_" not in text for text in texts):
        return [re.sub(r"\D", ":", text) for text in texts]
    return None


def _counted(files: list[Path]) -> list[str] | None:
    """The numbers, if the names differ in nothing else."""
    if any(re.search(rf"\d[-_ ]?{_HALF}", _stem(file)) for file in files[:1]):
        return None
    try:
        return _numbers(files, "auto", most_wordings=1)
    except _RolledOver:
        raise
    except InputError:
        return None


def _numbers(files: list[Path], time_format: str, most_wordings: int | None = None) -> list[str]:
    """The one number in the names that changes: the 7 of cam2_frame7_1080p."""
    # The dots of 27.01.2024 are no decimal points.
    stems = (re.sub(r"\d+(\.\d+){2,}", lambda m: m[0].replace(".", "_"), _stem(f)) for f in files)
    pieces = [_NUMBER.split(stem) for stem in stems]
    usual = statistics.mode([len(piece) for piece in pieces if len(piece) > 1] or [1])
    for file, piece in zip(files, pieces, strict=True):
        if len(piece) == 1:
            raise InputError(
                f"{file} has no frame number in its name; move it away, set data.time_format=exif "
                "for photographs, or give data.path a table of file, t and group"
            )
        if len(piece) != usual:
            raise InputError(
                f"{file} does not have as many numbers in its name as the files beside it, so its "
                "t is unclear; if it is a copy, remove it, and otherwise rename it"
            )
    places = [list(place) for place in zip(*pieces, strict=True)]
    for k in range(1, usual, 2):
        places[k - 1], places[k] = _with_signs(places[k - 1], places[k], first=k == 1)
    changing = [place for place in places[1::2] if len(set(map(float, place))) > 1]
    if len(changing) > 1:
        raise InputError(
            f"more than one number changes from {files[0]} to {files[-1].name}, so t is unclear; "
            f"set data.time_format to dmy, mdy, ymd, clock or exif, {_OR_A_TABLE}"
        )
    numbers = changing[0] if changing else places[-2]
    if time_format != "number":
        _refuse_other_wordings(files, list(zip(*places[::2], strict=True)), most_wordings)
        _refuse_rollover(files, numbers)
        if changing and re.search(rf"\d,{re.escape(numbers[0])}(?!\d)", files[0].stem):
            raise InputError(f"{files[0]} may hold a decimal comma; write a point, {_OR_A_TABLE}")
    return numbers


def _with_signs(words: list[str], numbers: list[str], first: bool) -> tuple[list[str], list[str]]:
    """In frame-3 the hyphen is no minus sign; in t_-3 it is, and in yaw-3 beside yaw8."""
    common = max(words, key=len)[:-1]
    ends = [word[len(common) :] for word in words]
    if set(words) <= {common, f"{common}+", f"{common}-"} and len(set(words)) > 1:
        return [common] * len(words), [end + n for end, n in zip(ends, numbers, strict=True)]
    minus = [word.endswith(("_-", "=-")) or (first and word == "-") for word in words]
    return (
        [word[: len(word) - sign] for word, sign in zip(words, minus, strict=True)],
        ["-" * sign + number for number, sign in zip(numbers, minus, strict=True)],
    )


def _refuse_other_wordings(
    files: list[Path], wordings: list[tuple[str, ...]], most: int | None
) -> None:
    """Words that recur may be units, signs or other objects; a caption of its own is harmless."""
    distinct = len(set(wordings))
    months = any(re.search(_MONTH, " ".join(wording)) for wording in set(wordings))
    if distinct > 1 and (distinct > most if most else months or distinct <= len(files) / 2):
        other = next(file for file, w in zip(files, wordings, strict=True) if w != wordings[0])
        raise InputError(
            f"{files[0]} and {other.name} differ in more than a number, so they may not be one "
            f"sequence; set data.time_format=number if they are, or else {_OR_A_TABLE}"
        )


def _refuse_rollover(files: list[Path], numbers: list[str]) -> None:
    width = len(numbers[0])
    if width > 2 and all(len(number) == width and number.isdecimal() for number in numbers):
        counts, top = sorted(map(int, numbers)), 10**width
        if counts[0] + top - counts[-1] <= top / 50 and np.diff(counts).max(initial=0) > 0.8 * top:
            raise _RolledOver(
                f"the counter in {files[0].parent} seems to start again after {counts[-1]}; set "
                f"data.time_format to exif, or to number if it does not, or {_OR_A_TABLE}"
            )


def _parsed(folders: _Folders, texts: list, time_format: str) -> Times:
    index = [str(file) for folder in folders for file in folder]
    cells = pd.Series(list(itertools.chain(*texts)), pd.Index(index, dtype=object), dtype=object)
    return parse_times(cells, time_format)


def _namesakes(folders: _Folders, times: Times) -> tuple[Path, Path] | None:
    """Two files of one folder that have the same time."""
    values = iter(times.values.tolist())
    for files in folders:
        first_at: dict[float, Path] = {}
        for file, time in zip(files, values, strict=False):
            if first_at.setdefault(time, file) is not file:
                return first_at[time], file
    return None


def _exif_times(files: list[Path]) -> Times | None:
    """None unless every file says when it was taken."""
    texts = list(itertools.takewhile(bool, map(images.time_taken, files)))
    if len(texts) < len(files):
        return None
    try:
        times = _parsed([files], [texts], "auto")
    except InputError:  # a camera whose clock was never set writes zeros
        return None
    return times._replace(notes=("t is the time in each photograph's EXIF data", *times.notes))
