"""Loading and checking every model of a comparison, before any is scored."""

from collections.abc import Iterable, Mapping
from os import PathLike
from typing import Any, NamedTuple

import numpy as np

from interp_jax.comparison.entries import Entry, entry_of
from interp_jax.comparison.progress import Failures
from interp_jax.comparison.trained_items import checked_training
from interp_jax.data.sequences import Sequences
from interp_jax.errors import InputError, check_values
from interp_jax.evaluation.codes import Interpolator
from interp_jax.experiment.scoring import encoding_once
from interp_jax.interpolate import INTERPOLATORS

Models = Mapping[str, Any] | Iterable[str | PathLike[str]]
Interpolators = Mapping[str, Interpolator] | Iterable[str] | None


class Loaded(NamedTuple):
    entries: dict[str, Entry]
    descriptions: dict[str, str]
    warnings: dict[str, str]
    failures: Failures


def load_models(
    models: Models,
    data: Sequences,
    items: np.ndarray,
    interpolators: Interpolators,
    allow_trained_items: bool,
    options: Mapping[str, Any] | None,
    need_decoder: bool = False,
) -> Loaded:
    """`items` are those that will be scored, and `options` are those of `pretrained`."""
    models = [models] if isinstance(models, str | PathLike) else models
    named = dict(models) if isinstance(models, Mapping) else {model: model for model in models}
    if not named or not all(isinstance(name, str | PathLike) for name in named):
        raise InputError('give the models as {"name": model}, or as a list of names and folders')
    if not (interpolators is None or isinstance(interpolators, Mapping)):
        names = (interpolators,) if isinstance(interpolators, str) else tuple(interpolators)
        check_values({"interpolators": names}, {"interpolators": INTERPOLATORS}, {})
        interpolators = {name: INTERPOLATORS[name] for name in names}
    warnings, failures = {}, Failures()

    def load(name: str, model: Any) -> Entry:
        entry = entry_of(model, **options or {})
        if need_decoder and not entry.decodes:
            raise InputError("it has no decoder, so it makes no frames")
        if entry.run:
            training = checked_training(entry.run, data, np.unique(items), allow_trained_items)
            warnings.update({name: training.warning} if training.warning else {})
            encode = encoding_once(entry.run, data).encode
            entry = entry._replace(encode=encode, trained_on_t=training.used_t)
        return _with_interpolators(entry, interpolators) if interpolators else entry

    entries = failures.surviving(load, {str(name): model for name, model in named.items()})
    return Loaded(entries, {n: e.description for n, e in entries.items()}, warnings, failures)


def _with_interpolators(entry: Entry, chosen: Mapping[str, Interpolator]) -> Entry:
    """A run keeps those that it learned, which are part of the model."""
    learned = {name: f for name, f in entry.interpolators.items() if name not in INTERPOLATORS}
    return entry._replace(interpolators={**chosen, **learned})
