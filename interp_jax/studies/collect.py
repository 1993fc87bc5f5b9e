"""Finished runs, sorted into studies by what their settings have in common."""

import json
import statistics
from collections.abc import Iterable
from typing import Any, NamedTuple

from etils import epath

from interp_jax.config import base, flatten, override
from interp_jax.errors import InputError
from interp_jax.evaluation.results import FORMAT_VERSION


class Finished(NamedTuple):
    workdir: epath.Path
    results: dict[str, Any]
    settings: dict[str, Any]


class Variant(NamedTuple):
    """What may differ between the runs of one study, besides the seed."""

    latent_dim: int
    rank: int
    loss: str
    labels: int
    weight: float
    steps: int


class Row(NamedTuple):
    """One method of one variant, on each of its seeds."""

    label: str
    variant: Variant
    method: str
    runs: dict[int, Finished]

    def means(self, metric: str) -> list[float]:
        rows = (run.results["methods"].get(self.method, {}) for run in self.runs.values())
        return [row[metric]["mean"] for row in rows if metric in row]

    def spread(self, metric: str) -> float | None:
        """The standard deviation over seeds."""
        return statistics.stdev(means) if len(means := self.means(metric)) > 1 else None


class Study(NamedTuple):
    name: str
    variants: dict[Variant, dict[int, Finished]]

    @property
    def example(self) -> Finished:
        return next(run for runs in self.variants.values() for run in runs.values())

    @property
    def primary(self) -> str:
        return self.example.results["protocol"]["primary_metric"]

    @property
    def full_dim(self) -> int:
        return max(variant.latent_dim for variant in self.variants)

    def rows(self, label: str, method: str | None = None, **fields: Any) -> list[Row]:
        """The variants that are the plain, full-size model apart from `fields`; None means any.

        `label` is formatted with each variant's fields. The default method is the paper's for that
        model: the MLP if there is one, and else the interpolator that supervision would use.
        """
        wanted = {"latent_dim": self.full_dim, "rank": 0, "loss": "none", "labels": 0} | fields
        rows = []
        for variant, runs in sorted(self.variants.items()):
            if all(value in (None, getattr(variant, key)) for key, value in wanted.items()):
                usual = self.example.settings["iat.interpolator"]
                chosen = method or ("mlp" if variant.loss.startswith("mlp") else usual)
                scored = {s: run for s, run in runs.items() if chosen in run.results["methods"]}
                if scored:
                    rows.append(Row(label.format(**variant._asdict()), variant, chosen, scored))
        return rows


def on_common_seeds(rows: list[Row]) -> list[Row]:
    """The split moves a score more than most methods do, so rows are compared on equal seeds."""
    common = set.intersection(*(set(row.runs) for row in rows)) if rows else set()
    if not common:
        return rows
    return [row._replace(runs={seed: row.runs[seed] for seed in sorted(common)}) for row in rows]


_VARIED = ("model.latent_dim", "model.rank", "iat.loss", "iat.labels", "iat.weight")
_INCIDENTAL = ("seed", "train.steps", "train.checkpoint_every", "train.log_every", "sweep.")


def collect(folders: Iterable[epath.Path]) -> tuple[list[Study], list[epath.Path]]:
    """The studies in some work directories or folders of them, and those with no scored paths."""
    groups: dict[str, dict[Variant, dict[int, Finished]]] = {}
    unfinished = []
    for workdir in sorted({found for folder in folders for found in _workdirs(folder)}, key=str):
        run = _read(workdir) if (workdir / "results.json").exists() else None
        if not run or not run.results["data"]["t_range"]:
            unfinished.append(workdir)
            continue
        ignored = (*_VARIED, *_INCIDENTAL, "eval.interpolators")
        shared = {key: value for key, value in run.settings.items() if not key.startswith(ignored)}
        dim, rank, loss, labels, weight = (run.settings[key] for key in _VARIED)
        if loss == "none":
            labels, weight = 0, 0.0
        variant = Variant(dim, rank, loss, labels, weight, run.results["run"]["step"])
        runs = groups.setdefault(json.dumps(shared), {}).setdefault(variant, {})
        if (twin := runs.setdefault(run.settings["seed"], run)) is not run:
            raise InputError(f"{twin.workdir} and {workdir} hold the same run; gather only one")
    settings = [json.loads(key) for key in groups]
    names = (_distinct_name(own, settings) for own in settings)
    return list(map(Study, names, groups.values())), unfinished


def _workdirs(folder: epath.Path) -> list[epath.Path]:
    candidates = [folder, *folder.iterdir()] if folder.is_dir() else []
    found = [path for path in candidates if path.is_dir() and (path / "experiment.json").exists()]
    if not found:
        raise InputError(f"{folder} holds no work directories")
    return found


def _read(workdir: epath.Path) -> Finished:
    try:
        results = json.loads((workdir / "results.json").read_bytes())
        if results["format_version"] > FORMAT_VERSION:
            raise InputError("it was written by a newer interp_jax; upgrade to read it")
        return Finished(workdir, results, flatten(override(base(), results["run"]["settings"])))
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(f"cannot read {workdir / 'results.json'}: {error}") from error


def _distinct_name(own: dict[str, Any], everyone: list[dict[str, Any]]) -> str:
    """The config's name, with the settings that tell this study from its namesakes."""
    namesakes = [other for other in everyone if other["name"] == own["name"]]
    twins = [other for other in namesakes if other["model.name"] == own["model.name"]]
    differing = [f"model.name={own['model.name']}"] * (len(twins) < len(namesakes))
    differing += [f"{k}={v}" for k, v in own.items() if any(other[k] != v for other in twins)]
    return own["name"] + (f" ({', '.join(differing)})" if differing else "")
