"""What the first lines of a text table say about the rest: its separator, header and rows."""

import collections
import csv
import itertools
import re
from collections.abc import Collection, Iterable
from typing import NamedTuple

from interp_jax.errors import InputError

# It starts like a comment, but is a cell of a row.
SPREADSHEET_ERROR = r"#(?:N/A|REF!|VALUE!|DIV/0!|NAME\?|NUM!|NULL!)"
# In order of trust: a comma may be a decimal mark, and a space may be part of a name.
_SEPARATORS = ("\t", ";", ",", "|", " ")
_MARKED = re.compile(rf"\s*(?!{SPREADSHEET_ERROR})[#%]")
_MARK_ALONE = re.compile(r"\s*[#%]+(\s|$)")
_WORD, _HAS_DIGIT, _NUMBER = range(3)


class Layout(NamedTuple):
    separator: str
    header: list[str]  # empty if there is none
    start: int  # the number of lines above the rows
    sample: list[list[str]]  # the first rows
    usual: list[int]  # for each column, how much like a number its cells are
    min_columns: int
    labels: list[str] | list[int]  # the columns' names, or else their numbers

    def why_no_row(self, cells: list[str]) -> str | None:
        """Why a line's stripped cells are not data, or None if they are."""
        if not any(cells):
            return "empty"
        if self.header and cells[: len(self.header)] == self.header:
            return "the header again"
        if not _MARKED.match(cells[0]):
            return None
        widths = [len(self.header or self.usual), len(self.usual)]
        filled = [place for place, cell in enumerate(cells) if cell]
        if len(filled) < self.min_columns or len(cells) < min(widths) or filled[-1] >= max(widths):
            return "a comment"
        alone = bool(_MARK_ALONE.match(cells[0]))
        if self.header:
            prose = alone and (self.separator == " " or not _fits(cells[1:], self.usual[1:]))
        else:
            prose = alone or not _fits(cells, self.usual)
        return "a comment" if prose else None


def plain(name: object) -> str:
    """A column's name without its case, its spaces and any unit in brackets."""
    return re.sub(r"[\s_.-]|[(\[].*[)\]]", "", str(name)).casefold()


def split_line(line: str, separator: str) -> list[str]:
    line = line.replace("\t", " ").strip() if separator == " " else line
    stray = separator == "\t" and line.count('"') % 2
    reader = csv.reader([line], delimiter=separator, skipinitialspace=True)
    # The csv module refuses a very long cell, which is what a wrong separator makes of a wide row.
    cells = line.split(separator) if stray or separator not in line else next(reader, [])
    return [cell.strip() for cell in cells]


def usual_width(rows: Iterable[list[str]]) -> int:
    """The commonest number of cells. Later rows break a tie, since titles come first."""
    return collections.Counter(map(len, reversed(list(rows)))).most_common(1)[0][0]


