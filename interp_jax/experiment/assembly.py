"""From a config and its data to the model, the objective and what training sees."""

from typing import Any

import numpy as np
from ml_collections import ConfigDict

from interp_jax import geometry
from interp_jax.data.ordering import with_recovered_t
from interp_jax.data.sequences import Sequences
from interp_jax.errors import InputError
from interp_jax.models.model import Model
from interp_jax.models.registry import MODELS, Entry
from interp_jax.objectives.objective import Objective
from interp_jax.priors import for_prior

# The names in `eval.paths`.
PATHS = {"geodesic": geometry.geodesic, "realism": geometry.realism_path}


def entry(config: ConfigDict, summary: dict[str, Any]) -> Entry:
    """The name "best" stands for the model that won on such data, with such a split."""
    kind = "graphs" if "nodes" in summary else "counts" if "tokens" in summary else "images"
    name = config.model.name
    if name == "best":
        images = "warp" if summary["split_by"] == "object" else "pose"
        name = {"graphs": "timeline", "counts": "def", "images": images}[kind]
    if MODELS[name].takes != kind:
        others = ", ".join(other for other, own in MODELS.items() if own.takes == kind)
        raise InputError(
            f"model.name={name} takes {MODELS[name].takes}, but the data is {kind}; use {others}"
        )
    return MODELS[name]


def build_model(config: ConfigDict, summary: dict[str, Any]) -> Model:
    model = entry(config, summary).build(config, summary)
    suited, reasons = for_prior(model.prior)
    if config.eval.interpolators and not set(config.eval.interpolators) & set(suited):
        name = config.eval.interpolators[0]
        raise InputError(f"eval.interpolators: {name} {reasons[name]}; use {', '.join(suited)}")
    if config.eval.paths and entry(config, summary).takes != "images":
        raise InputError(
            "eval.paths needs an image model: a graph's decoded matrix is never formed"
        )
    if config.eval.paths and (len(model.latent_shape) > 1 or not summary["t_range"]):
        raise InputError("eval.paths needs data with a t, and a model whose code is one vector")
    if "realism" in config.eval.paths and model.prior != "gaussian":
        raise InputError(
            "the realism path assumes a standard Gaussian prior, which this model lacks"
        )
    return model


def build_objective(config: ConfigDict, summary: dict[str, Any]) -> Objective:
    return entry(config, summary).objective(config, build_model(config, summary))


def training_data(config: ConfigDict, data: Sequences) -> dict[str, Any]:
    """All that training can see."""
    items, extras = data.indices(config.train.split), entry(config, data.summary()).extras
    if not len(items):
        raise InputError("the train split is empty")
    if config.train.t == "recovered":
        data, items = with_recovered_t(data, items), np.arange(len(items))
    return {"items": data.x[items], **extras(config, data, items)}
