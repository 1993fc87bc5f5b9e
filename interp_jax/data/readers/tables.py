"""Text tables as people save them. `times.parse_times` reads a column of numbers or dates."""

import collections
import contextlib
import csv
import gzip
import io
import itertools
import os
import re
import warnings
import zlib
from collections.abc import Callable, Collection, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from jaxtyping import Bool

from interp_jax.errors import InputError

MAX_CHARACTERS = 2**29

# In order of trust: a comma may be a decimal mark, and a space may be part of a name.
_SEPARATORS = ("\t", ";", ",", " ")
_SAMPLE_LINES = 200
_BLOCK, _BLOCKS_A_PART = 2**18, 16
# It starts like a comment, but is a cell of a row.
SPREADSHEET_ERROR = r"#(?:N/A|REF!|VALUE!|DIV/0!|NAME\?|NUM!|NULL!)"
_IGNORED_LINE = re.compile(
    rf'\n(?:[ \t]*(?!{SPREADSHEET_ERROR})[#%][^\n]*|(?:[ \t,;]|"")*)(?=\n)'.encode()
)


def read_table(path: Path, names: Collection[str] = (), min_columns: int = 2) -> pd.DataFrame:
    """The cells of a UTF-8 table, gzipped or not, indexed by line number.

    Cells are stripped text, and "" where empty. A column is int64 only if that loses nothing, so
    `007` stays text. Empty rows, titles, and lines that start with # or % are left out.

    Args:
        path: the file.
        names: column names that the caller knows. A row with two of them is the header. Failing
            that, a row of words above numbers or dates is; or else the columns are 0, 1, 2...
        min_columns: the fewest columns that the caller can use.
    """
    blocks = _read(path)
    lines = [f"{line}\n" for line in blocks[0].split("\n", _SAMPLE_LINES)[:-1]]
    known = {_plain(name) for name in names}
    separator, rows = _split(lines, min_columns, path)
    header, start = _named_header(lines, separator, known) or _unnamed_header(rows)
    sample = [cells for line, cells in rows.items() if line >= start]
    if not sample:
        raise InputError(f"{path} has a header but no rows")
    blocks[0] = blocks[0].split("\n", start)[-1]
    kept, holds_data = zip(*_in_threads(_without_ignored, blocks), strict=True)
    del blocks
    width = max(len(header), *map(len, sample))
    table = _parse(kept, separator, width, sample, path)
    # Only a quoted cell that spans lines makes the rows fewer than the lines.
    numbers = np.flatnonzero(np.concatenate(holds_data))[: len(table)]
    table.index = pd.Index(numbers + start + 1, name="line")
    if header and width > len(header):
        surplus = table.iloc[:, len(header) :].ne("").any(axis=1)
        if surplus.any():
            raise InputError(
                f"{path}, line {surplus.idxmax()}: more cells than the header's {len(header)}; "
                f"put quotes round a cell that holds {separator!r}"
            )
        table = table.iloc[:, : len(header)]
    table.columns = pd.Index(header or range(width), dtype=object)  # plain str or int, not NumPy's
    table.attrs["path"] = str(path)
    return table


def find_column(table: pd.DataFrame, names: Sequence[str]) -> pd.Series | None:
    """The column with the earliest of `names`, whatever its case, spaces and underscores."""
    for name in names:
        found = [i for i, label in enumerate(table.columns) if _plain(str(label)) == _plain(name)]
        if len(found) > 1:
            raise InputError(f"{table.attrs['path']} has {len(found)} columns named {name}")
        if found:
            return table.iloc[:, found[0]]
    return None


def column(table: pd.DataFrame, names: Sequence[str]) -> pd.Series:
    """As `find_column`, for a column that must be there."""
    found = find_column(table, names)
    if found is None:
        raise InputError(
            f"{table.attrs['path']} needs a column named {' or '.join(names)}; "
            f"it has {', '.join(map(str, table.columns))}"
        )
    return found


