"""The report on one evaluation: an HTML page that needs no other file, and its figures."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import jinja2
from matplotlib.figure import Figure

from interp_jax.data.description import describe, t_labels
from interp_jax.evaluation.examples import TRUTH, Example
from interp_jax.evaluation.model_facts import facts
from interp_jax.evaluation.rows import BASELINES, ROW_NOTES
from interp_jax.evaluation.table import EXTRAS, score_table, table_note
from interp_jax.evaluation.verdict import verdict
from interp_jax.items import KINDS
from interp_jax.report import charts, pictures
from interp_jax.report.pictures import Grid


class Chart(NamedTuple):
    """`name` is that of its files."""

    name: str
    title: str
    figure: Figure
    note: str = ""


def render(template: str, **values: Any) -> str:
    loader = jinja2.PackageLoader("interp_jax.report")
    environment = jinja2.Environment(loader=loader, autoescape=True, trim_blocks=True)
    return environment.get_template(template).render(**values).lstrip()


def report(
    results: dict[str, Any],
    examples: Sequence[Example],
    title: str,
    grids: Sequence[Grid] = (),
    diagnostics: Sequence[Chart] = (),
) -> tuple[str, dict[str, bytes]]:
    """The page, and the content of each figure's files by name."""
    data, files = results["data"], {}
    stand_in = " (stand-in data)" * data["stand_in"]

    def saved(chart: Chart) -> dict[str, str]:
        if stand_in:
            chart.figure.suptitle("Stand-in data", x=0.99, ha="right", fontsize=7, color="0.4")
        files.update(charts.figure_files(chart.name, chart.figure))
        uri = charts.data_uri(files[f"{chart.name}.png"], "png")
        return {"title": chart.title, "note": chart.note, "uri": uri}

    paths, movies = [], []
    for number, example in enumerate(examples, 1):
        name = "The sequence" if data["groups"] == 1 else example.name
        leading = example._replace(rows=_leading_rows(example, results))
        path: dict[str, Any] = {"name": name, "curves": []}
        if "pictures" in example.rows[TRUTH]:
            rows = {row: own["pictures"][example.columns] for row, own in example.rows.items()}
            columns = t_labels(example.t[example.columns], data)
            path["leading"] = Grid(name, {row: rows.pop(row) for row in leading.rows}, columns)
            path["others"] = rows and Grid(name, rows, columns)
            saved(Chart(f"path_{number}", name, path["leading"].figure()))
            movies.append({row: own["pictures"] for row, own in leading.rows.items()})
        for key, draw in (("profiles", charts.profiles), ("traces", charts.traces)):
            if key in example.rows[TRUTH]:
                path["curves"].append(saved(Chart(f"{key}_{number}", name, draw(leading, data))))
        paths.append(path)

    answer, *details = verdict(results)
    by_span = results.get("by_span") and Chart("by_span", "Error by span", charts.by_span(results))
    extras = {title: results[name] for name, title in EXTRAS.items() if name in results}
    page = render(
        "run.html",
        title=title,
        answer=answer,
        outcome=(results.get("verdict") or {}).get("outcome"),
        details=details,
        data_line=describe(data),
        stand_in=data["stand_in"],
        paths=paths,
        drawing_note=KINDS[data["kind"]].drawing_note,
        animation=movies and (list(movies[0]), pictures.animation(movies)),
        scores=(score_table(results), table_note(results)),
        by_span=by_span and saved(by_span),
        extras={title: (score_table(own), table_note(own)) for title, own in extras.items()},
        row_notes=ROW_NOTES,
        facts=facts(results["model"]) if results["model"] else [],
        model=results["model"] or {},
        grids=grids,
        charts=list(map(saved, diagnostics)),
        settings=results["run"] and results["run"]["settings"],
    )
    return page, files


def _leading_rows(example: Example, results: dict[str, Any]) -> dict[str, Any]:
    """The truth, the best method, and the no-model rows. A copy of one end is shown if it wins."""
    best = (results["among_methods"]["best"], (results["verdict"] or {}).get("baseline"))
    names = [TRUTH, *best, *(name for name in BASELINES if name != "nearest")]
    return {name: example.rows[name] for name in names if name in example.rows}
