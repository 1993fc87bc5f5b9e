"""From a config to its model, objective and interpolators, with every setting checked first."""

import math
from collections.abc import Collection
from typing import Any

import flax.linen as nn
import numpy as np
import optax
from ml_collections import ConfigDict

from interp_jax import geometry
from interp_jax.config import flatten
from interp_jax.data.readers import READERS
from interp_jax.data.sequences import Sequences
from interp_jax.data.splits import SPLITS, SPLITTERS
from interp_jax.data.triplets import labelled_triplets
from interp_jax.errors import InputError
from interp_jax.graphs import MAX_NODES
from interp_jax.interpolate import INTERPOLATORS
from interp_jax.models.cnn_vae import CnnVae
from interp_jax.models.graph_vae import GraphVae
from interp_jax.models.layers import ACTIVATIONS
from interp_jax.objectives import iat
from interp_jax.objectives.elbo import elbo
from interp_jax.objectives.objective import Objective


def _cnn_vae(settings: ConfigDict, summary: dict[str, Any]) -> nn.Module:
    if "nodes" in summary:
        raise InputError("this model takes images; for graphs set model.name=gvae")
    height, width, channels = summary["shape"]
    shape = (height, width, channels)
    sizes = (settings.latent_dim, settings.rank, settings.widths)
    return CnnVae(shape, *sizes, settings.dtype, settings.activation)


def _graph_vae(settings: ConfigDict, summary: dict[str, Any]) -> nn.Module:
    if "nodes" not in summary:
        raise InputError("model.name=gvae takes graphs, but the data is images")
    if settings.latent_dim % 2:
        raise InputError("model.latent_dim must be even: the graph decoder splits it in halves")
    sizes = (settings.latent_dim, settings.rank, settings.hidden_dim)
    return GraphVae(summary["nodes"], *sizes, settings.dtype)


# `model.name` -> a function of the `model` settings and the data's summary.
MODELS = {"vae": _cnn_vae, "gvae": _graph_vae}

# The names in `eval.paths`.
PATHS = {"geodesic": geometry.geodesic, "realism": geometry.realism_path}

# Training draws from all triplets of the labelled items, or from this many if there are more.
_TRIPLET_POOL = 10**6

_CHOICES: dict[str, Collection[str]] = {
    "data.kind": READERS,
    "data.id_case": ("ask", "keep", "ignore"),
    "data.cut": ("active", "core"),
    "data.span": ("graph", "file"),
    "data.split_by": ("auto", *SPLITTERS),
    "data.crop": ("centre", "mask"),
    "model.name": MODELS,
    "model.activation": ACTIVATIONS,
    "model.dtype": ("float32", "bfloat16"),
    "train.split": ("train", "all"),
    "iat.loss": ("none", *iat.LOSSES),
    "iat.interpolator": INTERPOLATORS,
    "eval.split": (*SPLITS, "all"),
    "eval.paths": PATHS,
    "eval.interpolators": INTERPOLATORS,
}
# The upper limits are far above real use; they catch slips before memory runs out.
_RANGES = {
    "seed": (0, 2**31 - 1),
    "data.image_size": (1, 1024),
    "data.fractions": (0.0, 1),
    "data.snapshots": (3, 10_000),
    "data.window": (0, math.inf),
    "data.max_nodes": (2, MAX_NODES),
    "model.hidden_dim": (1, 65_536),
    "data.max_objects": (0, 10**9),
    "data.max_views": (0, 10**9),
    "model.latent_dim": (1, 65_536),
    "model.rank": (0, 65_536),
    "model.widths": (1, 8192),
    "train.steps": (1, 10**9),
    "train.batch_size": (2, 65_536),
    "train.learning_rate": (0, math.inf),
    "train.adam_b2": (0, 0.999999),
    "train.max_gradient_norm": (0, math.inf),
    "train.kl_weight": (0, math.inf),
    "train.checkpoint_every": (1, math.inf),
    "train.log_every": (1, math.inf),
    "iat.weight": (0, math.inf),
    "iat.batch_size": (1, 65_536),
    "iat.labels": (0, 10**9),
    "eval.triplets": (1, 10**6),
    "eval.analogies": (0, 10**5),
    "eval.path_triplets": (1, 10**5),
    "eval.path_segments": (2, 1024),
    "eval.path_iterations": (1, 10**5),
}


def check(config: ConfigDict) -> None:
    for key, setting in flatten(config).items():
        for value in setting if isinstance(setting, tuple) else (setting,):
            if key in _CHOICES and value not in _CHOICES[key]:
                raise InputError(f"{key} cannot be {value!r}; use {', '.join(_CHOICES[key])}")
            if key in _RANGES:
                low, high = _RANGES[key]
                if not isinstance(value, type(low) | type(high)) or not low <= value <= high:
                    raise InputError(f"{key} must be from {low:,} to {high:,}, not {value!r}")
    if config.eval.paths and config.model.name == "gvae":
        raise InputError(
            "eval.paths needs an image model: a graph's decoded matrix is never formed"
        )
    if not config.model.widths:
        raise InputError("model.widths needs at least one layer")


def build_model(config: ConfigDict, summary: dict[str, Any]) -> nn.Module:
    return MODELS[config.model.name](config.model, summary)


def build_objective(config: ConfigDict, model: nn.Module) -> Objective:
    train = config.train
    optimiser = optax.adam(train.learning_rate, b2=train.adam_b2)
    if train.max_gradient_norm:
        optimiser = optax.chain(optax.clip_by_global_norm(train.max_gradient_norm), optimiser)
    # A graph's error is a mean over N^2 pairs, so a weight of 1 gives its (class-weighted) ELBO.
    kl_weight = train.kl_weight / (model.nodes**2 if isinstance(model, GraphVae) else 1)
    settings = (model, train.batch_size, kl_weight, optimiser)
    if config.iat.loss == "none":
        return elbo(*settings)
    return iat.interpolation_aware(*settings, supervision(config))


def supervision(config: ConfigDict) -> iat.Supervision:
    settings = config.iat
    interpolator = INTERPOLATORS[settings.interpolator]
    return iat.Supervision(settings.loss, interpolator, settings.weight, settings.batch_size)


def training_data(config: ConfigDict, data: Sequences) -> dict[str, Any]:
    """All that training can see."""
    items = data.indices(config.train.split)
    if not len(items):
        raise InputError("the train split is empty")
    if config.iat.loss == "none":
        return {"items": data.x[items]}
    pool = labelled_triplets(data, items, config.iat.labels, _TRIPLET_POOL, config.seed)
    triplets = np.searchsorted(items, pool.items).astype(np.int32)
    return {"items": data.x[items], "triplets": triplets, "lam": pool.lam}
