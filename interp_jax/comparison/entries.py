"""The forms in which a model may be given, brought to one."""

import hashlib
import json
import pkgutil
import re
from collections.abc import Callable, Mapping
from os import PathLike
from typing import Any, NamedTuple

import jax
import numpy as np

from interp_jax.data.triplets import Triplets
from interp_jax.errors import InputError
from interp_jax.evaluation.codes import Interpolator
from interp_jax.evaluation.scorer import Scorer
from interp_jax.experiment.run import Run, load
from interp_jax.experiment.workdir import read_experiment
from interp_jax.files import is_remote, locate
from interp_jax.interpolate import linear, slerp
from interp_jax.models.pretrained import Pretrained, pretrained

# From two batches of items and a weight for each pair, to the items between them.
Method = Callable[[Any, Any, Any], Any]
DIRECT = "direct"
_IMPORT_PATH = re.compile(r"[\w.]+:[\w.]+")


class Entry(NamedTuple):
    """A model has `encode`, with or without `decode`; a method with no latent has `method`."""

    description: str
    encode: Callable[[Any], Any] | None = None
    decode: Callable[[Any], Any] | None = None
    interpolators: Mapping[str, Interpolator] = {"linear": linear, "slerp": slerp}
    method: Method | None = None
    run: Run | None = None
    fingerprint: Callable[[], str] | None = None  # of the weights, where they can be reached
    trained_on_t: bool = True  # assumed where it is not known, as in `evaluate`

    @property
    def rows(self) -> list[str]:
        return [DIRECT] if self.method else list(self.interpolators)

    @property
    def decodes(self) -> bool:
        return bool(self.decode or self.method)

    def paths(self, scorer: Scorer, ends: np.ndarray) -> dict[str, Callable[[Triplets], Any]]:
        """For each row, what it predicts for triplets whose first and last items are in `ends`."""
        if self.method:
            return {DIRECT: scorer.from_ends(self.method)}
        assert self.encode
        codes = scorer._replace(validation=None).encoded(self.encode, self.decode or _same, ends)
        return {row: codes.path(rule) for row, rule in self.interpolators.items()}


def is_workdir(name: object) -> bool:
    if not isinstance(name, str | PathLike):
        return False
    return is_remote(path := locate(name)) or (path / "experiment.json").exists()


def entry_of(model: Any, **options: Any) -> Entry:
    """`options` are those of `pretrained`, for a model that is given by name."""
    if isinstance(model, str) and _IMPORT_PATH.fullmatch(model) and not locate(model).exists():
        try:
            model = pkgutil.resolve_name(model)
        except (AttributeError, ImportError) as error:
            raise InputError(f"cannot import {model}: {error}") from error
    if isinstance(model, str | PathLike):
        model = load(model) if is_workdir(model) else pretrained(model, **options)
    if isinstance(model, Run):
        words = f"{model.config.model.name}, trained for {model.step:,} steps"
        functions = model.encode, model.decode, model.interpolators
        return Entry(words, *functions, run=model, fingerprint=lambda: _run_fingerprint(model))
    if isinstance(model, Pretrained):
        entry = Entry(model.description, model.encode, model.decode, model.interpolators)
        return entry._replace(fingerprint=lambda: model.fingerprint, trained_on_t=False)
    if hasattr(model, "encode"):
        model = model.encode, getattr(model, "decode", None)
    match model:
        case (encode, decode) if callable(encode) and (decode is None or callable(decode)):
            return Entry("an encoder and a decoder" if decode else "an encoder", encode, decode)
    if callable(model):
        return Entry("a method with no latent", method=model)
    raise InputError(
        f"a {type(model).__name__} is not a model: give a hub name, a folder, a loaded run, "
        "(encode, decode), (encode, None), or a function f(first, last, lam)"
    )


def data_summary(run: Run) -> dict[str, Any]:
    """The summary of a run's data."""
    return read_experiment(locate(run.workdir)).data


def digest(settings: Any, arrays: Any = ()) -> str:
    """Of anything that JSON can hold, and of a tree of arrays."""
    result = hashlib.sha256(json.dumps(settings, sort_keys=True, default=str).encode())
    for array in jax.tree.leaves(arrays):
        result.update(np.asarray(array).tobytes())
    return result.hexdigest()


def _run_fingerprint(run: Run) -> str:
    return digest(run.config.to_dict(), run.variables)


def _same(codes: Any) -> Any:
    return codes
