"""Text tables as people save them. The first lines give the layout, and a library parses it."""

import contextlib
import csv
import gzip
import io
import itertools
import re
import warnings
import zlib
from collections.abc import Collection
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
from jaxtyping import Int

from interp_jax.data.readers import quotes
from interp_jax.data.readers.account import LeftOut, left_out, merged
from interp_jax.data.readers.cells import as_text, rewritten
from interp_jax.data.readers.table_layout import Layout, find_layout, split_line, usual_width
from interp_jax.errors import InputError

MAX_BYTES = 2**29
_SAMPLE_LINES = 200
_BLOCK = 2**22  # which is also the longest line
_CACHED_NUMBERS = 2**17  # so many stay in the processor's cache
_BOM = "\ufeff"
_TEXT = pd.ArrowDtype(pa.string())
_WHOLE = re.compile("0|-?[1-9][0-9]*")
_SINGLE_SPACES = ((r"[ \t]{2,}|\t", " "), (r"(?m)^ ", ""))

_Read = tuple[pd.DataFrame, LeftOut]  # the rows, and an account of the other lines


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
        with (gzip.open if path.suffix.lower() == ".gz" else open)(path, "rb") as file:
            file.seek(MAX_BYTES)  # which unpacks that much, but keeps none of it
            if file.read(1):
                raise InputError(f"{path} is over the limit of {MAX_BYTES >> 20} MiB of text")
            file.seek(0)
            text = io.TextIOWrapper(file, "utf-8", newline="")
            head = list(itertools.islice(iter(lambda: text.readline(_BLOCK), ""), _SAMPLE_LINES))
            layout = find_layout([s.removeprefix(_BOM) for s in head], names, min_columns, path)
            above = "".join(head[: layout.start])
            if not (found := _tidy_table(file, head, layout, path)):
                file.seek(len(above.encode()))
                found = _any_table(file.read().removeprefix(_BOM.encode()), layout, path)
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text; save it as CSV UTF-8") from error
    except (OSError, EOFError, zlib.error, csv.Error, pa.ArrowInvalid) as error:
        raise InputError(f"cannot read {path} as a table: {error}") from error
    table, skipped = found
    account = left_out(layout.start - bool(layout.header), "line", "above the table") + skipped
    table.columns = pd.Index(layout.labels, dtype=object)  # plain str or int, not NumPy's
    table.attrs = {"path": str(path), "above": above.removeprefix(_BOM), "left_out": account}
    return table


def _tidy_table(file: io.IOBase, head: list[str], layout: Layout, path: Path) -> _Read | None:
    """The table, if every line is a row that needs no cleaning, as in most large files.

    pandas parses those far faster, but reads 007 as 7 and passes over empty lines. So its result
    stands only if the cells, written plainly, would end just where the file does.
    """
    width, lines = len(layout.labels), [line.rstrip("\r\n") for line in head[layout.start :]]
    if lines != [layout.separator.join(row) for row in layout.sample if len(row) == width]:
        return None
    texts = [k for k in range(width) if not all(_WHOLE.fullmatch(row[k]) for row in layout.sample)]
    try:
        with warnings.catch_warnings(action="ignore", category=pd.errors.DtypeWarning):
            table = pd.read_csv(
                path,
                sep=layout.separator,
                header=None,
                skiprows=layout.start,
                dtype=dict.fromkeys(texts, _TEXT),
                na_filter=False,
                quoting=csv.QUOTE_NONE,
            )
    except ValueError:
        return None
    ending = len(head[layout.start]) - len(lines[0])
    size = len("".join(head[: layout.start]).encode()) + len(table) * (width - 1 + ending)
    for label, (_, cells) in zip(layout.labels, table.items(), strict=False):
        if cells.dtype == np.int64:
            size += _digits(cells.to_numpy())
        elif cells.dtype == _TEXT and not _doubtful(cells := cells.str.strip(), label).any():
            size += pc.sum(pc.binary_length(as_text(cells))).as_py()
        else:
            return None
    file.seek(size - ending - 1)
    last, *after = file.read().splitlines() or [b""]
    if len(last) != 1 or any(after):
        return None
    table.index += layout.start + 1
    return table, left_out(len(after), "line", "empty")


