"""The report on many runs: HTML, CSV, LaTeX and text."""

import csv
import io
import re
from typing import NamedTuple

import numpy as np

from interp_jax.data.sequences import describe
from interp_jax.evaluation.metrics import METRICS
from interp_jax.evaluation.results import BASELINES
from interp_jax.evaluation.scoreboard import RECONSTRUCTION
from interp_jax.evaluation.table import ROW_NOTES, Cell, heading, plus_minus
from interp_jax.evaluation.text import aligned
from interp_jax.report.html import render
from interp_jax.studies import leaderboard
from interp_jax.studies.charts import FIGURES
from interp_jax.studies.claims import claims
from interp_jax.studies.collect import Row, Study
from interp_jax.studies.tables import tables

NOTE = (
    "In the tables, ± is the standard deviation over seeds, each with its own split. In the "
    "claims, a positive gain favours the paper, and ± is a 95% interval corrected for the claim's "
    "number of comparisons: over seeds if there are several, and else over the one split's objects "
    "or items, which leaves out the luck of training."
)
_CLAIMS_TITLE = "The paper's claims"


def _cell(row: Row, metric: str, rows: list[Row]) -> Cell:
    """In bold if it is the best of `rows`."""
    if not (values := row.means(metric)):
        return Cell("")
    rivals = (other.means(metric) for other in rows if other.method != RECONSTRUCTION)
    means = [np.mean(rival) for rival in rivals if rival]
    mean, spread = np.mean(values), row.spread(metric)
    text = plus_minus({"mean": mean, "high": None if spread is None else mean + spread}, metric)
    return Cell(text, bool(mean == (max if METRICS[metric].higher_is_better else min)(means)))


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
    methods = sorted(names, key=lambda name: name in (*BASELINES, RECONSTRUCTION))
    cells = [[Cell(text) for text in (heading(metric), "seeds", *methods)]]
    for label, rows in models.items():
        own = {row.method: _cell(row, metric, rows) for row in rows}
        cells.append(
            [Cell(label), Cell(str(len(rows[0].runs))), *(own.get(m, Cell("")) for m in methods)]
        )
    return cells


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
    return f"{describe(results['data'])}; scored on the {results['protocol']['split']} split"


class Section(NamedTuple):
    """`study` stands for the section's data. Its tables are there both as rows and as cells."""

    name: str
    study: Study
    rows: dict[str, list[Row]]
    cells: dict[str, list[list[Cell]]]


def _sections(studies: list[Study]) -> list[Section]:
    """A model that is on a leaderboard gets no tables of its own, unless it is the paper's."""
    sections, ranked = [], []
    for members, models in leaderboard.leaderboards(studies):
        rows, cells = (
            [row for own in models.values() for row in own],
            _leaderboard_cells(models, members[0].primary),
        )
        sections.append(
            Section("all models", members[0], {leaderboard.TITLE: rows}, {leaderboard.TITLE: cells})
        )
        ranked += [
            study.name
            for study in members
            if study.example.settings["model.name"] not in ("vae", "gvae")
        ]
    return sections + [
        Section(s.name, s, tables(s), _all_cells(s)) for s in studies if s.name not in ranked
    ]


def as_text(studies: list[Study]) -> str:
    parts = []
    for name, study, _, cells in _sections(studies):
        parts.append(f"== {name}\n{_data_line(study)}")
        parts += [f"{title}\n{aligned(table)}" for title, table in cells.items()]
    return "\n\n".join([*parts, NOTE])


def as_csv(studies: list[Study]) -> str:
    """A line for each metric of each row of each table."""
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(["study", "data", "table", "row", "method", "metric", "seeds", "mean", "sd"])
    for name, study, shown, _ in _sections(studies):
        for title, rows in shown.items():
            for row, metric in ((row, metric) for row in rows for metric in METRICS):
                if values := row.means(metric):
                    words = (name, _data_line(study), title, row.label, row.method, metric)
                    # A spreadsheet would run text that starts like a formula.
                    safe = [re.sub(r"^(?=[\s=+@-])", "'", word) for word in words]
                    writer.writerow([*safe, len(values), np.mean(values), row.spread(metric)])
    return text.getvalue()


_LATEX = str.maketrans(
    {character: f"\\{character}" for character in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "±": r"$\pm$", "\n": " "}
)


def as_latex(studies: list[Study]) -> str:
    lines = [r"% Needs \usepackage{booktabs}.", f"% {NOTE}"]
    for name, study, _, cells in _sections(studies):
        for title, rows in cells.items():
            head, *body = (
                " & ".join(
                    (r"\textbf{%s}" if cell.best else "%s") % cell.text.translate(_LATEX)
                    for cell in row
                )
                + r" \\"
                for row in rows
            )
            caption = f"{title}: {name}. {_data_line(study)}.".translate(_LATEX)
            lines += ["", r"\begin{table*}", r"\centering\scriptsize", rf"\caption{{{caption}}}"]
            lines += [rf"\begin{{tabular}}{{{'l' * len(rows[0])}}}", r"\toprule", head, r"\midrule"]
            lines += [*body, r"\bottomrule", r"\end{tabular}", r"\end{table*}"]
    return "\n".join(lines) + "\n"


def as_html(studies: list[Study], unfinished: list[str]) -> str:
    sections = []
    for name, study, shown, cells in _sections(studies):
        figures = {
            title: draw(study, shown[title]) for title, draw in FIGURES.items() if title in shown
        }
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
    return render("studies.html", title="Interpolation studies", **values)
