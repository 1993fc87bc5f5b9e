"""What the numbers mean, in plain sentences."""

from typing import Any

from interp_jax.evaluation.metrics import METRICS


def verdict(results: dict[str, Any]) -> list[str]:
    sentences = [_ranking(results)]
    if results["protocol"]["cases"] == "triplets":
        sentences += [_against_baselines(results), _collapse(results)]
    run = results["run"]
    if run and run["settings"]["train.split"] in ("all", results["protocol"]["split"]):
        sentences.append(
            "The model was trained on the items scored here, so the scores flatter it."
        )
    return sentences


def _ranking(results: dict[str, Any]) -> str:
    metric = results["protocol"]["primary_metric"]
    best, gaps = (results["differences"][metric][key] for key in ("best", "methods"))
    behind = [name for name, gap in gaps.items() if gap["real"]]
    level = [name for name in gaps if name not in behind]
    sentence = f"{best} has the best {METRICS[metric].label}."
    if behind:
        sentence += f" Its lead is real over {_listed(behind)}."
    if level:
        sentence += f" The data cannot tell it from {_listed(level)}."
    return sentence


def _against_baselines(results: dict[str, Any]) -> str:
    higher_is_better = METRICS[results["protocol"]["primary_metric"]].higher_is_better
    contest = results["against_baselines"]
    outcomes: dict[str, list[str]] = {}
    for name, gap in contest["methods"].items():
        ahead = (gap["mean"] < 0) == higher_is_better
        if gap["real"]:
            outcome = "beats" if ahead else "LOSES to"
        else:
            outcome = "is not clearly ahead of" if ahead else "is not clearly behind"
        outcomes.setdefault(outcome, []).append(name)
    clauses = " and ".join(f"{outcome} {_listed(names)}" for outcome, names in outcomes.items())
    return f"Against the no-model rows, the model's best method ({contest['best']}) {clauses}."


def _collapse(results: dict[str, Any]) -> str:
    latent, metric = results["latent"], METRICS[results["protocol"]["primary_metric"]]
    return (
        f"The latent {'COLLAPSED' if latent['collapsed'] else 'did not collapse'}: "
        f"{metric.label} is {latent['own_code']:.{metric.digits}f} from an item's own code and "
        f"{latent['mean_code']:.{metric.digits}f} from the mean code; "
        f"{latent['active_units']:,} of {latent['size']:,} latent units are active."
    )


def _listed(names: list[str]) -> str:
    return names[0] if len(names) == 1 else f"{', '.join(names[:-1])} and {names[-1]}"
