"""The trials of a sweep."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from ml_collections import ConfigDict

from interp_jax.config import default_workdir, flatten, load_function, override, shipped_configs
from interp_jax.errors import InputError


class Trial(NamedTuple):
    changes: dict[str, Any]
    config: ConfigDict
    workdir: str

    def __str__(self) -> str:
        return " ".join(f"{key}={value}" for key, value in self.changes.items())


def plan(config: ConfigDict, sweeps: Sequence[str], seeds: int, root: str) -> list[Trial]:
    """Seed by seed, so that more seeds add trials without renumbering any.

    A trial that several sweeps ask for, such as the unsupervised model, is run once.
    """
    if seeds < 1:
        raise InputError("--seeds must be at least 1")
    if config.iat.loss == "auto":  # a sweep starts from the unsupervised model
        config = override(config, {"iat.loss": "none"})
    folder = shipped_configs() / "sweeps"
    points = [
        point for name in sweeps for point in load_function(name, "get_sweep", folder)(config)
    ]
    trials: dict[str, Trial] = {}
    for seed in range(config.seed, config.seed + seeds):
        for point in points:
            changes = {"seed": seed, **point}
            changed = override(config, changes)
            trial = Trial(changes, changed, default_workdir(changed, root))
            if trials.setdefault(trial.workdir, trial).config != changed:
                raise InputError(
                    f"trials '{trials[trial.workdir]}' and '{trial}' are one experiment; "
                    "they must differ in a setting that changes what is learned"
                )
    return list(trials.values())


def by_settings(trials: Sequence[Trial]) -> list[list[Trial]]:
    """The trials in groups that differ in their seed alone."""
    groups: dict[str, list[Trial]] = {}
    for trial in trials:
        groups.setdefault(repr(flatten(trial.config) | {"seed": 0}), []).append(trial)
    return list(groups.values())
