"""Briefly trained models, for the work whose result or length depends on the weights."""

from pathlib import Path
from typing import Any

from interp_jax import recipe
from interp_jax.config import default_workdir, load_config, override
from interp_jax.data.readers import read_data
from interp_jax.run import Run, load
from interp_jax.training.loop import Member, Schedule, train
from interp_jax.workdir import Experiment, locate, write_experiment


def trained(scratch: Path, config_name: str, changes: dict[str, Any], steps: int = 300) -> Run:
    config = override(load_config(config_name), changes)
    path = locate(default_workdir(config, str(scratch)))
    if not path.exists():
        data = read_data(config.data, config.seed)
        path.mkdir()
        write_experiment(path, Experiment(config, data.summary(), data.fingerprint))
        objective = recipe.build_objective(config, data.summary())
        member = Member(recipe.training_data(config, data), config.seed, path)
        train(objective, [member], Schedule(*[steps] * 3))
    return load(path)
