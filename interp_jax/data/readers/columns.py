"""Which of a table's columns hold the time, the object and the split, and which are left out."""

import re
from collections.abc import Collection, Iterable, Sequence

import numpy as np
import pandas as pd
from jaxtyping import Shaped

from interp_jax.data.readers.account import LeftOut, left_out, listed
from interp_jax.data.readers.cells import as_text, matches, refuse_cells
from interp_jax.data.readers.dates import MONTH
from interp_jax.data.readers.ids import merged_cases
from interp_jax.data.readers.table_layout import plain
from interp_jax.data.readers.times import Times, parse_times
from interp_jax.data.splits import SPLIT_NAMES
from interp_jax.errors import InputError

GROUP_NAMES = ("group", "object", "sequence", "subject")
_OTHER_GROUPS = "obj|seq|patient|participant|person|animal|trial|video|clip|scene|series|track"
_GROUP_LIKE = re.compile(f"({'|'.join(GROUP_NAMES)}|{_OTHER_GROUPS})(id|name|no|nr|num|number)?|id")
_MOMENT = "(start|begin|end|stop|first|last|created?|sent|event)"
_TIME_LIKE = re.compile(
    rf".*(timestamp|datetime)|{_MOMENT}(time|date|at)|(time|date)({_MOMENT}|\d)?|"
    "(year|quarter|month|week|day|hour|minute|second)s?"
)
_BARE_CLOCK = r"\d|([01]?\d|2[0-3])?[0-5]\d([0-5]\d)?"
_CLOCK = r"\d\d?:\d\d.{0,18}|\d\d?([.h]\d\d)?\W?[ap]\.?m\.?"
_DATE = rf"(\d{{1,4}}[-/.] ?\d\d?[-/.] ?\d{{1,4}}|.{{0,15}}\b({MONTH})\b.{{0,6}}\d\d)([ T,].*)?"
_ZONE = ("timezone", "tz", "zone", "utc_offset")
_SAMPLE = 50


