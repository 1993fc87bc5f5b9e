"""The results, for a terminal."""

import textwrap
from typing import Any

from interp_jax.data.sequences import describe
from interp_jax.evaluation.model_facts import facts
from interp_jax.evaluation.table import EXTRAS, Cell, score_table, table_note
from interp_jax.evaluation.verdict import verdict


def aligned(rows: list[list[Cell]]) -> str:
    widths = [max(len(cell.text) for cell in column) for column in zip(*rows, strict=True)]
    lines = [
        "  ".join(cell.text.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip()
        for row in rows
    ]
    return "\n".join([lines[0], "-" * max(map(len, lines)), *lines[1:]])


def _table(board: dict[str, Any], title: str) -> str:
    parts = (
        textwrap.fill(title, 100),
        aligned(score_table(board)),
        textwrap.fill(table_note(board), 100),
    )
    return "\n\n".join(parts)


def table_text(board: dict[str, Any]) -> str:
    return _table(board, describe(board["data"]))


def as_text(results: dict[str, Any]) -> str:
    sentences, model = (
        "\n".join(textwrap.fill(line, 100) for line in lines)
        for lines in (verdict(results), facts(results["model"]) if results["model"] else ())
    )
    extras = [_table(results[name], title) for name, title in EXTRAS.items() if name in results]
    return "\n\n".join(filter(None, [table_text(results), sentences, model, *extras]))
