"""The results, for a terminal."""

import textwrap
from typing import Any

from interp_jax.data.sequences import describe
from interp_jax.report.table import Cell, score_table, table_note
from interp_jax.report.verdict import verdict


def aligned(rows: list[list[Cell]]) -> str:
    widths = [max(len(cell.text) for cell in column) for column in zip(*rows, strict=True)]
    lines = [
        "  ".join(cell.text.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip()
        for row in rows
    ]
    return "\n".join([lines[0], "-" * max(map(len, lines)), *lines[1:]])


def as_text(results: dict[str, Any]) -> str:
    return "\n\n".join(
        [
            textwrap.fill(describe(results["data"]), 100),
            aligned(score_table(results)),
            textwrap.fill(table_note(results), 100),
            "\n".join(textwrap.fill(sentence, 100) for sentence in verdict(results)),
        ]
    )