class Columns:
    """Hands out the columns of a `read_table` table, and remembers which have been used."""

    def __init__(self, table: pd.DataFrame, advice: str) -> None:
        """`advice` tells the user how to choose the columns, should that be unclear."""
        self.table, self.path, self.advice = table, table.attrs["path"], advice
        self.has_header = not isinstance(table.columns[0], int)
        # Columns that are empty all the way down come from trailing separators.
        self._unused = [k for k in range(table.shape[1]) if _is_filled(table.iloc[:, k])]
        self._empty = list(filter(None, table.columns.delete(self._unused))) * self.has_header

    def unused(self) -> list[pd.Series]:
        return [self.table.iloc[:, k] for k in self._unused]

    def use(self, *used: pd.Series) -> pd.Series:
        """Marks some columns as used, and returns the first."""
        names, labels = {cells.name for cells in used}, self.table.columns
        self._unused = [k for k in self._unused if labels[k] not in names]
        return used[0]

    def find(self, names: Iterable[str]) -> pd.Series | None:
        """The column with the earliest of `names`, whatever its case, spaces and underscores."""
        for name in names:
            found = [k for k, label in enumerate(self.table.columns) if plain(label) == plain(name)]
            exact = [k for k in found if self.table.columns[k] == name]
            if len(found) > 1 and len(exact) != 1:
                raise InputError(f"{self.path} has {len(found)} columns named {name}")
            if found:
                return self.table.iloc[:, (exact or found)[0]]
        return None

    def named(self, names: Sequence[str]) -> pd.Series:
        """Uses a column that must be there."""
        if (found := self.find(names)) is None:
            raise InputError(
                f"{self.path} needs a column named {' or '.join(names)}; it has "
                f"{listed(self.table.columns, 12)}; {self.advice}"
            )
        return self.use(found)

    def chosen(self, choice: str | int) -> pd.Series:
        """Uses an entry of `data.columns`: a name, a number from 1, or several joined by +."""
        if isinstance(choice, int):
            width = self.table.shape[1]
            if not 1 <= choice <= width:
                raise InputError(f"data.columns has {choice}; {self.path} has columns 1 to {width}")
            return self.use(self.table.iloc[:, choice - 1])
        if "+" not in str(choice) or self.find([choice]) is not None:
            return self.named([str(choice)])
        parts = [part.strip() for part in choice.split("+")]
        return _joined([self.chosen(int(part) if part.isdigit() else part) for part in parts])

    def time(
        self, names: Sequence[str], time_format: str, group: pd.Series | None = None
    ) -> tuple[pd.Series, Times]:
        """Uses the time, which may be split over columns. Any second time must agree with it."""
        found = [cells for cells in self.unused() if is_time(cells, names)]
        parts = self._parts(found)
        if len(parts) < 2:
            parts = found if len(found) == 1 else [self.named(names)]
        zone = self.find(_ZONE)
        unzoned = _all(parts[-1], r"(.*[ T])?\d\d?:[\d:.]+ ?([ap]m)?|[ap]m")
        if zone is not None and unzoned and zone.nunique() > 1:
            parts.append(zone)
        self.use(*parts)
        cells = _joined(parts) if parts[1:] else parts[0]
        times = parse_times(cells, time_format)
        if plain(cells.name) == "t":  # whoever names a column t has chosen it
            return cells, times
        for other in (cells for cells in self.unused() if is_time(cells, names)):
            if not _follows(times, other, time_format, group):
                raise InputError(
                    f"{self.path} has two times, {cells.name} and {other.name}, that do not run in "
                    f"step; {self.advice}, joining parts of one time as in date+hour"
                )
        return cells, times

    def _parts(self, found: list[pd.Series]) -> list[pd.Series]:
        """The columns that spell one time between them, in order."""
        by_name = {plain(cells.name): cells for cells in found}

        def leading(*names: str) -> list[pd.Series]:
            count = next((k for k, name in enumerate(names) if name not in by_name), len(names))
            return [by_name[name] for name in names[:count]]

        days = [c for c in found if _all(c, _DATE + r"|\d{8}") and not _all(c, r".*\d:\d\d.*")]
        clocks = [cells for cells in found if _all(cells, _CLOCK)]
        # Beside a date, a time of 2300 is eleven at night.
        time = by_name.get("time")
        if time is not None and _all(time, _BARE_CLOCK, None) and not _all(time, r"\d{1,3}", None):
            clocks.append(time)
        date = days if len(days) == 1 else leading("year", "month", "day")
        clock = clocks if len(clocks) == 1 else leading("hour", "minute", "second")
        whole = len(date) == 3 or len(days) == 1
        if not whole or len(found) > len(date) + len(clock):
            return date if len(found) == len(date) else []
        half = self.find(["am_pm", "am/pm"]) if clock else None
        return [*date, *clock, *([] if half is None else [half])]

    def group(self) -> pd.Series | None:
        """Uses the column of objects, if one has a name such as group or subject_id."""
        found = self.find(GROUP_NAMES)
        if found is None:
            # An id that differs in every row numbers the rows.
            alike = [c for c in self.unused() if is_group_name(c.name) and not c.is_unique]
            found = alike[0] if alike else None
        return None if found is None else self.use(found)

    def object_names(
        self, cells: pd.Series | None, id_case: str
    ) -> tuple[Shaped[np.ndarray, " rows"], list[str]]:
        """Each row's object, from a column or from none, and a note if that is not named group."""
        if cells is None:
            return np.full(len(self.table), "all"), []
        refuse_cells(cells, cells.eq(""), "is empty; every row needs a group")
        names = cells.to_numpy(str)
        spellings, spelling = np.unique(names, return_inverse=True)
        number, _ = merged_cases(pd.Series(spellings).str.normalize("NFKC"), id_case, self.path)
        first = np.unique(number, return_index=True)[1]
        label = self.label(cells)
        notes = [f"objects from the column {label}"] * (plain(label) != "group")
        return spellings[first][number][spelling], notes

    def label(self, cells: pd.Series) -> str:
        """A column's name or, with no header, its number from 1."""
        return str(cells.name or "unnamed" if self.has_header else cells.name + 1)

    def split(self) -> Shaped[np.ndarray, " rows"] | None:
        """Uses the column named split, or any other that holds only the names of splits."""
        names = "|".join(SPLIT_NAMES)
        cells = self.find(["split"])
        if cells is None:
            cells = next((cells for cells in self.unused() if _all(cells, names, None)), None)
        if cells is None:
            return None
        splits = self.use(cells).astype(str).str.lower().map(SPLIT_NAMES)
        refuse_cells(cells, splits.isna(), "is not train, validation or test")
        return splits.to_numpy(str)

    def refuse_hidden_objects(
        self, group: pd.Series | None, t: np.ndarray, others: Iterable[pd.Series]
    ) -> None:
        """Refuses if one of `others` may tell apart objects that would be read as one."""
        objects = np.zeros(len(t), int) if group is None else pd.factorize(group)[0]
        repeated = pd.DataFrame({"object": objects, "t": t}).duplicated().any()
        for cells in others:
            parts = len(pd.DataFrame({"object": objects, "part": cells.array}).drop_duplicates())
            divides = objects.max() + 1 < parts <= len(t) / 3 and not cells.eq("").any()
            if divides and (group is None or repeated or is_group_name(cells.name)):
                raise InputError(
                    f"{self.path} has a column {cells.name!r} that may tell objects apart; "
                    f"{self.advice}, joining parts of one name as in subject+trial"
                )

    def left_out(self) -> LeftOut:
        """The table's own account of its lines, and the columns that were never used."""
        names = list(map(self.label, self.unused()))
        return [
            *self.table.attrs["left_out"],
            *left_out(len(names), "column", f"not used: {listed(names)}"),
            *left_out(len(self._empty), "column", f"empty: {listed(self._empty)}"),
        ]