def chosen_columns(table: pd.DataFrame, chosen: Sequence[str | int]) -> list[pd.Series]:
    """The columns that `data.columns` gives by name, or by number from 1."""
    path, width = table.attrs["path"], table.shape[1]
    if any(isinstance(name, int) and not 1 <= name <= width for name in chosen):
        raise InputError(f"data.columns is {chosen}, but {path} has columns 1 to {width}")
    return [table.iloc[:, c - 1] if isinstance(c, int) else column(table, [str(c)]) for c in chosen]


def bad_cell(cells: pd.Series, wrong: pd.Series, problem: str) -> InputError:
    """An error about the first of `cells` that is `wrong`."""
    line = wrong.idxmax()
    return InputError(f"{cells.attrs.get('path', 'table')}, line {line}: {cells[line]!r} {problem}")


def _plain(name: str) -> str:
    return re.sub(r"[\s_-]", "", name).casefold()


def _read(path: Path) -> list[str]:
    """Blocks of whole lines, each small enough to be scanned in the processor's cache."""
    opener = gzip.open if path.suffix.lower() == ".gz" else open
    blocks: list[str] = []
    try:
        with opener(path, "rt", encoding="utf-8-sig") as file:
            while block := file.read(_BLOCK) + file.readline(_BLOCK):
                blocks.append(block.removesuffix("\n") + "\n")
                if len(blocks) * _BLOCK > MAX_CHARACTERS or len(block) == 2 * _BLOCK:
                    limit = f"{MAX_CHARACTERS >> 20} MiB of text, {_BLOCK >> 10} KiB a line"
                    raise InputError(f"{path} is over the limit of {limit}")
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text; save it as CSV UTF-8") from error
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"cannot read {path}: {error}") from error
    return blocks or [""]


def _cells(line: str, separator: str) -> list[str]:
    line = line.replace("\t", " ").strip() if separator == " " else line
    cells = next(csv.reader([line[:100_000]], delimiter=separator, skipinitialspace=True), [])
    return [cell.strip() for cell in cells]


def _split(lines: list[str], min_columns: int, path: Path) -> tuple[str, dict[int, list[str]]]:
    """The separator, and the cells of each line that is not ignored, by its index."""
    kept = {
        i: line for i, line in enumerate(lines) if not _IGNORED_LINE.match(f"\n{line}".encode())
    }
    if not kept:
        raise InputError(f"{path} has no rows in its first {_SAMPLE_LINES} lines")
    for separator in _SEPARATORS:
        rows = {i: _cells(line, separator) for i, line in kept.items()}
        widths = collections.Counter(len(cells) for cells in reversed(rows.values()))
        if widths.most_common(1)[0][0] >= min_columns:
            return separator, rows
    raise InputError(
        f"{path} needs at least {min_columns} columns, separated by commas, semicolons, tabs or "
        f"spaces; line {max(kept) + 1} is {kept[max(kept)].strip()[:60]!r}"
    )


def _named_header(
    lines: list[str], separator: str, known: set[str]
) -> tuple[list[str], int] | None:
    """The header and the index of the next line. NumPy writes its header as a comment."""
    for index, line in enumerate(lines):
        cells = _cells(re.sub(r"^[#%] *(?=\w)", "", line), separator)
        matches = {_plain(cell) for cell in cells} & known
        # A title or a comment may mention two columns, but it holds other words as well.
        if len(matches) >= (max(2, len(cells)) if separator == " " else 2):
            return cells, index + 1
    return None


