"""Finished runs, sorted into studies by what their settings have in common."""

import collections
import hashlib
import json
import statistics
from collections.abc import Iterable
from typing import Any, NamedTuple

from etils import epath

from interp_jax.config import flatten
from interp_jax.errors import InputError
from interp_jax.evaluation.results import FORMAT_VERSION
from interp_jax.evaluation.rows import BASELINES, RECONSTRUCTION
from interp_jax.experiment.workdir import config_from, is_started
from interp_jax.items import kind_in
from interp_jax.models.registry import MODELS
from interp_jax.studies.labels import Settings, differences, with_details

# The rows of a table that are not a model's interpolators.
REFERENCES = (*BASELINES, RECONSTRUCTION)


class Finished(NamedTuple):
    workdir: epath.Path
    results: dict[str, Any]
    settings: Settings  # as they took effect: `data.split_by` is the split that was used
    fingerprint: str | None  # of the data with this seed's split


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

    @property
    def complete(self) -> bool:
        """Whether every seed has this method. Releases before 0.4 scored no lookup or flow."""
        return all(self.method in run.results["methods"] for run in self.runs.values())

    @property
    def competes(self) -> bool:
        """Not if it was given more than the model: the true answer, or labels."""
        protocol = next(iter(self.runs.values())).results["protocol"]
        return self.method not in protocol.get("unranked", [RECONSTRUCTION])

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
    def is_baseline(self) -> bool:
        """Whether its model is the paper's."""
        spec = MODELS.get(self.example.settings["model.name"])
        return bool(spec and spec.baseline)

    @property
    def full_dim(self) -> int:
        return max(variant.latent_dim for variant in self.variants)

    def rows(self, label: str, method: str | None = None, **fields: Any) -> list[Row]:
        """The variants that are the plain, full-size model apart from `fields`; None means any.

        `label` is formatted with each variant's fields. The default method is the paper's for that
        model: its learned interpolator, or else the one that supervision would use, or the first.
        """
        wanted = {"latent_dim": self.full_dim, "rank": 0, "loss": "none", "labels": 0} | fields
        rows = []
        for variant, runs in sorted(self.variants.items()):
            if all(value in (None, getattr(variant, key)) for key, value in wanted.items()):
                methods = list(next(iter(runs.values())).results["methods"])
                usual = ("mlp", "own", self.example.settings["iat.interpolator"], methods[0])
                chosen = method or next(name for name in usual if name in methods)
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
# These turn a code's direction, and one number has none to turn.
_ON_A_SPHERE = ("slerp", "normalised_slerp", "spherical_cauchy_linear")
# What a summary says of the data whatever the seed.
_OUTLINE = ("items", "groups", "shape", "nodes", "edges", "t_range", "period", "labels")
_INCIDENTAL = (
    "seed",
    "train.steps",
    "train.checkpoint_every",
    "train.log_every",
    "train.validate_every",
    "train.validation_triplets",
    "data.split_version",
    "eval.interpolators",
    "eval.lpips",
    "sweep.",
)


def collect(folders: Iterable[epath.Path]) -> tuple[list[Study], list[epath.Path]]:
    """The studies in some work directories or folders of them, and those with no scored paths."""
    finished, unfinished = [], []
    for workdir in sorted({found for folder in folders for found in _workdirs(folder)}, key=str):
        run = _read(workdir) if (workdir / "results.json").exists() else None
        if run and run.results["data"]["t_range"]:
            finished.append(run)
        else:
            unfinished.append(workdir)
    groups: dict[str, dict[Variant, dict[int, Finished]]] = {}
    for run in _with_data_told_apart(finished):
        ignored = (*_VARIED, *_INCIDENTAL)
        shared = {key: value for key, value in run.settings.items() if not key.startswith(ignored)}
        dim, rank, loss, labels, weight = (run.settings[key] for key in _VARIED)
        if loss == "none":
            labels, weight = 0, 0.0
        # With patience, seeds stop at different steps, so what they share is the limit.
        patient = run.settings["train.patience"]
        steps = run.settings["train.steps"] if patient else run.results["run"]["step"]
        variant = Variant(dim, rank, loss, labels, weight, steps)
        runs = groups.setdefault(json.dumps(shared), {}).setdefault(variant, {})
        if (twin := runs.setdefault(run.settings["seed"], run)) is not run:
            raise InputError(f"{twin.workdir} and {run.workdir} hold the same run; gather only one")
    settings = [json.loads(key) for key in groups]
    names = (_distinct_name(own, settings) for own in settings)
    return list(map(Study, names, groups.values())), unfinished


