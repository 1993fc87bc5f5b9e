"""What the numbers mean, in plain sentences. The first one is the answer."""

from typing import Any

from interp_jax.evaluation.codes import INTEGER_CODES
from interp_jax.evaluation.metrics import metric_in
from interp_jax.evaluation.rows import LOOKUP
from interp_jax.evaluation.table import number

_ANSWERS = {
    "beats": "Yes: the model beats",
    "ahead": "Not proven: the model is ahead of",
    "tie": "No, it is a tie: the model cannot be told from",
    "behind": "No: the model is behind",
    "loses": "No: the model LOSES to",
}
# A ratio's interval whose ends differ by more than this factor says nothing, not even "a tie".
USELESS_INTERVAL = 100
_MORE_STRETCHES = "A smaller data.gap_items, or more seeds, would give a sharper answer."


def verdict(results: dict[str, Any]) -> list[str]:
    primary = results["protocol"]["primary_metric"]
    if results.get("verdict"):
        answer = (_answer, _margin, _integers, _flattery, _disagreement)
        details = (_labels_alone, _distance, _methods, _collapse, _curvature)
        sentences = [step(results) for step in (*answer, *details)]
    else:
        sentences = [_ranking(results, results["differences"][primary], "rows"), _flattery(results)]
    sentences[0] += " The data is a stand-in." * results["data"]["stand_in"]
    return list(filter(None, sentences))


def _score(results: dict[str, Any], row: str, metric: str | None = None) -> str:
    metric = metric or results["protocol"]["primary_metric"]
    return number(results["methods"][row][metric]["mean"], metric_in(results, metric))


def _label(results: dict[str, Any]) -> str:
    return metric_in(results, results["protocol"]["primary_metric"]).label


def _answer(results: dict[str, Any]) -> str:
    contest = results["verdict"]
    return (
        f"{_ANSWERS[contest['outcome']]} the strongest no-model row ({contest['baseline']}) on "
        f"{contest['question']}, with {_times(contest['error_ratio']['mean'])} times its error."
    )


def _margin(results: dict[str, Any]) -> str:
    contest, interval = results["verdict"], results["protocol"]["interval"]
    method, baseline, ratio = contest["method"], contest["baseline"], contest["error_ratio"]
    sentences = [
        f"{_label(results)} is {_score(results, method)} for {method}, the model's best method, "
        f"and {_score(results, baseline)} for {baseline}."
    ]
    if len(own := sorted(contest["ratio_by_stretch"])) > 1:
        sentences.append(
            f"The ratio of the errors is {_times(own[0])} in the model's best stretch and "
            f"{_times(own[-1])} in its worst."
        )
    significant = contest["outcome"] in ("beats", "loses")
    if ratio["high"] is not None and ratio["high"] <= USELESS_INTERVAL * ratio["low"]:
        bounds = f"{_times(ratio['low'])} to {_times(ratio['high'])}"
        sentences.append(f"The ratio's corrected interval is {bounds} ({interval}).")
    elif not significant:
        sentences.append("There is too little independent data for a useful interval.")
    sentences.append(f"The difference is {'' if significant else 'not '}significant.")
    return " ".join(sentences + [_MORE_STRETCHES] * (bool(own) and not significant))


def _times(ratio: float) -> str:
    if 0.1 <= ratio < 10:
        return f"{ratio:.2f}"
    return f"{ratio:,.0f}" if 10 <= ratio < 1e6 else f"{ratio:.2g}"


def _disagreement(results: dict[str, Any]) -> str:
    contest = results["verdict"]
    clauses = [
        f"{metric_in(results, name).label} is {_score(results, own['method'], name)} for "
        f"{own['method']} and {_score(results, own['baseline'], name)} for {own['baseline']}"
        + ("" if own["difference"]["real"] else " (not significant)")
        for name, own in contest["other_metrics"].items()
        if own["ahead"] != contest["ahead"] and own["difference"]["mean"]
    ]
    side = "a no-model row" if contest["ahead"] else "the model"
    sentence = f"The metrics disagree, as others put {side} ahead: {'; '.join(clauses)}."
    return sentence if clauses else ""


def _labels_alone(results: dict[str, Any]) -> str:
    if LOOKUP not in results["methods"] or LOOKUP not in results["protocol"]["unranked"]:
        return ""
    return (
        f"The model did not train on t, so {LOOKUP} does not count against it. That row shows what "
        f"the labels alone would give: {_label(results)} {_score(results, LOOKUP)}."
    )


def _distance(results: dict[str, Any]) -> str:
    steps = results["protocol"].get("steps_from_training")
    if steps is None:
        return ""
    sentence = f"The median scored item is {steps:g} step{'s' * (steps != 1)} from a training item"
    if results["data"]["split_by"] == "gap":
        return f"{sentence}."
    return (
        f"{sentence}, so remembering can pass for interpolating. A split by gap or by object asks "
        "a harder question."
    )


def _methods(results: dict[str, Any]) -> str:
    among = results["among_methods"]
    return _ranking(results, among, "model's methods") if among["methods"] else ""


def _ranking(results: dict[str, Any], differences: dict[str, Any], among: str) -> str:
    best, gaps = differences["best"], differences["methods"]
    behind = [name for name, gap in gaps.items() if gap["real"]]
    level = [name for name in gaps if name not in behind]
    clauses = [f"is significantly ahead of {_listed(behind)}"] if behind else []
    clauses += [f"ties with {_listed(level)}"] if level else []
    return (
        f"Among the {among}, by {_label(results)}, {best} {', and '.join(clauses) or 'is alone'}."
    )


def _collapse(results: dict[str, Any]) -> str:
    if "collapsed" not in (latent := results["latent"]):
        return ""
    metric = metric_in(results, results["protocol"]["primary_metric"])
    return (
        f"The latent {'COLLAPSED' if latent['collapsed'] else 'did not collapse'}: "
        f"{metric.label} is {number(latent['own_code'], metric)} from an item's own code and "
        f"{number(latent['mean_code'], metric)} from the mean code; "
        f"{latent['active_units']:,} of {latent['size']:,} latent units are active."
    )


def _integers(results: dict[str, Any]) -> str:
    return f"Note that {INTEGER_CODES}" * results["latent"].get("integers", False)


def _curvature(results: dict[str, Any]) -> str:
    angles = results["latent"].get("curvature", {})
    if not angles or None in angles.values():
        return ""
    return (
        f"Between scored items, the codes turn by {angles['codes']['mean']:.1f} degrees "
        f"on average (their curvature), and the items themselves by {angles['pixels']['mean']:.1f}."
    )


def _flattery(results: dict[str, Any]) -> str:
    run, split = results["run"], results["protocol"]["split"]
    if run and (run["settings"]["train.split"] in ("all", split) or split == "all"):
        return "The model was trained on items that are scored here, so the scores flatter it."
    return ""


def _listed(names: list[str]) -> str:
    return names[0] if len(names) == 1 else f"{', '.join(names[:-1])} and {names[-1]}"