def _unnamed_header(rows: dict[int, list[str]]) -> tuple[list[str], int]:
    """The last row of words above the data, if it is as wide, and where the data starts."""

    def digits(cell: str) -> int:
        return 2 if re.match(r"[-+]?[.,]?\d", cell) else int(bool(re.search(r"\d", cell)))

    lower_half = list(rows.values())[len(rows) // 2 :]
    columns = itertools.zip_longest(*lower_half, fillvalue="")
    usual = [min(map(digits, filter(None, cells)), default=0) for cells in columns]
    above: list[str] = []
    for index, cells in rows.items():
        wordier = any(c and digits(c) < level for c, level in zip(cells, usual, strict=False))
        words = wordier and max(map(digits, cells)) < 2
        if not words and sum(map(bool, cells)) > 1:
            return (above if len(above) == len(cells) and sum(map(bool, above)) > 1 else []), index
        above = cells
    return above, max(rows) + 1


def _in_threads(function: Callable[[Any], Any], parts: Sequence[Any]) -> list[Any]:
    if len(parts) == 1:
        return [function(parts[0])]
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        return list(pool.map(function, parts))


def _without_ignored(text: str) -> tuple[bytes, Bool[np.ndarray, " lines"]]:
    """The lines that hold data, and which those are."""
    block = b"\n" + text.encode()
    codes = np.frombuffer(block, np.uint8)
    breaks = np.flatnonzero(codes == ord("\n"))[:-1]
    holds_data = np.ones(len(breaks), bool)
    if np.isin(codes[breaks + 1], list(b'\n \t,;"#%')).any():  # far quicker than the search
        ignored = [line.start() for line in _IGNORED_LINE.finditer(block)]
        holds_data[np.searchsorted(breaks, ignored)] = False
        block = _IGNORED_LINE.sub(b"", block)
    return block[1:], holds_data


def _has_padded_number(body: bytes) -> bool:
    """Whether any cell could be spelled like 007, -07 or +7."""
    codes = np.frombuffer(b"\n" + body, np.uint8)
    starts_cell = (codes[:-2] < ord("-")) | (codes[:-2] == ord(";"))
    padded = starts_cell & (codes[1:-1] == ord("0")) & (codes[2:] - np.uint8(ord("0")) < 10)
    signed = rb"\+(?<![\w.]\+)\d|-0(?<![\w.]-0)"
    return bool(padded.any() or ((b"+" in body or b"-" in body) and re.search(signed, body)))


def _parse(
    blocks: Sequence[bytes], separator: str, width: int, sample: list[list[str]], path: Path
) -> pd.DataFrame:
    def read(integers: list[int], at_once: int) -> pd.DataFrame:
        def part(start: int) -> pd.DataFrame:
            # pandas takes a table's width from its first row, so each part starts with the same.
            lead = [blocks[0].partition(b"\n")[0], b"\n"] if start else []
            return pd.read_csv(
                io.BytesIO(b"".join([*lead, *blocks[start : start + at_once]])),
                sep=r"\s+" if separator == " " else separator,
                names=range(width),
                dtype={i: str for i in range(width) if i not in integers},
                na_filter=False,
                skipinitialspace=True,
            ).iloc[1 if start else 0 :]

        with warnings.catch_warnings(action="ignore", category=pd.errors.DtypeWarning):
            return pd.concat(_in_threads(part, range(0, len(blocks), at_once)))

    columns = enumerate(itertools.zip_longest(*sample, fillvalue=""))
    integers = [i for i, cells in columns if all(re.fullmatch(r"-?\d+", cell) for cell in cells)]
    integers = [] if integers and any(_in_threads(_has_padded_number, blocks)) else integers
    # Large tables are mostly whole numbers, which can be cut at any line and parsed in parallel.
    if len(integers) == width and len(blocks) > _BLOCKS_A_PART:
        with contextlib.suppress(pd.errors.ParserError):
            table = read(integers, _BLOCKS_A_PART)
            if (table.dtypes == np.int64).all():
                return table
    try:
        table = read(integers, len(blocks))
        if any(table[i].dtype != np.int64 for i in integers):
            table = read([i for i in integers if table[i].dtype == np.int64], len(blocks))
    except pd.errors.ParserError as error:
        cause = str(error).rpartition("error: ")[2].strip().replace(" line ", " data row ")
        raise InputError(f"cannot read {path} as a table: {cause}") from error
    for i in table.columns[table.dtypes != np.int64]:
        table[i] = table[i].str.strip()
    return table
