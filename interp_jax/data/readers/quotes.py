"""Quotes in a text table. A stray one would make a parser swallow rows without a word."""

import re
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from interp_jax.data.readers.cells import Text, matches
from interp_jax.data.readers.table_layout import Layout
from interp_jax.errors import InputError


def enclose_cells(body: bytes, layout: Layout, path: Path) -> bool:
    """If they do not, they are text between tabs, where no cell needs them, and else an error."""
    ends = re.escape(layout.separator) + r"\r\n"
    cell = rf'(?:"(?:[^"]|"")*" *|[^"{ends}][^{ends}]*|)'
    cells = rf"(?:{cell}[{ends}])*{cell}"
    sound = matches(pa.array([body], pa.large_binary()), cells).item()
    if sound or layout.separator == "\t":
        return sound
    line = layout.start + 1 + matches(pa.array(body.splitlines()), cells).argmin()
    raise InputError(
        f"cannot read {path}: line {line} has a stray quote; put quotes round that cell, and "
        'write each quote inside it as ""'
    )


def refuse_swallowed_rows(columns: list[Text], lines: pd.Index, layout: Layout, path: Path) -> None:
    """Two stray quotes in one column make a single cell of the rows between them."""
    for column in columns:
        if (breaks := pc.count_substring(column, "\n").to_numpy()).any():
            separators = pc.count_substring(column, layout.separator).to_numpy()
            if (rows := (breaks > 0) & (separators == breaks * (len(columns) - 1))).any():
                problem = "a quote opens here and closes some rows later; remove both"
                raise InputError(f"{path}, line {lines[rows][0]}: {problem}")


def removed(column: Text, quoting: bool) -> Text:
    """Even when `quoting`, pyarrow takes a quote for text if a space comes before it."""
    enclosed = r'^\s+"(.*)"\s*$' if quoting else r'^\s*"([^"]*)"\s*$'
    return pc.replace_substring_regex(column, enclosed, r"\1")
