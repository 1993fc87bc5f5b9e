"""The results, for a terminal: the answer first."""

import textwrap
from collections.abc import Iterable
from typing import Any

from interp_jax.data.description import describe
from interp_jax.evaluation.model_facts import facts
from interp_jax.evaluation.table import EXTRAS, WIDTH, aligned, score_table, table_note
from interp_jax.evaluation.verdict import verdict


def wrapped(lines: Iterable[str]) -> str:
    return "\n".join(textwrap.fill(line, WIDTH) for line in lines)


def _table(scores: dict[str, Any], title: str) -> str:
    parts = (wrapped([title]), aligned(score_table(scores)), wrapped([table_note(scores)]))
    return "\n\n".join(parts)


def table_text(scores: dict[str, Any]) -> str:
    return _table(scores, describe(scores["data"]))


def as_text(results: dict[str, Any]) -> str:
    answer, *details = verdict(results)
    model = wrapped(facts(results["model"])) if results["model"] else ""
    extras = [_table(results[name], title) for name, title in EXTRAS.items() if name in results]
    parts = [wrapped([answer]), wrapped(details), table_text(results), model, *extras]
    return "\n\n".join(filter(None, parts))
