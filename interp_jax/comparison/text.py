"""A comparison in words and in cells of text."""

from typing import Any

from interp_jax.data.description import describe
from interp_jax.evaluation.metrics import metric_in
from interp_jax.evaluation.rows import BASELINES, LOOKUP, PIXELS
from interp_jax.evaluation.table import (
    Cell,
    Table,
    aligned,
    number,
    plus_minus,
    score_table,
    table_note,
)
from interp_jax.evaluation.text import wrapped

TITLES = {
    "items": "Decoded items against the true middle",
    "codes": "Interpolated codes against the true middle's code",
    "paths": "Paths, with no true middle",
}
_OUTCOMES = {
    "beats": "beats {} by {}",
    "loses": "LOSES to {} by {}",
    "tie": "ties with {} by {}",
    "ahead": "is ahead of {} by {} (not significantly)",
    "behind": "is behind {} by {} (not significantly)",
}


def warnings(results: dict[str, Any]) -> list[str]:
    flattered = (f"{n} is FLATTERED: {words}." for n, words in results["warnings"].items())
    return [*flattered, *(f"{name} FAILED: {why}" for name, why in results["failed"].items())]


def verdicts(results: dict[str, Any], key: str) -> list[str]:
    """What the table `key` says of each model, and of the models against each other."""
    table = results["tables"][key]
    sentences = [_ranking(table)]
    if key == "items":
        sentences += [_against_no_model(n, results["models"][n], table) for n in table["best_rows"]]
        untaught = [
            name
            for name in table["best_rows"]
            if LOOKUP in table["methods"]
            and LOOKUP in results["models"][name]["protocol"]["unranked"]
        ]
        sentences += [
            f"{LOOKUP} uses the training items' t, so it does not count against the models that "
            f"were not trained on t: {', '.join(untaught)}."
        ] * bool(untaught)
    return sentences


def _ranking(table: dict[str, Any]) -> str:
    name = table["protocol"]["primary_metric"]
    metric, (first, *_) = metric_in(table, name), table["best_rows"]

    def score(row: str) -> str:
        return number(table["methods"][row][name]["mean"], metric)

    ranks = ", ".join(f"{model} {score(row)}" for model, row in table["best_rows"].items())
    plain = [row for row in table["methods"] if row in BASELINES]
    sentence = f"By {metric.label}, best first: {ranks}. With no model: "
    sentence += ", ".join(f"{row} {score(row)}" for row in plain) + "."
    pairs = [pair for pair in table["between_models"] if pair["ahead"] == first]
    clauses = [
        f"is {'' if significant else 'not '}significantly ahead of {', '.join(names)}"
        for significant in (True, False)
        if (names := [pair["behind"] for pair in pairs if pair["real"] == significant])
    ]
    return sentence + f" {first} {', and '.join(clauses)}." * bool(clauses)


def _against_no_model(name: str, model: dict[str, Any], table: dict[str, Any]) -> str:
    own, primary = model["protocol"]["primary_metric"], table["protocol"]["primary_metric"]
    contests = {own: model["verdict"], **model["verdict"]["other_metrics"]}
    clauses = [
        _OUTCOMES[contests[m]["outcome"]].format(contests[m]["baseline"], metric_in(table, m).label)
        for m in dict.fromkeys((primary, own))
    ]
    collapsed = " Its latent COLLAPSED." * model["latent"].get("collapsed", False)
    return f"Against the strongest no-model row, {name} {', and '.join(clauses)}.{collapsed}"


def cells(results: dict[str, Any], key: str) -> Table:
    """In the table of codes, each model's best row also has its curvature."""
    table = results["tables"][key]
    rows = score_table(table)
    if key != "codes":
        return rows
    angles: dict[str, Any] = {}
    for name, model in results["models"].items():
        if curvature := model["latent"].get("curvature"):
            angles |= {table["best_rows"][name]: curvature["codes"], PIXELS: curvature[PIXELS]}
    degrees = metric_in(table, "t_error")._replace(digits=1)
    rows[0].append(Cell("curvature (degrees)"))
    for row in rows[1:]:
        angle = angles.get(row[0].text)
        row.append(Cell(plus_minus(angle, degrees) if angle else ""))
    return rows


def as_text(results: dict[str, Any]) -> str:
    parts = [wrapped([describe(results["data"])])]
    for key, table in results["tables"].items():
        parts += [TITLES[key].upper(), wrapped(verdicts(results, key))]
        parts += [aligned(cells(results, key)), wrapped([table_note(table)])]
    return "\n\n".join(filter(None, [*parts, wrapped(warnings(results))]))
