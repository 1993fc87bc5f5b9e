"""Tables as cells of text, and those cells as plain text and as LaTeX."""

import csv
import io
import re
from collections.abc import Iterable
from typing import Any, NamedTuple

from interp_jax.evaluation.metrics import METRICS, Metric, metric_in

WIDTH = 100
# The further tables that results.json may hold.
EXTRAS = {
    "paths": "Geodesic and realism paths, with every other row on the same triplets",
    "analogies": "Analogies: (A at t1) : (A at t2) :: (B at t1) : ?",
}
_LATEX = str.maketrans(
    {character: f"\\{character}" for character in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "±": r"$\pm$", "\n": " "}
    | {"[": "{[}", "*": "{*}"}  # either would be read as an argument of the row's end before it
)


class Cell(NamedTuple):
    text: str
    best: bool = False


Table = list[list[Cell]]


def _metric(metric: str | Metric) -> Metric:
    return METRICS[metric] if isinstance(metric, str) else metric


def heading(metric: str | Metric) -> str:
    label, higher_is_better, *_ = _metric(metric)
    return f"{label} ({'higher' if higher_is_better else 'lower'})"


def number(value: float, metric: str | Metric, sign: str = "") -> str:
    """To the metric's decimal places, unless they would hide the value or be too many."""
    digits = _metric(metric).digits
    if value and not 10**-digits <= abs(value) < 1e9:
        return f"{value:{sign}.{3 if abs(value) > 1 else 2}g}"
    digits = digits if abs(value) < 10 else min(digits, max(4 - len(str(int(abs(value)))), 0))
    return f"{value:{sign},.{digits}f}"


def plus_minus(estimate: dict[str, Any], metric: str | Metric, sign: str = "") -> str:
    mean = number(estimate["mean"], metric, sign)
    if estimate["high"] is None:
        return mean
    return f"{mean} ±{number(estimate['high'] - estimate['mean'], metric)}"


def score_table(results: dict[str, Any]) -> Table:
    """A heading row, then a row a method: the primary metric, its gap from the best, the others."""
    differences, primary = results["differences"], results["protocol"]["primary_metric"]
    metrics = {name: metric_in(results, name) for name in differences}
    gaps, place = differences[primary], list(metrics).index(primary) + 2
    rows = [[Cell(text) for text in ("method", *map(heading, metrics.values()))]]
    rows[0].insert(place, Cell(f"{metrics[primary].label} - best"))
    for name, scores in results["methods"].items():
        cells = [
            Cell(
                plus_minus(scores[m], metric) if m in scores else "", differences[m]["best"] == name
            )
            for m, metric in metrics.items()
        ]
        gap = "best" if name == gaps["best"] else ""
        if name in gaps["methods"]:
            gap = plus_minus(gaps["methods"][name], metrics[primary], "+")
            gap += " *" * gaps["methods"][name]["real"]
        rows.append([Cell(name), *cells])
        rows[-1].insert(place, Cell(gap))
    return rows


def table_note(results: dict[str, Any]) -> str:
    protocol = results["protocol"]
    converged = "".join(
        f" {share:.0%} of the {name} paths converged."
        for name, share in protocol.get("converged", {}).items()
    )
    source = "all items" if protocol["split"] == "all" else f"the {protocol['split']} split"
    return (
        f"{protocol['count']:,} {protocol['cases']} from {source}. "
        f"± is the half-width of the interval ({protocol['interval']}). "
        "* marks a paired difference that is significant after correcting for the number of pairs. "
        f"{protocol['units']}{converged}"
    )


def aligned(rows: Table) -> str:
    """Columns that do not fit in `WIDTH` go on in another block, beside the first one again."""
    widths = [max(len(cell.text) for cell in column) for column in zip(*rows, strict=True)]
    blocks = [[0]]
    for column in range(1, len(widths)):
        if blocks[-1][1:] and sum(widths[c] + 2 for c in blocks[-1]) + widths[column] > WIDTH:
            blocks.append([0])
        blocks[-1].append(column)

    def block(columns: list[int]) -> str:
        filled = (row for row in rows if len(columns) == 1 or any(row[c].text for c in columns[1:]))
        lines = [
            "  ".join(row[c].text.ljust(widths[c]) for c in columns).rstrip() for row in filled
        ]
        return "\n".join([lines[0], "-" * max(map(len, lines)), *lines[1:]])

    return "\n\n".join(map(block, blocks))


def latex_file(tables: Iterable[str]) -> str:
    return "\n".join([r"% Needs \usepackage{adjustbox,booktabs}.", *tables])


def latex_table(rows: Table, caption: str) -> str:
    head, *body = (
        " & ".join((r"\textbf{%s}" if c.best else "%s") % c.text.translate(_LATEX) for c in row)
        + r" \\"
        for row in rows
    )
    lines = [r"\begin{table*}", r"\centering\small", rf"\caption{{{caption.translate(_LATEX)}}}"]
    lines += [
        r"\begin{adjustbox}{max width=\linewidth}",
        rf"\begin{{tabular}}{{{'l' * len(rows[0])}}}",
    ]
    lines += [r"\toprule", head, r"\midrule", *body, r"\bottomrule", r"\end{tabular}"]
    return "\n".join([*lines, r"\end{adjustbox}", r"\end{table*}"]) + "\n"


def csv_text(rows: Iterable[Iterable[Any]]) -> str:
    """Text that starts like a formula gets a quote before it, or a spreadsheet would run it."""
    text = io.StringIO()
    csv.writer(text).writerows(
        [re.sub(r"^(?=[\s=+@-])", "'", cell) if isinstance(cell, str) else cell for cell in row]
        for row in rows
    )
    return text.getvalue()
