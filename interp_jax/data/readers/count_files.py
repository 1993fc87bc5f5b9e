"""Count matrices: the DEF text format, a table of user, item and count, or a sparse matrix."""

import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import scipy.io
import scipy.sparse
from jaxtyping import Float

from interp_jax.counts import Counts, check_size
from interp_jax.data.readers.account import left_out
from interp_jax.data.readers.cells import as_text, matches, refuse_cells
from interp_jax.data.readers.columns import Columns, known_names
from interp_jax.data.readers.ids import numbered
from interp_jax.data.readers.options import Fields, ReadOptions
from interp_jax.data.readers.tables import MAX_BYTES, read_table
from interp_jax.data.readers.times import parse_numbers
from interp_jax.errors import InputError

_VOCABULARY = ("vocab.dat", "vocab.txt")
_ROW = ("user", "user_id", "document", "doc", "doc_id", "row")
_COLUMN = ("item", "item_id", "movie_id", "word", "word_id", "term", "column")
_COUNT = ("count", "counts", "plays", "clicks", "rating", "value", "n")
_ADVICE = (
    "set data.columns to the names or numbers (from 1) of the user, the item and, if there is one, "
    "the count"
)


def read_counts(path: Path, options: ReadOptions) -> Fields:
    """The arguments of `Sequences`."""
    if path.is_dir():
        found = [
            f
            for f in path.iterdir()
            if f.suffix.lower() == ".dat" and f.name.lower() not in _VOCABULARY
        ]
        if len(found) != 1:
            raise InputError(f"{path} holds {len(found)} .dat files of counts; name one file")
        (path,) = found
    name = path.name.lower()
    if name.endswith(".dat"):
        return _documents(path)
    if name.endswith((".npz", ".mtx", ".mtx.gz")):
        return {"x": _sparse(path), "source": path.name}
    return _table(path, options.columns, options.id_case)


def _text(path: Path) -> str:
    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"{path} is larger than the limit of {MAX_BYTES >> 20} MiB")
    try:
        return path.read_text("utf-8-sig")
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text; save it as UTF-8") from error


def _vocabulary(path: Path) -> list[str] | None:
    """A word a line, in a file beside the counts."""
    files = sorted(f for f in path.parent.iterdir() if f.name.lower() in _VOCABULARY)
    return (
        [word for line in _text(files[0]).splitlines() if (word := line.strip())] if files else None
    )


def _documents(path: Path) -> Fields:
    """`documents words`, and for each document `id entries` and that many pairs `word count`."""
    try:
        numbers = np.array(_text(path).split(), np.int64)
        rows, words = numbers[:2].tolist()
    except (ValueError, OverflowError) as error:
        cause = "" if "unpack" in str(error) else f": {error}"
        raise InputError(
            f"{path} must hold whole numbers, from `documents words` on{cause}"
        ) from error
    check_size(rows, words, 0)
    pairs: list[np.ndarray] = []
    start, owners = 2, []
    while start < len(numbers):
        row, entries = numbers[start], numbers[start + 1] if start + 1 < len(numbers) else -1
        stop = start + 2 + 2 * int(entries)
        if not (0 <= row < rows and entries >= 0 and stop <= len(numbers)):
            raise InputError(f"{path} is cut short or out of step at document {len(pairs) + 1}")
        pairs.append(numbers[start + 2 : stop].reshape(-1, 2))
        owners.append(np.full(entries, row))
        start = stop
    if len(pairs) != rows:
        raise InputError(f"{path} holds {len(pairs):,} documents, but its first line says {rows:,}")
    word, count = np.concatenate(pairs).T
    if (outside := (word < 0) | (word >= words)).any():
        raise InputError(f"{path} uses word {word[outside][0]}; words run from 0 to {words - 1}")
    matrix = scipy.sparse.coo_array((count, (np.concatenate(owners), word)), (rows, words))
    # The count in the first line may stop at the last word that any document uses.
    names = _vocabulary(path)
    spare = left_out(len((names or [])[words:]), "word", "in the vocabulary, but never counted")
    return {"x": Counts.of(matrix, names and names[:words]), "source": path.name, "left_out": spare}


def _sparse(path: Path) -> Counts:
    saved = path.suffix.lower() == ".npz"
    try:
        if not saved:
            check_size(*scipy.io.mminfo(path)[:3])
        matrix = scipy.sparse.load_npz(path) if saved else scipy.io.mmread(path)
    except (ValueError, KeyError, OSError, EOFError, zipfile.BadZipFile) as error:
        kind = "a file of scipy.sparse.save_npz" if saved else "a Matrix Market file"
        raise InputError(f"cannot read {path} as {kind}: {error}") from error
    return Counts.of(matrix, _vocabulary(path))


def _table(path: Path, chosen: tuple[str | int, ...], id_case: str) -> Fields:
    """Without a column of counts each line counts once. Repeated pairs add up."""
    table = read_table(path, known_names(_ROW, _COLUMN, _COUNT, chosen))
    if table.attrs["above"].lower().startswith("%%matrixmarket"):
        raise InputError(f"{path} is a Matrix Market file; give it the ending .mtx")
    columns = Columns(table, _ADVICE)
    if chosen or not columns.has_header:
        cells = list(map(columns.chosen, chosen) if chosen else map(columns.use, columns.unused()))
    else:
        cells = [columns.named(_ROW), columns.named(_COLUMN)]
        if columns.find(_COUNT) is not None:
            cells.append(columns.named(_COUNT))
        elif columns.unused():  # it might be the count, which must not be dropped in silence
            cells = []
    if len(cells) not in (2, 3):
        raise InputError(f"cannot tell which columns of {path} to use; {_ADVICE}")
    for ids in cells[:2]:
        refuse_cells(ids, ids.eq(""), "is a missing user or item")
    guessed = not chosen and not columns.has_header
    values = _counts(cells[2], guessed) if cells[2:] else np.ones(len(table))
    (row, users), (place, items) = (numbered(ids, id_case, path) for ids in cells[:2])
    matrix = scipy.sparse.coo_array((values, (row, place)), (len(users), len(items)))
    x = Counts.of(matrix, items, users)
    return {"x": x, "source": path.name, "left_out": columns.left_out()}


def _counts(cells: pd.Series, guessed: bool) -> Float[np.ndarray, " rows"]:
    """`guessed` says that only its place made this the column of counts."""
    values = parse_numbers(cells)
    refuse_cells(cells, (values < 0) | (values % 1 != 0), "is not a whole number from 0 up")
    if cells.dtype.kind != "i":
        unsure = matches(as_text(cells), r"[1-9]\d{0,2}\.000")
        refuse_cells(cells, unsure, "may be in thousands; write counts with no point")
    if guessed and values.min() > 10**7:
        refuse_cells(cells, values > 0, f"looks more like a time than a count; {_ADVICE}")
    return values
