"""What a trained model shows apart from its paths: the `model` entry of results.json."""

from typing import Any

import jax
import numpy as np
from jaxtyping import Float, Int

from interp_jax.data.labels import Label
from interp_jax.data.sequences import Sequences
from interp_jax.evaluation import disentanglement, likelihood
from interp_jax.evaluation.codes import Batches, encode_items
from interp_jax.evaluation.intervals import Units, estimate
from interp_jax.evaluation.judges import judge_for
from interp_jax.experiment.run import Run
from interp_jax.models.cnn_vae import CnnVae
from interp_jax.models.deep_families import Def
from interp_jax.models.gan import Gan
from interp_jax.models.registry import known_labels
from interp_jax.models.semi import SemiVae
from interp_jax.objectives.elbo import ACTIVE_VARIANCE
from interp_jax.pixels import binarised

Items = Int[np.ndarray, " items"]
Codes = Float[np.ndarray, "items d"]
_GENERATED, _TOPICS, _WORDS = 200, 20, 10


def scored_items(run: Run, data: Sequences) -> Items:
    items = np.random.default_rng(run.config.seed).permutation(data.indices(run.config.eval.split))
    return np.sort(items[: run.config.eval.item_count])


def identity(run: Run) -> dict[str, Any]:
    return {"name": run.config.model.name, "prior": run.model.prior, "left_out": run.left_out}


def image_properties(run: Run, data: Sequences) -> dict[str, Any]:
    items, model, found = scored_items(run, data), run.model, identity(run)
    if len(items) < 2 or not isinstance(model, CnnVae | Gan):
        return found
    judge = judge_for(data, 1, 0)
    z = encode_items(run.encode, run.decode, judge.inputs, items, judge.batches.size).table
    found |= {"items": len(items), "off_diagonal": disentanglement.off_diagonal(z)}
    if z.shape[1] > 1 and (factors := disentanglement.known_factors(data, items)):
        found["sap"] = disentanglement.sap(z, factors)
    if isinstance(model, Gan):
        return found | {"recovery": _recovery(run, judge.batches)}
    if isinstance(model, SemiVae):
        found["label"] = _label_scores(run, data, items, z[:, model.parts["label"]])
    if run.config.train.kl_weight or model.likelihood == "bernoulli":
        found |= _bounds(run, model, data, items, z, judge.batches)
    return found


def _bounds(
    run: Run, model: CnnVae, data: Sequences, items: Items, z: Codes, batches: Batches
) -> dict[str, Any]:
    kl_weight, samples = run.config.train.kl_weight, run.config.eval.samples

    def batch(rows: np.ndarray) -> dict[str, Any]:
        pixel_key, key = jax.random.split(
            jax.random.fold_in(jax.random.key(run.config.seed), rows[0])
        )
        x = data.x[items[rows]]
        x = (
            binarised(x, jax.random.split(pixel_key, len(x)))
            if model.likelihood == "bernoulli"
            else x
        )
        return likelihood.bounds(model, kl_weight, samples, run.variables, x, key)

    values, units = batches.map(batch, len(items)), Units.of(data.group, items[:, None])
    parts = zip((model.parts or {"latent": slice(None)}).items(), values["kl"].mean(0), strict=True)
    variance = (
        likelihood.pixel_variance(model, kl_weight) if model.likelihood == "gaussian" else None
    )
    return {
        "likelihood": {
            "samples": samples,
            "pixel_variance": variance,
            **{
                name: estimate(values[name], units)._asdict() for name in ("log_likelihood", "elbo")
            },
        },
        "parts": {
            name: {
                "size": z[:, part].shape[1],
                "kl": float(kl),
                "active_units": int((z[:, part].var(0) > ACTIVE_VARIANCE).sum()),
            }
            for (name, part), kl in parts
        },
    }


def _recovery(run: Run, batches: Batches) -> dict[str, float]:
    """Encodes generated images. Chance pairs each known code with the next image's."""
    count = min(_GENERATED, run.config.eval.item_count + 1)
    z = np.asarray(run.prior_codes(jax.random.key(run.config.seed + 1), count))
    found = batches.map(lambda rows: {"z": run.encode(run.decode(z[rows]))}, count)["z"]
    errors = np.square(found - z).mean(1)
    return {
        "mean_error": float(errors.mean()),
        "median_error": float(np.median(errors)),
        "chance_error": float(np.square(np.roll(found, 1, axis=0) - z).mean()),
    }


def label_of(run: Run, data: Sequences) -> tuple[Label, Float[np.ndarray, "items size"]]:
    """A semi-supervised run's label, and every item's in the form that the model was taught."""
    label, known = known_labels(run.config, data, data.indices(run.config.train.split))
    return label, label.encoded(data, known)


def _label_scores(run: Run, data: Sequences, items: Items, guess: Codes) -> dict[str, Any]:
    label, truth = label_of(run, data)
    truth = truth[items]
    if label.classes:
        return {"name": label.name, "accuracy": float((guess.argmax(1) == truth.argmax(1)).mean())}
    unexplained = np.square(guess - truth).mean(0).sum() / max(truth.var(0).sum(), 1e-12)
    return {"name": label.name, "r_squared": float(1 - unexplained)}


def topics(run: Run, model: Def, names: tuple[str, ...], z: Codes) -> list[dict[str, Any]]:
    """The bottom layer's units that explain most tokens, given codes `z`, and their top words."""
    means = np.asarray(model.apply(run.variables, method="topic_means"))
    tokens = np.append(z[:, : model.sizes[0]].mean(0, dtype=float), 1.0) * means.sum(0)
    return [
        {
            "share": float(tokens[unit] / tokens.sum()),
            "words": [names[word] for word in np.argsort(-means[:, unit])[:_WORDS]],
        }
        for unit in np.argsort(-tokens[:-1])[:_TOPICS]
    ]
