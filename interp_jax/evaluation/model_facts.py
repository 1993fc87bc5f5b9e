"""The `model` entry of results.json, as sentences."""

from typing import Any


def _nats(estimate: dict[str, Any]) -> str:
    margin = "" if estimate["high"] is None else f" ±{estimate['high'] - estimate['mean']:.2f}"
    return f"{estimate['mean']:.2f}{margin}"


def facts(model: dict[str, Any]) -> list[str]:
    lines = []
    reasons: dict[str, list[str]] = {}
    for name, reason in model["left_out"].items():
        reasons.setdefault(reason, []).append(name)
    lines += [
        f"Left out: {', '.join(names)}. {'Each' if names[1:] else 'It'} {reason}."
        for reason, names in reasons.items()
    ]
    if bounds := model.get("likelihood"):
        variance = bounds["pixel_variance"]
        pixels = f"Gaussian pixels of variance {variance:.3g}" if variance else "binarised pixels"
        lines.append(
            f"Log-likelihood: {_nats(bounds['log_likelihood'])} nats an image, from "
            f"{bounds['samples']:,} importance samples on {model['items']:,} items, for {pixels}. "
            f"ELBO: {_nats(bounds['elbo'])}."
        )
    lines += [
        f"{name.capitalize()}: KL {part['kl']:.2f} nats; "
        f"{part['active_units']} of {part['size']} units active."
        for name, part in model.get("parts", {}).items()
    ]
    if spread := model.get("off_diagonal"):
        lines.append(
            f"Off the diagonal, the codes' root mean square covariance is "
            f"{spread['covariance']:.3f}, "
            f"and the active units' correlation {spread['correlation']:.3f}."
            + (f" SAP: {model['sap']:.3f}." if "sap" in model else "")
        )
    if label := model.get("label"):
        score = (
            f"an accuracy of {label['accuracy']:.1%}"
            if "accuracy" in label
            else f"R² = {label['r_squared']:.3f}"
        )
        lines.append(f"It infers {label['name']} with {score}.")
    if errors := model.get("recovery"):
        lines.append(
            f"Encoding generated images recovers their codes with a mean squared error of "
            f"{errors['mean_error']:.3g} (median {errors['median_error']:.3g}); "
            f"chance pairs have {errors['chance_error']:.3g}."
        )
    if perplexity := model.get("perplexity"):
        lines.append(
            f"Held-out perplexity: {perplexity['model']:,.0f}; "
            f"a unigram model's is {perplexity['unigram']:,.0f}."
        )
    lines += [
        f"Topic, {topic['share']:.1%}: {', '.join(topic['words'])}"
        for topic in model.get("topics", ())
    ]
    return lines
