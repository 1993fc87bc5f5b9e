"""Patterns applied to a whole column of text at once, and errors that name one of its cells."""

from collections.abc import Iterable
from typing import TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from jaxtyping import Bool, Float

from interp_jax.errors import InputError

Text: TypeAlias = pa.Array | pa.ChunkedArray


def refuse_cells(
    cells: pd.Series,
    wrong: pd.Series | Bool[np.ndarray, " rows"],
    problem: str,
    kind: type[InputError] = InputError,
) -> None:
    """Raises an error if any of `cells` is `wrong`. Their index holds lines, or files."""
    if wrong.any():
        first = int(np.argmax(np.asarray(wrong)))
        place = cells.index[first]
        where = f"{cells.attrs['path']}, line {place}: " if "path" in cells.attrs else f"{place}: "
        named = "path" in cells.attrs or isinstance(place, str)
        raise kind(f"{where * named}{str(cells.iloc[first])!r} {problem}")


def as_text(cells: pd.Series) -> Text:
    return pa.array(cells).cast(pa.string())


def matches(text: Text, pattern: str) -> Bool[np.ndarray, " rows"]:
    """Which cells match the pattern from end to end."""
    return np.asarray(pc.match_substring_regex(text, f"^(?:{pattern})$"))


def rewritten(text: Text, rules: Iterable[tuple[str, str]]) -> Text:
    """`text` after each pattern in turn has been replaced."""
    for pattern, replacement in rules:
        text = pc.replace_substring_regex(text, pattern, replacement)
    return text


def groups(text: Text, pattern: str) -> dict[str, Text]:
    """The named groups of a pattern that every cell matches. One that took no part is empty."""
    found = pc.extract_regex(text, f"^(?:{pattern})$")
    return {field.name: pc.struct_field(found, field.name) for field in found.type}


def lengths(text: Text) -> np.ndarray:
    return np.asarray(pc.utf8_length(text))


def numbers(text: Text) -> Float[np.ndarray, " rows"]:
    """An empty cell is 0."""
    return np.asarray(pc.if_else(pc.equal(text, ""), "0", text).cast(pa.float64()))
