"""The report on many runs: HTML, CSV, LaTeX and text."""

import itertools
import textwrap
from typing import Any, NamedTuple

import numpy as np

from interp_jax.data.description import describe
from interp_jax.evaluation.metrics import METRICS
from interp_jax.evaluation.rows import ROW_NOTES
from interp_jax.evaluation.table import (
    WIDTH,
    Cell,
    aligned,
    csv_text,
    heading,
    latex_file,
    latex_table,
    plus_minus,
)
from interp_jax.report.charts import data_uri, figure_files
from interp_jax.report.html import render
from interp_jax.studies import leaderboard
from interp_jax.studies.charts import FIGURES
from interp_jax.studies.claims import claims
from interp_jax.studies.collect import REFERENCES, Row, Study
from interp_jax.studies.tables import tables

NOTE = (
    "In the tables of scores, ± is the standard deviation over seeds, each with its own split. In "
    "the claims and paired tests, a positive gain favours the row named first, and ± is a 95% "
    "interval corrected for the number of comparisons. It is over seeds if there are several. With "
    "one seed it is over that split's objects or items, which leaves out the luck of training. "
    "The lookup row uses the training items' t, so it competes only with models that do too."
)
_CLAIMS_TITLE = "The paper's claims"
_PAIRED_TITLE = "Paired tests, against the paper's model and the strongest no-model row"
_OUTCOMES = {1: "significantly better", -1: "significantly worse", 0: "not significant"}


def _cell(row: Row, metric: str, rows: list[Row]) -> Cell:
    """In bold if it is the best of those `rows` that compete."""
    if len(values := row.means(metric)) < len(row.runs):
        return Cell("")
    rivals = (other.means(metric) for other in rows if other.competes)
    means = [np.mean(rival) for rival in rivals if rival]
    mean, spread = np.mean(values), row.spread(metric)
    text = plus_minus({"mean": mean, "high": None if spread is None else mean + spread}, metric)
    best = (max if METRICS[metric].higher_is_better else min)(means, default=None)
    return Cell(text, row.competes and bool(mean == best))


def _cells(rows: list[Row]) -> list[list[Cell]]:
    metrics = [metric for metric in METRICS if any(row.means(metric) for row in rows)]
    return [
        [Cell(text) for text in ("", "seeds", *map(heading, metrics))],
        *(
            [Cell(r.label), Cell(str(len(r.runs))), *(_cell(r, m, rows) for m in metrics)]
            for r in rows
        ),
    ]


def _leaderboard_cells(models: dict[str, list[Row]], metric: str) -> list[list[Cell]]:
    names = dict.fromkeys(
        row.method for rows in sorted(models.values(), key=len)[::-1] for row in rows
    )
    methods = sorted(names, key=lambda name: name in REFERENCES)
    cells = [[Cell(text) for text in (heading(metric), "seeds", *methods)]]
    for label, rows in models.items():
        own = {row.method: _cell(row, metric, rows) for row in rows}
        cells.append(
            [Cell(label), Cell(str(len(rows[0].runs))), *(own.get(m, Cell("")) for m in methods)]
        )
    return cells


def _paired_cells(ranking: leaderboard.Leaderboard) -> list[list[Cell]]:
    metric = ranking.studies[0].primary
    # The first column names both sides, since a table that is too wide repeats only that one.
    lines = [("comparison", "outcome", f"gain in {METRICS[metric].label}", "seeds")]
    for label, comparisons in leaderboard.paired_tests(ranking).items():
        for words, gain, seeds in comparisons:
            text = plus_minus(gain._asdict(), metric, "+")
            lines.append((f"{label}: {words}", _OUTCOMES[gain.sign], text, str(seeds)))
    return [[Cell(text) for text in line] for line in lines]


