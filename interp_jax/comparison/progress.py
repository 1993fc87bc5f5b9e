"""Scoring models one by one, so that a failure or a stop loses none that have finished."""

import contextlib
import importlib.metadata
import json
import sys
from collections.abc import Callable, Iterator
from os import PathLike
from typing import Any, NamedTuple

import numpy as np
from etils import epath
from flax import serialization
from tqdm.auto import tqdm

from interp_jax.comparison.entries import Entry, digest
from interp_jax.data.sequences import Sequences
from interp_jax.data.triplets import Triplets
from interp_jax.errors import InputError, writing
from interp_jax.evaluation.batches import Batches
from interp_jax.evaluation.codes import Scores
from interp_jax.evaluation.scorer import Scorer
from interp_jax.experiment.workdir import claimed
from interp_jax.files import locate, write_whole
from interp_jax.interpolate import INTERPOLATORS

_FOLDER = "finished"
_PROBES = 3


class Scored(NamedTuple):
    """One model's results. `pictures[row]` has an array of frames for each example path."""

    summary: dict[str, Any]
    scores: dict[str, Scores]
    pictures: dict[str, list[np.ndarray]]


class Checkpoints(NamedTuple):
    """Finished work, in files that are named after all that it depends on."""

    folder: epath.Path | None
    settings: str
    data: Sequences
    cases: Triplets
    verbose: bool

    def remembered(self, name: str, entry: Entry | None, score: Callable[[], Scored]) -> Scored:
        """What `score` gives, or gave earlier for the same model, data and settings."""
        if self.folder is None:
            return score()
        version = importlib.metadata.version("interp-jax")
        parts = [version, self.settings, self.data.fingerprint, entry and self._identity(entry)]
        path = self.folder / _FOLDER / f"{digest(parts, self.cases)[:32]}.msgpack"
        if not path.exists():
            summary, *arrays = score()
            # In place, since a copy would sort the rows by name.
            content = serialization.msgpack_serialize([json.dumps(summary), *arrays], in_place=True)
            write_whole(path, content)
        elif self.verbose:
            tqdm.write(f"{name}: finished earlier", file=sys.stderr)
        text, scores, pictures = serialization.msgpack_restore(path.read_bytes())
        return Scored(json.loads(text), scores, pictures)

    def score_each(
        self,
        entries: dict[str, Entry],
        failures: "Failures",
        score: Callable[[Entry], Scored],
        calls: Callable[[Entry], int],
    ) -> dict[str, Scored]:
        """`calls` says about how many items a model will encode or decode, for its progress bar."""
        labels = {name: f"{name} ({k} of {len(entries)})" for k, name in enumerate(entries, 1)}

        def watched(name: str, entry: Entry) -> Scored:
            with _counted(entry, labels[name], calls(entry), self.verbose) as counting:
                return score(counting)

        return failures.surviving(
            lambda name, entry: self.remembered(name, entry, lambda: watched(name, entry)), entries
        )

    def _identity(self, entry: Entry) -> str:
        """Its weights. A plain function hides them, so it is known by a few of its answers."""
        known = [*INTERPOLATORS.values(), *(entry.run.interpolators.values() if entry.run else ())]
        answers = {}
        if not entry.fingerprint or any(f not in known for f in entry.interpolators.values()):
            cases = probes(self.cases)
            scorer = Scorer(self.data, Batches.of(self.data, _PROBES))
            for row, predict in entry.paths(scorer, cases.items[:, ::2]).items():
                answer = predict(cases)
                answers[row] = scorer.conform(answer, _PROBES) if entry.decodes else answer
        return digest([entry.rows, entry.fingerprint and entry.fingerprint()], answers)


def probes(cases: Triplets) -> Triplets:
    return cases.take(np.linspace(0, len(cases.items) - 1, _PROBES).astype(int))


@contextlib.contextmanager
def output_folder(output: str | PathLike[str] | None) -> Iterator[epath.Path | None]:
    """Keeps other comparisons out of it. A folder with other results is refused."""
    if output is None:
        yield None
        return
    folder = locate(output)
    for name in ("experiment.json", "results.json", "report.html", "table.csv", "table.tex"):
        if (folder / name).exists() and not (folder / _FOLDER).exists():
            raise InputError(f"{output} holds a {name} that is no comparison's; use another folder")
    with writing(output):
        (folder / _FOLDER).mkdir(parents=True, exist_ok=True)
    with claimed(folder):
        yield folder


class Failures(dict[str, Exception]):
    """The models that could not be scored, by name."""

    def surviving(self, step: Callable[[str, Any], Any], models: dict[str, Any]) -> dict[str, Any]:
        """`step` for each of `models`, which are let go of in turn. It raises if none is left."""
        done = {}
        for name in list(models):
            try:
                done[name] = step(name, models.pop(name))
            except Exception as error:
                self[name] = error
                if done or models:
                    tqdm.write(f"{name} FAILED: {self.reasons[name]}", file=sys.stderr)
        if not done:
            name, last = list(self.items())[-1]
            if isinstance(last, InputError):
                raise InputError(f"no model could be scored; {name}: {last}") from last
            raise last
        return done

    @property
    def reasons(self) -> dict[str, str]:
        return {
            name: f"{type(error).__name__}: " * (not isinstance(error, InputError))
            + " ".join(str(error).split())
            for name, error in self.items()
        }


@contextlib.contextmanager
def _counted(entry: Entry, label: str, total: int, shown: bool) -> Iterator[Entry]:
    """`entry`, moving a progress bar for each of about `total` items that it encodes or decodes."""
    with tqdm(desc=label, total=total, unit="item", smoothing=0.1, disable=not shown) as bar:

        def counting(function: Any) -> Any:
            def call(batch: Any, *more: Any) -> Any:
                result = function(batch, *more)
                bar.update(min(len(batch), total - bar.n))
                return result

            return function and call

        functions = ("encode", "decode", "method")
        yield entry._replace(**{name: counting(getattr(entry, name)) for name in functions})
        bar.update(total - bar.n)
