"""Every `model.name`, and the spec that it stands for."""

import importlib

from interp_jax.errors import InputError
from interp_jax.models import best, user
from interp_jax.models.spec import ModelSpec, Summary

# `model.name` -> the file in this package that defines its `SPEC`.
_FILES = {
    "vae": "cnn_vae",
    "gvae": "graph_vae",
    "array_vae": "array_vae",
    "vmf": "vmf",
    "hvae": "hvae",
    "lvae": "lvae",
    "vlae": "vlae",
    "dip": "dip",
    "mlvae": "mlvae",
    "semi": "semi",
    "bigan": "bigan",
    "gan": "gan",
    "def": "deep_families",
    "pose": "pose",
    "warp": "warp",
    "timeline": "timeline",
    "motion": "motion",
    "switch": "switch",
}
MODELS: dict[str, ModelSpec] = {
    name: importlib.import_module(f"{__package__}.{file}").SPEC for name, file in _FILES.items()
}
# Names that stand for one of those, depending on the data.
ALIASES = {"auto": best.auto, "best": best.best}


def resolve(name: str, summary: Summary) -> str:
    """The name of the model that `model.name` means on this data."""
    return ALIASES[name](summary) if name in ALIASES else name


def find_spec(name: str) -> ModelSpec:
    """The spec of a built-in model, or of a user's `module:Class`."""
    if ":" in name:
        return user.spec_of(name)
    if name not in MODELS:
        raise InputError(
            f"model.name cannot be {name!r}; use {', '.join([*MODELS, *ALIASES])}, "
            "or my_module:MyModel for a Flax module of your own"
        )
    return MODELS[name]
