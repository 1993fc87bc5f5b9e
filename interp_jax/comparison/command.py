"""From the flags of `python -m interp_jax.compare` to a comparison."""

import argparse
import re
from collections.abc import Iterable, Mapping

from interp_jax.comparison.entries import is_workdir
from interp_jax.comparison.paths import evaluate_paths
from interp_jax.comparison.protocol import compare_models
from interp_jax.comparison.results import Comparison
from interp_jax.config import load_config, override
from interp_jax.data.readers.registry import check_settings, read_data
from interp_jax.data.sequences import Sequences
from interp_jax.errors import InputError
from interp_jax.experiment.workdir import read_experiment
from interp_jax.files import locate


def compare_from_flags(flags: argparse.Namespace, overrides: Mapping[str, str]) -> Comparison:
    models = _named(flags.models)
    data = _read(flags, overrides, models.values())
    shared = {
        "interpolators": flags.interpolators and flags.interpolators.split(","),
        "allow_trained_items": flags.allow_trained_items,
        "pretrained_options": {
            key: getattr(flags, key) for key in ("device", "precision", "steps")
        },
        "output": flags.output,
        "progress": True,
    }
    if flags.pairs:
        return evaluate_paths(models, data, frames=flags.frames, **shared)
    options = {key: getattr(flags, key) for key in ("triplets", "split", "seed", "lpips")}
    return compare_models(models, data, **options, **shared)


def _named(listed: str) -> dict[str, str]:
    """Reads "MODEL,NAME=MODEL". A sweep's folders have "=" in their own names."""
    models = {}
    for part in filter(None, map(str.strip, listed.split(","))):
        labelled = not locate(part).exists() and re.fullmatch(r"([^=/]+)=(.+)", part)
        name, model = labelled.groups() if labelled else (part.rstrip("/"), part)
        if name in models:
            raise InputError(f"--models has {name} twice")
        models[name] = model
    return models


def _read(
    flags: argparse.Namespace, overrides: Mapping[str, str], models: Iterable[str]
) -> Sequences:
    """Data that a run was trained on is read as that run read it, so that its split is the same."""
    if unknown := [key for key in overrides if not key.startswith("data.")]:
        raise InputError(f"a comparison has no setting {unknown[0]}; it takes --config.data.KEY")
    path = flags.data or overrides.get("data.path")
    runs = [read_experiment(locate(model)).config for model in models if is_workdir(model)]
    same = [c for c in runs if not path or (c.data.path and locate(c.data.path) == locate(path))]
    if not (path or same):
        raise InputError("give the data, such as --data=clip.mp4")
    changes = {"data.path": path, "data.image_size": flags.image_size}
    changes = dict(overrides) | {key: value for key, value in changes.items() if value is not None}
    if not same:
        sized = {"data.image_size": runs[0].data.image_size} if runs else {}
        changes = {"seed": flags.seed} | sized | changes
    config = override(same[0] if same else load_config("images"), changes)
    check_settings(config.data)
    return read_data(config.data, config.seed)
