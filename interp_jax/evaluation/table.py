"""The results table as cells of text, for every format that shows it."""

from typing import Any, NamedTuple

from interp_jax.evaluation.metrics import METRICS

ROW_NOTES = {
    "nearest": "no model: copies the nearer end",
    "crossfade": "no model: blends the two ends",
    "unchanged": "no model: returns B as it is",
    "mean_image": "no model: the mean training image",
    "unigram": "no model: word frequencies",
    "reconstruction": "decodes the true answer's own code",
}
# The further tables that results.json may hold.
EXTRAS = {
    "paths": "Geodesic and realism paths, with every other row on the same triplets",
    "analogies": "Analogies: (A at t1) : (A at t2) :: (B at t1) : ?",
}


class Cell(NamedTuple):
    text: str
    best: bool = False


def heading(metric: str) -> str:
    return (
        f"{METRICS[metric].label} {'(higher)' if METRICS[metric].higher_is_better else '(lower)'}"
    )


def plus_minus(estimate: dict[str, Any], metric: str, sign: str = "") -> str:
    digits = METRICS[metric].digits
    mean = f"{estimate['mean']:{sign}.{digits}f}"
    if estimate["high"] is None:
        return mean
    return f"{mean} ±{estimate['high'] - estimate['mean']:.{digits}f}"


def score_table(results: dict[str, Any]) -> list[list[Cell]]:
    """A heading row, then a row a method: each metric, and the gap from the best on the first."""
    differences, primary = results["differences"], results["protocol"]["primary_metric"]
    gaps = differences[primary]
    headings = ["method", *map(heading, differences), f"{METRICS[primary].label} - best"]
    rows = [[Cell(text) for text in headings]]
    for name, scores in results["methods"].items():
        cells = [
            Cell(plus_minus(scores[m], m) if m in scores else "", differences[m]["best"] == name)
            for m in differences
        ]
        gap = "best" if name == gaps["best"] else ""
        if name in gaps["methods"]:
            gap = plus_minus(gaps["methods"][name], primary, "+")
            gap += " *" * gaps["methods"][name]["real"]
        rows.append([Cell(name), *cells, Cell(gap)])
    return rows


def table_note(results: dict[str, Any]) -> str:
    protocol = results["protocol"]
    converged = "".join(
        f" {share:.0%} of the {name} paths converged."
        for name, share in protocol.get("converged", {}).items()
    )
    return (
        f"{protocol['count']:,} {protocol['cases']} from the {protocol['split']} split. "
        f"± is the half-width of the interval ({protocol['interval']}). "
        "* marks a paired difference that is real after correcting for the number of pairs. "
        f"{protocol['units']}{converged}"
    )
