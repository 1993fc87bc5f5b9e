"""Text tables as people save them, parsed by pyarrow."""

import collections
import contextlib
import gzip
import io
import itertools
import re
import zlib
from collections.abc import Collection
from concurrent.futures import ThreadPoolExecutor
from csv import Error as CsvError
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from jaxtyping import Bool, Int
from pyarrow import csv

from interp_jax.data.readers.account import left_out
from interp_jax.data.readers.table_layout import Layout, find_layout, split_line, usual_width
from interp_jax.errors import InputError

MAX_BYTES = 2**29
_SAMPLE_LINES = 200
_BLOCK = 2**22  # which is also the longest line


def read_table(path: Path, names: Collection[str] = (), min_columns: int = 2) -> pd.DataFrame:
    """The cells of a UTF-8 table, gzipped or not, indexed by line number.

    Cells are stripped text, and "" where empty. A column is int64 only if that loses nothing, so
    `007` stays text. The table's `attrs` hold its `path`, the text `above` its rows, and an account
    of the lines that were `left_out`.

    Args:
        path: the file.
        names: column names that the caller knows. A row with two of them is the header. Failing
            that, a row of words above numbers or dates is; or else the columns are 0, 1, 2...
        min_columns: the fewest columns that the caller can use.
    """
    try:
        content = _read(path)
        text = io.TextIOWrapper(io.BytesIO(content), "utf-8", newline="")
        first = list(itertools.islice(iter(lambda: text.readline(_BLOCK), ""), _SAMPLE_LINES))
        layout = find_layout(first, names, min_columns, path)
        above = "".join(first[: layout.start])
        labels = _labels(layout, path)
        skipped: collections.Counter[str] = collections.Counter()
        skipped["above the table"] = layout.start - bool(layout.header)
        cells, lines = _parse(content, len(above.encode()), layout, len(labels), skipped, path)
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text; save it as CSV UTF-8") from error
    except (OSError, EOFError, zlib.error, CsvError, pa.ArrowInvalid) as error:
        raise InputError(f"cannot read {path} as a table: {error}") from error
    del content, text
    with ThreadPoolExecutor() as pool:
        columns = list(pool.map(_typed, cells.columns))
        if not pa.types.is_integer(columns[0].type):
            rows = _are_rows(cells, columns[0], layout, skipped)
            if not rows.all():
                columns, lines = list(pool.map(_typed, cells.filter(rows).columns)), lines[rows]
        table = pd.DataFrame(dict(enumerate(pool.map(_to_pandas, columns))), copy=False)
    table.index = lines.rename("line")
    for surplus in table.columns[len(labels) :]:
        if (filled := table.pop(surplus).ne("")).any():
            raise _too_wide(path, filled.idxmax(), len(labels), layout)
    table.columns = pd.Index(labels, dtype=object)  # plain str or int, not NumPy's
    account = [entry for why, count in skipped.items() for entry in left_out(count, "line", why)]
    table.attrs = {"path": str(path), "above": above, "left_out": account}
    return table


def _read(path: Path) -> bytes:
    with (gzip.open if path.suffix.lower() == ".gz" else open)(path, "rb") as file:
        file.seek(MAX_BYTES)  # which unpacks that much, but keeps none of it
        if file.read(1):
            raise InputError(f"{path} is over the limit of {MAX_BYTES >> 20} MiB of text")
        file.seek(0)
        content = file.read()
    return content.removeprefix("\ufeff".encode())


def _labels(layout: Layout, path: Path) -> list[str] | list[int]:
    """The columns' names. If every row runs past the header, its last name stands for a list."""
    header, widest = layout.header, max(map(len, layout.sample))
    if not header:
        return list(range(widest))
    if not all(any(cells[len(header) :]) for cells in layout.sample):
        return header
    if widest == len(header) + 1 and len({row[0] for row in layout.sample}) == len(layout.sample):
        raise InputError(
            f"{path}: every row has one cell more than the header, so its names may be one column "
            "out, as with R's row names; give every column a name"
        )
    return header[:-1] + [f"{header[-1]} {k + 1}" for k in range(widest - len(header) + 1)]


