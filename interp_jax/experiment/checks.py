"""Every setting's choices and range, and what must hold between settings."""

import math
from collections.abc import Collection
from typing import Any

from ml_collections import ConfigDict

from interp_jax.config import base, flatten
from interp_jax.data.readers import registry
from interp_jax.data.splits import SPLITS
from interp_jax.errors import InputError, check_values
from interp_jax.experiment.assembly import PATHS
from interp_jax.interpolate import INTERPOLATORS
from interp_jax.inversion import PRIOR_DRAWS
from interp_jax.models import deep_families
from interp_jax.models.cnn_vae import LIKELIHOODS
from interp_jax.models.registry import MODELS, SUPERVISABLE
from interp_jax.nn import networks
from interp_jax.nn.layers import ACTIVATIONS
from interp_jax.objectives import dip, iat

_CHOICES: dict[str, Collection[str]] = {
    "model.name": (*MODELS, "best"),
    "model.network": networks.KINDS,
    "model.likelihood": LIKELIHOODS,
    "model.dip": dip.KINDS,
    "model.prior": PRIOR_DRAWS,
    "model.latents": deep_families.LATENTS,
    "model.weights": deep_families.WEIGHTS,
    "train.t": ("given", "recovered"),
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
    "model.hidden_dim": (1, 65_536),
    "model.latent_dim": (1, 65_536),
    "model.rank": (0, 65_536),
    "model.widths": (1, 8192),
    "model.layers": (1, 8),
    "model.kappa": (0, 1e6),
    "model.dip_weights": (0, math.inf),
    "model.style_dim": (1, 65_536),
    "model.group_size": (1, 65_536),
    "model.labels": (0, 10**9),
    "model.label_weight": (0, math.inf),
    "model.critic_rate": (0, math.inf),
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
    "iat.weight": (0, math.inf),
    "iat.batch_size": (1, 65_536),
    "iat.labels": (0, 10**9),
    "eval.triplets": (1, 10**6),
    "eval.analogies": (0, 10**5),
    "eval.path_triplets": (1, 10**5),
    "eval.path_segments": (2, 1024),
    "eval.path_iterations": (1, 10**5),
}
# The settings that only some models read. On any other, a changed value would do nothing.
_USERS = {
    "rank": ("vae", "gvae", "vmf", "hvae", "lvae", "dip", "mlvae"),
    "layers": ("hvae", "lvae", "vlae", "def"),
    "kappa": ("vmf",),
    "dip": ("dip",),
    "dip_weights": ("dip",),
    "style_dim": ("mlvae",),
    "group_size": ("mlvae",),
    "label": ("semi", "mlvae"),
    "labels": ("semi",),
    "label_weight": ("semi",),
    "prior": ("gan", "bigan"),
    "critic_rate": ("gan", "bigan"),
    "latents": ("def",),
    "weights": ("def",),
}


def check(config: ConfigDict) -> None:
    registry.check_settings(config.data)
    check_values(flatten(config), _CHOICES, _RANGES)
    for holds, message in _rules(config):
        if not holds:
            raise InputError(message)


def _rules(config: ConfigDict) -> list[tuple[Any, str]]:
    """What must hold between settings."""
    own, name, defaults = config.model, config.model.name, base().model
    size, supervised = own.latent_dim, config.iat.loss != "none"
    uses_t = supervised or name in ("best", "pose", "warp", "timeline")
    return [
        (own.widths, "model.widths needs at least one layer"),
        (
            name != "gvae" or size % 2 == 0,
            "model.latent_dim must be even: the graph decoder splits it in halves",
        ),
        (name != "vmf" or size >= 2, "a sphere needs a model.latent_dim of at least 2"),
        (
            name not in ("best", "pose") or size >= 3,
            "content and pose need a model.latent_dim of at least 3",
        ),
        (name != "mlvae" or size > own.style_dim, "model.latent_dim must be above model.style_dim"),
        (
            name != "vlae" or own.layers <= min(size, len(own.widths)),
            "model.layers is above model.latent_dim or the number of model.widths",
        ),
        (
            len(own.latents) in (1, own.layers),
            "model.latents needs one family, or one for each of model.layers",
        ),
        (
            len(own.dip_weights) == 2,
            "model.dip_weights needs two values: off the diagonal, and on it",
        ),
        (
            not supervised or name in SUPERVISABLE,
            f"iat.loss applies to {', '.join(SUPERVISABLE)}, not to {name}",
        ),
        (
            name not in ("best", "pose", "warp", "gvae", "timeline")
            or own.likelihood == "gaussian",
            f"model.likelihood does not apply to {name}",
        ),
        (
            not supervised or own.likelihood == "gaussian",
            "iat.loss needs model.likelihood=gaussian",
        ),
        (
            supervised or not (uses_t and config.iat.labels),
            f"iat.labels does not apply to {name}; for no labels set train.t=recovered",
        ),
        (
            uses_t or config.train.t == "given",
            "train.t=recovered needs an iat.loss, or a model that trains on t",
        ),
        *(
            (
                name in users or own[key] == defaults[key],
                f"model.{key} applies to {', '.join(users)}, not to {name}",
            )
            for key, users in _USERS.items()
        ),
    ]
