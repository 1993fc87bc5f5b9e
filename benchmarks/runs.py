"""Briefly trained models, for the work whose result or length depends on the weights."""

from pathlib import Path
from typing import Any

from interp_jax.config import default_workdir, load_config, override
from interp_jax.experiment.job import train_together
from interp_jax.experiment.run import Run, load


def trained(scratch: Path, config_name: str, changes: dict[str, Any], steps: int = 300) -> Run:
    config = override(load_config(config_name), changes | {"train.steps": steps})
    workdir = default_workdir(config, str(scratch))
    train_together([(config, workdir)])
    return load(workdir)