def _too_wide(path: Path, line: object, width: int, layout: Layout) -> InputError:
    return InputError(
        f"{path}, line {line}: more cells than the table's {width}; put quotes round a cell that "
        f"holds {layout.separator!r}"
    )


def _parse(
    content: bytes,
    offset: int,
    layout: Layout,
    width: int,
    skipped: collections.Counter[str],
    path: Path,
) -> tuple[pa.Table, pd.Index]:
    """At least `width` columns, from byte `offset` on, and each row's line."""
    body, first_line = pa.py_buffer(content)[offset:], layout.start + 1
    if layout.separator == " ":
        body = _single_spaced(body)
    has_quotes = content.find(b'"', offset) >= 0
    quoting = has_quotes and _quotes_enclose_cells(body, layout, path)
    names = [str(k) for k in range(usual_width(layout.sample))]
    uneven: list[csv.InvalidRow] = []

    def set_aside(row: csv.InvalidRow) -> str:
        uneven.append(row)
        return "skip"

    def read(kind: pa.DataType, even: bool = True) -> pa.Table:
        return csv.read_csv(
            pa.BufferReader(body),
            csv.ReadOptions(column_names=names, use_threads=even, block_size=_BLOCK),
            csv.ParseOptions(
                delimiter=layout.separator,
                quote_char=quoting and '"',
                newlines_in_values=quoting,
                ignore_empty_lines=False,
                invalid_row_handler=None if even else set_aside,
            ),
            csv.ConvertOptions(column_types=dict.fromkeys(names, kind), null_values=[]),
        )

    # The largest tables hold only whole numbers, which are far quicker to parse as such.
    if width == len(names) and all(cell.isdecimal() for row in layout.sample for cell in row):
        with contextlib.suppress(pa.ArrowInvalid):
            numbers = [column.to_numpy() for column in read(pa.int64()).columns]
            lines = pd.RangeIndex(first_line, first_line + len(numbers[0]))
            ending = 2 if content.find(b"\r\n", offset, offset + _BLOCK) >= 0 else 1
            marks = len(lines) * (width - 1 + ending) - ending * (content[-1:] not in b"\r\n")
            if sum(map(_characters, numbers)) + marks == len(body):  # so none was written 007
                return pa.table(numbers, names), lines
    try:
        cells = read(pa.string())
    except pa.ArrowInvalid:
        content.decode()
        cells = read(pa.string(), even=False)  # pyarrow knows a row's number only on one thread
    for k in range(len(names), width):
        cells = cells.append_column(str(k), pa.repeat("", len(cells)))
    lines = pd.RangeIndex(first_line, first_line + len(cells) + len(uneven))
    if uneven:
        cells, lines = _with_uneven_rows(cells, lines, uneven, layout, skipped, path)
    if has_quotes:
        _refuse_swallowed_rows(cells, lines, layout.separator, path)
        # pyarrow takes a quote for text if a space comes before it.
        enclosed = r'^\s+"(.*)"\s*$' if quoting else r'^\s*"([^"]*)"\s*$'
        bare = [pc.replace_substring_regex(column, enclosed, r"\1") for column in cells.columns]
        cells = pa.table(bare, cells.column_names)
    return cells, lines


def _single_spaced(body: pa.Buffer) -> pa.Buffer:
    text = pa.array([body.to_pybytes()], pa.large_binary())
    text = pc.replace_substring_regex(text, r"[ \t]{2,}|\t", " ")
    return pc.replace_substring_regex(text, r"(?m)^ ", "")[0].as_buffer()


def _quotes_enclose_cells(body: pa.Buffer, layout: Layout, path: Path) -> bool:
    """If they do not, they are text between tabs, where no cell needs them, and else an error."""
    ends = re.escape(layout.separator) + r"\r\n"
    cell = rf'(?:"(?:[^"]|"")*" *|[^"{ends}][^{ends}]*|)'
    cells, text = rf"^(?:{cell}[{ends}])*{cell}$", body.to_pybytes()
    if pc.match_substring_regex(pa.array([text], pa.large_binary()), cells)[0].as_py():
        return True
    if layout.separator == "\t":
        return False
    sound = pc.match_substring_regex(pa.array(text.splitlines(), pa.large_binary()), cells)
    raise InputError(
        f"cannot read {path}: line {layout.start + 1 + pc.index(sound, False).as_py()} has a stray "
        'quote; put quotes round that cell, and write each quote inside it as ""'
    )


