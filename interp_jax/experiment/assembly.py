"""From a config and its data to the model, the objective and what training sees."""

from typing import Any

import numpy as np
from ml_collections import ConfigDict

from interp_jax import geometry
from interp_jax.data.ordering import with_recovered_t
from interp_jax.data.sequences import Sequences
from interp_jax.errors import InputError
from interp_jax.items import KINDS
from interp_jax.models.model import Model
from interp_jax.models.registry import MODELS, find_spec, resolve
from interp_jax.models.spec import Items, ModelSpec, Summary
from interp_jax.objectives.objective import Objective
from interp_jax.priors import for_prior

# The names in `eval.paths`.
PATHS = {"geodesic": geometry.geodesic, "realism": geometry.realism_path}


def model_spec(config: ConfigDict, summary: Summary) -> ModelSpec:
    name, kind = resolve(config.model.name, summary), summary["kind"]
    spec = find_spec(name)
    if kind not in spec.kinds:
        others = ", ".join(other for other, own in MODELS.items() if kind in own.kinds)
        raise InputError(
            f"model.name={name} takes {' or '.join(spec.kinds)}, but the data is {kind}; "
            f"use {others}"
        )
    return spec


def build_model(config: ConfigDict, summary: Summary) -> Model:
    spec = model_spec(config, summary)
    spec.check(config)
    model = spec.build(config, summary)
    suited, reasons = for_prior(model.prior)
    if config.eval.interpolators and not set(config.eval.interpolators) & set(suited):
        name = config.eval.interpolators[0]
        raise InputError(f"eval.interpolators: {name} {reasons[name]}; use {', '.join(suited)}")
    if config.eval.paths and not KINDS[summary["kind"]].dense:
        raise InputError(f"eval.paths needs items that are plain arrays, not {summary['kind']}")
    if config.eval.paths and (len(model.latent_shape) > 1 or not summary["t_range"]):
        raise InputError("eval.paths needs data with a t, and a model whose code is one vector")
    if "realism" in config.eval.paths and model.prior != "gaussian":
        raise InputError(
            "the realism path assumes a standard Gaussian prior, which this model lacks"
        )
    return model


def build_objective(config: ConfigDict, summary: Summary) -> Objective:
    objective = model_spec(config, summary).objective(config, build_model(config, summary))
    return objective._replace(averaged=objective.averaged or config.train.average)


def training_data(config: ConfigDict, data: Sequences) -> dict[str, Any]:
    """All that training can see."""
    items, spec = data.indices(config.train.split), model_spec(config, data.summary())
    if not len(items):
        raise InputError("the train split is empty")
    if config.train.t == "recovered":
        data, items = with_recovered_t(data, items), np.arange(len(items))
    return {"items": data.x[items], **spec.training_extras(config, data, items)}


def labelled_items(config: ConfigDict, data: Sequences) -> Items | None:
    """The items whose t training reads, or None if it reads none."""
    if config.train.t == "recovered":
        return None
    return model_spec(config, data.summary()).labelled(
        config, data, data.indices(config.train.split)
    )
