"""Every `model.name`, and the spec that it stands for."""

from interp_jax.errors import InputError
from interp_jax.models import (
    array_vae,
    best,
    bigan,
    cnn_vae,
    deep_families,
    dip,
    gan,
    graph_vae,
    hvae,
    lvae,
    mlvae,
    pose,
    semi,
    timeline,
    user,
    vlae,
    vmf,
    warp,
)
from interp_jax.models.spec import ModelSpec, Summary

MODELS = {
    "vae": cnn_vae.SPEC,
    "gvae": graph_vae.SPEC,
    "array_vae": array_vae.SPEC,
    "vmf": vmf.SPEC,
    "hvae": hvae.SPEC,
    "lvae": lvae.SPEC,
    "vlae": vlae.SPEC,
    "dip": dip.SPEC,
    "mlvae": mlvae.SPEC,
    "semi": semi.SPEC,
    "bigan": bigan.SPEC,
    "gan": gan.SPEC,
    "def": deep_families.SPEC,
    "pose": pose.SPEC,
    "warp": warp.SPEC,
    "timeline": timeline.SPEC,
}
# Names that stand for one of those, depending on the data.
ALIASES = {"best": best.choose}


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