def _refuse_swallowed_rows(cells: pa.Table, lines: pd.Index, separator: str, path: Path) -> None:
    """Two stray quotes in one column make a single cell of the rows between them."""
    for column in cells.columns:
        breaks = pc.count_substring(column, "\n").to_numpy()
        if breaks.any():
            separators = pc.count_substring(column, separator).to_numpy()
            if (rows := (breaks > 0) & (separators == breaks * (cells.num_columns - 1))).any():
                problem = "a quote opens here and closes some rows later; remove both"
                raise InputError(f"{path}, line {lines[rows][0]}: {problem}")


def _with_uneven_rows(
    cells: pa.Table,
    lines: pd.Index,
    uneven: list[csv.InvalidRow],
    layout: Layout,
    skipped: collections.Counter[str],
    path: Path,
) -> tuple[pa.Table, pd.Index]:
    """Puts back, padded to the table's width, those rows of another width that are data."""
    width, rows = cells.num_columns, {}
    for row in uneven:
        line, split = lines[row.number - 1], split_line(row.text, layout.separator)
        if why := layout.why_no_row(split):
            skipped[why] += 1
        elif any(split[width:]):
            raise _too_wide(path, line, width, layout)
        else:
            rows[line] = (split + [""] * width)[:width]
    lines = lines.delete([row.number - 1 for row in uneven])
    if not rows:
        return cells, lines
    more = pa.table(list(map(list, zip(*rows.values(), strict=True))), schema=cells.schema)
    lines = lines.append(pd.Index(list(rows)))
    order = lines.argsort()
    return pa.concat_tables([cells, more]).take(order), lines[order]


def _are_rows(
    cells: pa.Table, first: pa.ChunkedArray, layout: Layout, skipped: collections.Counter[str]
) -> Bool[np.ndarray, " rows"]:
    """Which lines of a row's width are data. Only a line's `first` cell can raise a doubt."""
    # An empty cell sorts before &, and so does one that starts with # or %.
    doubtful = pc.or_(pc.less(first, "&"), pc.equal(first, (layout.header or [""])[0]))
    rows = ~doubtful.to_numpy()
    lines = cells.filter(doubtful).to_pylist()
    reasons = [layout.why_no_row([cell.strip() for cell in line.values()]) for line in lines]
    rows[~rows] = [why is None for why in reasons]
    skipped.update(filter(None, reasons))
    return rows


def _typed(column: pa.ChunkedArray) -> pa.ChunkedArray:
    whole = column if pa.types.is_integer(column.type) else _whole_numbers(column)
    if whole is None:
        column = pc.utf8_trim_whitespace(column)
        whole = _whole_numbers(column)
    return column if whole is None else whole


def _whole_numbers(column: pa.ChunkedArray) -> pa.ChunkedArray | None:
    try:
        column[:_SAMPLE_LINES].cast(pa.int64())  # a cast that fails is slow
        numbers = column.cast(pa.int64()).to_numpy()
    except pa.ArrowInvalid:
        return None
    exact = _characters(numbers) == pc.sum(pc.binary_length(column)).as_py()
    return pa.chunked_array([numbers]) if exact else None


def _characters(numbers: Int[np.ndarray, " rows"]) -> int:
    """The length of the numbers' plain spellings. pyarrow also takes longer ones, such as 007."""
    negative = np.count_nonzero(numbers < 0)
    sizes = abs(numbers) if negative else numbers
    least, most = (len(str(size)) for size in (sizes.min(initial=10**18), sizes.max(initial=0)))
    longer = sum(np.count_nonzero(sizes >= 10**digits) for digits in range(least, most))
    return int(negative + least * len(numbers) + longer)


def _to_pandas(column: pa.ChunkedArray) -> np.ndarray | pd.arrays.ArrowStringArray:
    if pa.types.is_integer(column.type):
        return column.to_numpy()
    return pd.arrays.ArrowStringArray(column)
