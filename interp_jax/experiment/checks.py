"""The checks on settings. Those that only one model has are in that model's file."""

import json
import math
from collections.abc import Collection
from typing import Any

from ml_collections import ConfigDict

from interp_jax.config import (
    OPTIONS,
    base,
    flatten,
    override,
    shipped_settings,
    unknown_key,
    with_loss_chosen,
)
from interp_jax.data.readers import registry
from interp_jax.data.splits import SPLITS
from interp_jax.errors import InputError, check_values
from interp_jax.experiment.assembly import PATHS, build_model, model_spec
from interp_jax.interpolate import INTERPOLATORS
from interp_jax.models.cnn_vae import LIKELIHOODS
from interp_jax.models.registry import ALIASES, MODELS, find_spec, resolve
from interp_jax.models.spec import Summary
from interp_jax.nn import networks
from interp_jax.nn.layers import ACTIVATIONS
from interp_jax.objectives import iat
from interp_jax.objectives.optimisers import OPTIMISERS

_CHOICES: dict[str, Collection[str]] = {
    "model.network": networks.KINDS,
    "model.likelihood": LIKELIHOODS,
    "train.t": ("given", "recovered"),
    "model.activation": ACTIVATIONS,
    "model.dtype": ("float32", "bfloat16"),
    "train.optimiser": OPTIMISERS,
    "train.split": ("train", "all"),
    "iat.loss": ("none", "auto", *iat.LOSSES),
    "iat.interpolator": INTERPOLATORS,
    "eval.split": (*SPLITS, "all"),
    "eval.paths": PATHS,
    "eval.interpolators": INTERPOLATORS,
}
# The upper limits are far above real use; they catch slips before memory runs out.
_RANGES = {
    "seed": (0, 2**31 - 1),
    "model.hidden_dim": (1, 65_536),
    "model.latent_dim": (1, 65_536),
    "model.rank": (0, 65_536),
    "model.widths": (1, 8192),
    "model.colour_weight": (0, math.inf),
    "train.weight_decay": (0, math.inf),
    "train.warmup": (0, 10**9),
    "train.kl_warmup": (0, 10**9),
    "eval.item_count": (1, 10**6),
    "eval.samples": (1, 10**5),
    "eval.inference_steps": (1, 10**5),
    "train.steps": (1, 10**9),
    "train.batch_size": (2, 65_536),
    "train.learning_rate": (0, math.inf),
    "train.adam_b2": (0, 0.999999),
    "train.max_gradient_norm": (0, math.inf),
    "train.kl_weight": (0, math.inf),
    "train.checkpoint_every": (1, math.inf),
    "train.log_every": (1, math.inf),
    "train.validate_every": (0, 10**9),
    "train.validation_triplets": (1, 10**6),
    "train.patience": (0, 10**9),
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
    """Refuses all that can be refused without the data."""
    settings, known = flatten(config), flatten(base())
    for key, value in settings.items():
        if key.startswith(OPTIONS):
            _check_option(key, value)
        elif key not in known:
            raise unknown_key(key, known)
    if missing := [key for key in known if key not in settings]:
        raise InputError(f"the config has no {missing[0]}; start it from interp_jax.config.base()")
    registry.check_settings(config.data)
    check_values(settings, _CHOICES, _RANGES)
    if not config.model.widths:
        raise InputError("model.widths needs at least one layer")
    if config.train.weight_decay and config.train.optimiser != "muon":
        raise InputError("train.weight_decay needs train.optimiser=muon; set it to 0")
    if config.train.patience and not config.train.validate_every:
        raise InputError("train.patience needs validation scores: set train.validate_every")
    if config.model.name not in ALIASES:
        find_spec(config.model.name).check(with_loss_chosen(config))


def _check_option(key: str, value: Any) -> None:
    """The run could not be loaded again with a value that its JSON record would change."""
    saved = json.loads(json.dumps(value, default=lambda _: None))
    if "." in key.removeprefix(OPTIONS) or flatten(override(base(), {key: saved}))[key] != value:
        raise InputError(
            f"{key} cannot be saved as {value!r}; an option is a number, a bool, None, a word, "
            "or a tuple of those"
        )


def refuse_unread_settings(config: ConfigDict, summary: Summary) -> None:
    """Refuses a setting that the user changed and the model ignores.

    A value that the shipped config of this name gives is not the user's change. This is for new
    runs only: one that an earlier release let through must still resume.
    """
    name, spec = resolve(config.model.name, summary), model_spec(config, summary)
    read = set(spec.keys) - set(spec.ignores(build_model(config, summary)))
    usual = [flatten(base()), *shipped_settings(config.name)]
    for key, value in flatten(config).items():
        if key in read or any(key in own and own[key] == value for own in usual):
            continue
        if key.startswith(OPTIONS) and OPTIONS not in read:
            raise InputError(f"{key} applies to a Flax module of your own, not to {name}")
        if readers := [other for other, own in MODELS.items() if key in own.keys]:
            raise InputError(f"{key} applies to {', '.join(readers)}, not to {name}")