def data_settings(run: Finished) -> Settings:
    """Those that decide which data and which kind of split a run had."""
    return {k: v for k, v in run.settings.items() if k.startswith("data.") and k not in _INCIDENTAL}


def _with_data_told_apart(runs: list[Finished]) -> list[Finished]:
    """Adds the setting `data.content`, which differs where one path has held different data."""
    alike = collections.defaultdict(list)
    for run in runs:
        outline = json.dumps([run.results["data"].get(key) for key in _OUTLINE])
        alike[json.dumps(data_settings(run)), outline].append(run)
    return [
        run._replace(settings=run.settings | {"data.content": content[:8]})
        for (_, outline), own in alike.items()
        for run, content in zip(own, _contents(own, outline), strict=True)
    ]


def _contents(runs: list[Finished], outline: str) -> list[str]:
    """A hash for the data of each of some runs whose summaries have the same `outline`.

    Results from before 0.4 have none. They are taken to share the others' data unless some seed has
    two fingerprints. If they disagree among themselves, nothing says which seeds belong together.
    """

    def disagree(some: list[Finished]) -> bool:
        pairs = {(run.settings["seed"], run.fingerprint) for run in some}
        return len(pairs) > len(dict(pairs))

    hashes = [run.results["data"].get("content") for run in runs]
    if len(known := set(filter(None, hashes))) == 1 and not disagree(runs):
        return [*known] * len(runs)
    apart = disagree([run for run, content in zip(runs, hashes, strict=True) if not content])
    return [
        content or hashlib.sha256(f"{outline} {apart and run.fingerprint}".encode()).hexdigest()
        for run, content in zip(runs, hashes, strict=True)
    ]


def _record(folder: epath.Path) -> epath.Path:
    """A run that was scored again has those results in a folder of `evaluations`."""
    rescored = folder.parent.name == "evaluations" and not is_started(folder)
    return (folder.parent.parent if rescored else folder) / "experiment.json"


def _workdirs(folder: epath.Path) -> list[epath.Path]:
    candidates = [folder, *folder.iterdir()] if folder.is_dir() else []
    found = [path for path in candidates if path.is_dir() and _record(path).exists()]
    if not found:
        raise InputError(f"{folder} holds no work directories")
    return found


def _read(workdir: epath.Path) -> Finished:
    try:
        results = json.loads((workdir / "results.json").read_bytes())
        if results["format_version"] > FORMAT_VERSION:
            raise InputError("it was written by a newer interp_jax; upgrade to read it")
        results["data"]["kind"] = kind_in(results["data"])
        settings = flatten(config_from(results["run"]["settings"]))
        settings["data.split_by"] = results["data"].get("split_by", "view")
        settings["model.latent_dim"] = (results.get("model") or {}).get(
            "latent_dim", settings["model.latent_dim"]
        )
        if (results.get("latent") or {}).get("size") == 1:
            for name in _ON_A_SPHERE:
                results["methods"].pop(name, None)
        record = json.loads(_record(workdir).read_bytes())
        return Finished(workdir, results, settings, record.get("fingerprint"))
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(f"cannot read the results in {workdir}: {error}") from error


def _distinct_name(own: Settings, everyone: list[Settings]) -> str:
    """The config's name, with the settings that tell this study from its namesakes."""
    namesakes = [other for other in everyone if other["name"] == own["name"]]
    twins = [other for other in namesakes if other["model.name"] == own["model.name"]]
    details = differences(own, namesakes, ("model.name",)) + differences(own, twins)
    return with_details(own["name"], details)