def _digits(numbers: Int[np.ndarray, " rows"]) -> int:
    """The length of the numbers' plain spellings, with any minus signs."""
    total = 0
    for block in np.split(numbers, range(_CACHED_NUMBERS, len(numbers), _CACHED_NUMBERS)):
        if (least := block.min()) < 0:
            total, block, least = total + int(np.count_nonzero(block < 0)), abs(block), 0
        fewest, most = len(str(least)), len(str(block.max()))
        longer = (np.count_nonzero(block >= 10**digits) for digits in range(fewest, most))
        total += fewest * len(block) + int(sum(longer))
    return total


def _doubtful(cells: pd.Series, label: object) -> pd.Series:
    """An empty cell sorts before &, and so does one that starts with #, % or a quote."""
    return cells.lt("&") | cells.eq(label if isinstance(label, str) else "")


def _any_table(body: bytes, layout: Layout, path: Path) -> _Read:
    """Sorts the lines into rows, which are brought to the table's width, and others."""
    table, uneven = _parsed(body, layout, path)
    width, account, kept = len(layout.labels), [], {}
    doubtful = _doubtful(table[0], layout.labels[0])
    for surplus in table.columns[width:]:
        doubtful |= table[surplus].ne("")
    odd = zip(table.index[doubtful], table[doubtful].to_numpy().tolist(), strict=True)
    for line, cells in sorted([*odd, *uneven.items()]):
        if why := layout.why_no_row(cells):
            account += left_out(1, "line", why)
        elif any(cells[width:]):
            raise InputError(
                f"{path}, line {line}: more cells than the table's {width}; put quotes round a "
                f"cell that holds {layout.separator!r}"
            )
        else:
            kept[line] = (cells + [""] * width)[:width]
    table = pd.concat([table[~doubtful], pd.DataFrame(kept.values(), list(kept), dtype=_TEXT)])
    table = table.sort_index().reindex(columns=range(width)).astype(_TEXT).fillna("")
    return table.apply(_typed), merged(account)


def _parsed(body: bytes, layout: Layout, path: Path) -> tuple[pd.DataFrame, dict[int, list[str]]]:
    """The stripped cells of the lines of the usual width, and those of the others, by line."""
    body.decode()  # to tell a wrong encoding from any other fault
    if layout.separator == " ":
        body = rewritten(pa.array([body], pa.large_binary()), _SINGLE_SPACES)[0].as_py()
    quoting = b'"' in body and quotes.enclose_cells(body, layout, path)
    names = [str(k) for k in range(usual_width(layout.sample))]
    uneven = {}

    def set_aside(row: pa.csv.InvalidRow) -> str:
        uneven[layout.start + row.number] = split_line(row.text, layout.separator)
        return "skip"

    columns = pa.csv.read_csv(
        pa.BufferReader(body),
        # pyarrow knows a row's number only on one thread.
        pa.csv.ReadOptions(column_names=names, use_threads=False, block_size=_BLOCK),
        pa.csv.ParseOptions(
            delimiter=layout.separator,
            quote_char=quoting and '"',
            newlines_in_values=quoting,
            ignore_empty_lines=False,
            invalid_row_handler=set_aside,
        ),
        pa.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
    ).columns
    lines = (pd.RangeIndex(len(columns[0]) + len(uneven)) + layout.start + 1).drop(list(uneven))
    if b'"' in body:
        quotes.refuse_swallowed_rows(columns, lines, layout, path)
        columns = [quotes.removed(column, quoting) for column in columns]
    stripped = (pd.arrays.ArrowExtensionArray(pc.utf8_trim_whitespace(c)) for c in columns)
    return pd.DataFrame(dict(enumerate(stripped)), lines), uneven


def _typed(cells: pd.Series) -> pd.Series:
    with contextlib.suppress(pa.ArrowInvalid):
        as_text(cells.iloc[:_SAMPLE_LINES]).cast(pa.int64())  # a cast that fails is slow
        numbers = as_text(cells).cast(pa.int64())
        if numbers.cast(pa.string()).equals(as_text(cells)):
            return pd.Series(np.asarray(numbers), cells.index)
    return cells