def find_layout(lines: list[str], names: Collection[str], min_columns: int, path: object) -> Layout:
    """`names` and `min_columns` are as for `read_table`."""
    known = set(map(plain, names))
    separator, rows = _separated(lines, known, min_columns, path)
    lower_half = list(rows.values())[len(rows) // 2 :]
    columns = itertools.zip_longest(*lower_half, fillvalue="")
    usual = [min(map(_likeness, filter(None, cells)), default=_WORD) for cells in columns]
    header, start = _named_header(lines, separator, usual, known) or _unnamed_header(rows, usual)
    layout = Layout(separator, header, start, [], usual, min_columns, [])
    split = [split_line(line, separator) for line in lines]
    # The first rows may start with #, and so have had no say in where the rows start.
    while not header and start and _MARKED.match(lines[start - 1]):
        if layout.why_no_row(split[start - 1]):
            break
        start -= 1
    sample = [cells for cells in split[start:] if not layout.why_no_row(cells)]
    if not sample:
        raise InputError(f"{path} has a header but no rows")
    return layout._replace(start=start, sample=sample, labels=_labels(header, sample, path))


def _labels(header: list[str], sample: list[list[str]], path: object) -> list[str] | list[int]:
    """If every row runs past the header, its last name stands for a list."""
    widest = max(map(len, sample))
    if not header:
        return list(range(widest))
    if not all(any(cells[len(header) :]) for cells in sample):
        return header
    if widest == len(header) + 1 and len({row[0] for row in sample}) == len(sample):
        raise InputError(
            f"{path}: every row has one cell more than the header, so its names may be one column "
            "out, as with R's row names; give every column a name"
        )
    return header[:-1] + [f"{header[-1]} {k + 1}" for k in range(widest - len(header) + 1)]


def _likeness(cell: str) -> int:
    if re.match(r"[-+\N{MINUS SIGN}]?[.,]?\d", cell):
        return _NUMBER
    return _HAS_DIGIT if re.search(r"\d", cell) else _WORD


def _fits(cells: list[str], usual: list[int]) -> bool:
    """Whether there is a number wherever the rows have one."""
    pairs = zip(cells, usual, strict=False)
    return all(_likeness(cell) == _NUMBER for cell, kind in pairs if cell and kind == _NUMBER)


def _separated(
    lines: list[str], known: set[str], min_columns: int, path: object
) -> tuple[str, dict[int, list[str]]]:
    """The separator, and the cells of each line that is surely no comment, by its index."""
    filled = {i: line for i, line in enumerate(lines) if line.strip(' \t,;|"\r\n')}
    kept = {i: line for i, line in filled.items() if not _MARKED.match(line)}
    if len(kept) < 2:
        kept = {i: line for i, line in filled.items() if not _MARK_ALONE.match(line)}
    if not kept:
        raise InputError(f"{path} has no rows" + f" in its first {len(lines)} lines" * bool(lines))

    def gives_header(separator: str) -> bool:
        first = (split_line(line, separator) for line in itertools.islice(kept.values(), 5))
        counts = (len(known.intersection(map(plain, cells))) for cells in first)
        return separator != " " and max(counts) >= min_columns

    for separator in sorted(_SEPARATORS, key=gives_header, reverse=True):
        rows = {i: split_line(line, separator) for i, line in kept.items()}
        if usual_width(rows.values()) >= min_columns:
            return separator, rows
    raise InputError(
        f"{path} needs at least {min_columns} columns, separated by commas, semicolons, tabs or "
        f"spaces; line {max(kept) + 1} is {kept[max(kept)].strip()[:60]!r}"
    )


def _named_header(
    lines: list[str], separator: str, usual: list[int], known: set[str]
) -> tuple[list[str], int] | None:
    """The line with the most known names, and the index of the next."""
    best, found = 1.0, None
    for index, line in enumerate(lines):
        # NumPy writes its header as a comment.
        cells = split_line(re.sub(r"^[#%] *(?=\w)", "", line), separator)
        if _NUMBER in usual[: len(cells)] and all(cells) and _fits(cells, usual):
            continue  # a row, though it may join the nodes "from" and "to"
        count: float = len(known.intersection(map(plain, cells)))
        if len(cells) == len(usual) and count == 1:  # as in t,400,410, above the rows of a spectrum
            count += any(plain(c) in known for c, u in zip(cells, usual, strict=True) if u) * 0.5
        # A sentence may mention two columns, but it holds other words as well.
        sentence = (
            separator == " " and count < len(cells) and (count < 3 or len(cells) > len(usual))
        )
        if count > best and not sentence:
            best, found = count, (cells, index + 1)
    return found


def _unnamed_header(rows: dict[int, list[str]], usual: list[int]) -> tuple[list[str], int]:
    """The last row of words above the data, if it is as wide, and where the data starts."""
    above: list[str] = []
    below = 0
    for index, cells in rows.items():
        wordier = any(c and _likeness(c) < kind for c, kind in zip(cells, usual, strict=False))
        words = wordier and max(map(_likeness, cells)) < _NUMBER
        if not words and sum(map(bool, cells)) > 1:
            is_header = len(above) == len(cells) and sum(map(bool, above)) > 1
            return (above, below) if is_header else ([], index)
        above, below = cells, index + 1
    return above, below