def _all_cells(study: Study) -> dict[str, list[list[Cell]]]:
    shown = {title: _cells(rows) for title, rows in tables(study).items()}
    lines = [("claim", "verdict", "comparison", f"gain in {METRICS[study.primary].label}", "seeds")]
    for claim in claims(study):
        for index, (words, gain, seeds) in enumerate(claim.comparisons):
            lead = ("", "") if index else (claim.words, claim.verdict)
            lines.append((*lead, words, plus_minus(gain._asdict(), study.primary, "+"), str(seeds)))
    if len(lines) > 1:
        shown[_CLAIMS_TITLE] = [[Cell(text) for text in line] for line in lines]
    return shown


def _data_line(study: Study) -> str:
    results = study.example.results
    line = f"{describe(results['data'])}; scored on the {results['protocol']['split']} split"
    runs = [run for own in study.variants.values() for run in own.values()]
    if older := sum("content" not in run.results["data"] for run in runs):
        line += (
            f"; {older} of {len(runs)} runs were scored before the lookup and flow rows existed, "
            "which --eval_only adds"
        )
    return line


class Section(NamedTuple):
    """`study` stands for the section's data. Its tables are there both as rows and as cells."""

    name: str
    study: Study
    rows: dict[str, list[Row]]
    cells: dict[str, list[list[Cell]]]


def _sections(studies: list[Study]) -> list[Section]:
    """A model on a leaderboard gets tables of its own if it is the paper's, or was varied."""
    sections, ranked = [], []
    for ranking in leaderboard.leaderboards(studies):
        first, rows = ranking.studies[0], [row for own in ranking.models.values() for row in own]
        cells = {
            leaderboard.TITLE: _leaderboard_cells(ranking.models, first.primary),
            _PAIRED_TITLE: _paired_cells(ranking),
        }
        sections.append(Section("all models", first, {leaderboard.TITLE: rows}, cells))
        ranked += [s.name for s in ranking.studies if not s.is_baseline and len(s.variants) == 1]
    return sections + [
        Section(s.name, s, tables(s), _all_cells(s)) for s in studies if s.name not in ranked
    ]


def as_text(studies: list[Study]) -> str:
    parts = []
    for name, study, _, cells in _sections(studies):
        parts.append(f"== {name}\n{textwrap.fill(_data_line(study), WIDTH)}")
        parts += [f"{title}\n{aligned(table)}" for title, table in cells.items()]
    return "\n\n".join([*parts, textwrap.fill(NOTE, WIDTH)])


def as_csv(studies: list[Study]) -> str:
    """A line for each metric of each row of each table."""
    lines: list[tuple[Any, ...]] = [
        ("study", "data", "table", "row", "method", "metric", "seeds", "mean", "sd")
    ]
    for name, study, shown, _ in _sections(studies):
        for title, rows in shown.items():
            for row, metric in itertools.product(rows, METRICS):
                if len(values := row.means(metric)) == len(row.runs):
                    words = (name, _data_line(study), title, row.label, row.method, metric)
                    lines.append((*words, len(values), np.mean(values), row.spread(metric)))
    return csv_text(lines)


def as_latex(studies: list[Study]) -> str:
    tables = (
        latex_table(rows, f"{title}: {name}. {_data_line(study)}.")
        for name, study, _, cells in _sections(studies)
        for title, rows in cells.items()
    )
    return latex_file([f"% {NOTE}", "", *tables])


def as_html(studies: list[Study], unfinished: list[str]) -> tuple[str, dict[str, bytes]]:
    """The page, and its figures as files, numbered by their section."""
    sections = []
    files: dict[str, bytes] = {}
    for number, (name, study, shown, cells) in enumerate(_sections(studies), 1):
        figures = {}
        for title in shown.keys() & FIGURES.keys():
            stem, draw = FIGURES[title]
            files |= figure_files(f"{number}-{stem}", draw(study, shown[title]))
            figures[title] = data_uri(files[f"{number}-{stem}.png"], "png")
        sections.append(
            {
                "name": name,
                "data": _data_line(study),
                "stand_in": study.example.results["data"]["stand_in"],
                "tables": cells,
                "figures": figures,
            }
        )
    values = {"sections": sections, "unfinished": unfinished, "row_notes": ROW_NOTES, "note": NOTE}
    return render("studies.html", title="Interpolation studies", **values), files