def is_group_name(name: object) -> bool:
    """Whether a column or an array of this name would hold objects, as subject_id would."""
    return bool(
        _GROUP_LIKE.fullmatch(plain(name)) or re.search(r"[_ .](?i:id)$|[a-z]I[dD]$", str(name))
    )


def known_names(*names: Iterable[object]) -> list[str]:
    """For `read_table`: every name in some lists, among them `data.columns`."""
    return [part for group in names for name in group for part in str(name).split("+")]


def _is_filled(cells: pd.Series) -> bool:
    return cells.dtype.kind == "i" or bool(cells.ne("").any())


def _all(cells: pd.Series, pattern: str, rows: int | None = _SAMPLE) -> bool:
    if not re.fullmatch(pattern, str(cells.iloc[0]), re.IGNORECASE):  # quick, for wide tables
        return False
    return bool(matches(as_text(cells.iloc[:rows]), f"(?i){pattern}").all())


def is_time(cells: pd.Series, names: Collection[str]) -> bool:
    """By its name, which may be among `names`, or by cells that hold dates or times of day."""
    name = plain(cells.name)
    named = name in map(plain, names) or _TIME_LIKE.fullmatch(name)
    return bool(named) or _all(cells, f"{_DATE}|{_CLOCK}")


def _joined(parts: list[pd.Series]) -> pd.Series:
    def text(cells: pd.Series) -> pd.Series:
        # As numbers, 05 and 0950 have lost their first digit.
        width = len(str(cells.max())) if cells.dtype.kind == "i" else 0
        return cells.astype(str).str.zfill(width + width % 2)

    joined = text(parts[0]).str.cat([text(cells) for cells in parts[1:]], sep=" ").str.strip()
    joined.attrs = parts[0].attrs
    return joined.rename("+".join(str(cells.name) for cells in parts))


def _follows(times: Times, other: pd.Series, time_format: str, group: pd.Series | None) -> bool:
    """Whether `other` adds nothing: within an object it never falls, nor rises while t stands."""
    try:
        second = parse_times(other, time_format).values
    except InputError:
        return _all(other, r"\D*")  # such as the names of weekdays
    objects = np.zeros(len(second), int) if group is None else pd.factorize(group)[0]
    order = np.lexsort((second, times.values, objects))
    same, step, rise = (np.diff(values[order]) for values in (objects, times.values, second))
    return not ((same == 0) & ((rise < 0) | ((step == 0) & (rise > 0)))).any()
