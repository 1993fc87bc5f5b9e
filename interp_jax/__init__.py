"""Measure how well a model's latent space interpolates.

The names below are imported on first use, so that `interp_jax.interpolate` costs only JAX.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from interp_jax.comparison.morphing import morph_frames
    from interp_jax.comparison.paths import evaluate_paths
    from interp_jax.comparison.protocol import compare_models
    from interp_jax.config import load_config
    from interp_jax.data.sequences import Sequences
    from interp_jax.errors import InputError
    from interp_jax.evaluation.analogies import evaluate_analogies, evaluate_swaps
    from interp_jax.evaluation.lpips import LPIPS
    from interp_jax.evaluation.protocol import evaluate
    from interp_jax.experiment.job import train_and_evaluate
    from interp_jax.experiment.pictures import model_grids
    from interp_jax.experiment.run import Run, load
    from interp_jax.inspect_data import load_data
    from interp_jax.inversion import invert
    from interp_jax.models.pretrained import pretrained

__all__ = [
    "LPIPS",
    "InputError",
    "Run",
    "Sequences",
    "compare_models",
    "evaluate",
    "evaluate_analogies",
    "evaluate_paths",
    "evaluate_swaps",
    "invert",
    "load",
    "load_config",
    "load_data",
    "model_grids",
    "morph_frames",
    "pretrained",
    "train_and_evaluate",
]

_HOMES = {
    "InputError": "errors",
    "LPIPS": "evaluation.lpips",
    "Run": "experiment.run",
    "Sequences": "data.sequences",
    "compare_models": "comparison.protocol",
    "evaluate": "evaluation.protocol",
    "evaluate_analogies": "evaluation.analogies",
    "evaluate_paths": "comparison.paths",
    "evaluate_swaps": "evaluation.analogies",
    "invert": "inversion",
    "load": "experiment.run",
    "load_config": "config",
    "load_data": "inspect_data",
    "model_grids": "experiment.pictures",
    "morph_frames": "comparison.morphing",
    "pretrained": "models.pretrained",
    "train_and_evaluate": "experiment.job",
}
_LIBRARIES = ("counts", "geometry", "graphs", "interpolate", "priors", "vectors")


def __getattr__(name: str) -> Any:
    if name in _LIBRARIES:
        return importlib.import_module(f"{__name__}.{name}")
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
