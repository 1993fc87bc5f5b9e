"""The work directory: whose it is, who may write to it, and where each scoring goes."""

import contextlib
import hashlib
import json
import re
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import filelock
from etils import epath
from ml_collections import ConfigDict

from interp_jax.config import base, flatten, identity, override, shipped_settings
from interp_jax.data.sequences import Sequences
from interp_jax.errors import InputError
from interp_jax.files import is_remote, locate, write_whole
from interp_jax.items import kind_in

FORMAT_VERSION = 2
_RECORD = "experiment.json"
_OUTPUTS = (
    "checkpoints",
    "tensorboard",
    "evaluations",
    "figures",
    "metrics.csv",
    "names.json",
    "scores.npz",
    "table.csv",
    "table.tex",
    "results.json",
    "report.html",
)
_LONGEST_NAME = 100
# What the shipped configs have set differently since format 1.
_RETUNED = (
    *(f"model.{key}" for key in ("network", "widths", "latent_dim", "hidden_dim", "colour_weight")),
    *(f"train.{key}" for key in ("optimiser", "learning_rate", "warmup", "average", "adam_b2")),
    *(f"train.{key}" for key in ("steps", "batch_size", "kl_weight", "max_gradient_norm")),
    "model.edge_balance",
    "train.weight_decay",
    "iat.loss",
    "iat.weight",
    "iat.batch_size",
)


class Experiment(NamedTuple):
    """What a work directory holds."""

    config: ConfigDict
    data: dict[str, Any]  # the data's summary
    fingerprint: str


def is_started(workdir: epath.Path) -> bool:
    return (workdir / _RECORD).exists()


def read_experiment(workdir: epath.Path) -> Experiment:
    path = workdir / _RECORD
    if not path.exists():
        raise InputError(f"{workdir} is not a work directory: it has no {_RECORD}")
    try:
        record = json.loads(path.read_bytes())
        if record["format_version"] > FORMAT_VERSION:
            raise InputError("it was written by a newer interp_jax; upgrade to read it")
        summary = {"kind": kind_in(record["data"]), **record["data"]}
        return Experiment(config_from(record["config"]), summary, record["fingerprint"])
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(f"cannot read {path}: {error}") from error


def experiment_on(config: ConfigDict, data: Sequences, workdir: epath.Path) -> Experiment:
    """If the run in `workdir` has this data, its record of the data's fingerprint is kept."""
    recorded = read_experiment(workdir).fingerprint if is_started(workdir) else ""
    fingerprint = recorded if data.has_fingerprint(recorded) else data.fingerprint
    return Experiment(config, data.summary(), fingerprint)


def config_from(settings: Mapping[str, Any]) -> ConfigDict:
    """Settings added since they were saved take their defaults, and format 1 keeps its split."""
    return override(base(), {"data.split_version": 1, **settings})


def saved_settings(config: ConfigDict) -> dict[str, Any]:
    """As JSON holds them, with an absolute data path, so that they are valid from any folder."""
    path = config.data.path and str(locate(config.data.path))
    return json.loads(json.dumps(flatten(config) | {"data.path": path}))


def write_experiment(workdir: epath.Path, experiment: Experiment, names: Mapping[str, Any]) -> None:
    """`names` are those of the data's nodes, rows or columns."""
    record = {"format_version": FORMAT_VERSION, **experiment._asdict()}
    record["config"] = saved_settings(experiment.config)
    write_whole(workdir / _RECORD, json.dumps(record, indent=2))
    if names:
        write_whole(workdir / "names.json", json.dumps(names))


def continuing(config: ConfigDict, workdir: epath.Path) -> ConfigDict:
    """`config`, with the split and the training of the run in `workdir` if it began under format 1.

    The shipped configs have changed since. What the user set differently from them stays as set.
    """
    if not is_started(workdir) or (there := read_experiment(workdir).config).data.split_version > 1:
        return config
    kept: dict[str, Any] = {"data.split_version": 1}
    if {there.data.split_by, config.data.split_by} <= {"auto", "paper"}:  # the same, then
        kept["data.split_by"] = there.data.split_by
    old, new = flatten(there), flatten(config)
    if new["model.name"] == "auto" and old["model.name"] in ("best", "timeline"):
        kept["model.name"] = old["model.name"]
    if old["train.optimiser"] != new["train.optimiser"]:
        variants = shipped_settings(config.name)
        unchanged = ([key for key in _RETUNED if new[key] == own[key]] for own in variants)
        kept |= {key: old[key] for key in max(unchanged, key=len, default=[])}
    return override(config, kept)


def scored_step(workdir: epath.Path) -> int:
    """That of the results at the top of `workdir`, or 0 if there are none that can be read."""
    try:
        return json.loads((workdir / "results.json").read_bytes())["run"]["step"]
    except (OSError, ValueError, KeyError, TypeError):
        return 0


def scoring_folder(
    workdir: epath.Path, own: ConfigDict, config: ConfigDict, step: int
) -> epath.Path:
    """`workdir` for the run's `own` eval settings, and else a subfolder named for the changes.

    A `step` before the one that was scored, as after a damaged checkpoint, is such a change too.
    """
    there, here = saved_settings(own), saved_settings(config)
    here |= {"eval.step": step} if step < scored_step(workdir) else {}
    changes = ",".join(
        f"{key.removeprefix('eval.')}={'+'.join(value) if isinstance(value, list) else value}"
        for key, value in sorted(here.items())
        if key.startswith("eval.") and value != there.get(key)
    )
    name = re.sub(r"[^\w=,+.-]", "_", changes)
    if len(name) > _LONGEST_NAME:
        name = f"{name[:_LONGEST_NAME]}-{hashlib.sha256(changes.encode()).hexdigest()[:8]}"
    return workdir / "evaluations" / name if name else workdir


def refuse_another(workdir: epath.Path, experiment: Experiment) -> None:
    """Raises unless `workdir` holds this experiment or nothing that a run would overwrite."""
    advice = "choose another --workdir"
    if not is_started(workdir):
        for name in _OUTPUTS:
            if (workdir / name).exists():
                raise InputError(f"{workdir} already holds another program's {name}; {advice}")
        return
    begun = read_experiment(workdir)
    if changes := _changes(identity(begun.config), identity(experiment.config)):
        raise InputError(f"{workdir} holds a different experiment ({changes}); {advice}")
    if begun.fingerprint != experiment.fingerprint:
        shown = ("items", "groups", "shape", "nodes", "edges", "t_range", "period", "splits")
        changes = _changes(*({k: own.data.get(k) for k in shown} for own in (begun, experiment)))
        older = "content" not in begun.data
        raise InputError(
            f"the data has changed since {workdir} was trained"
            + ", or this release reads it differently, as CHANGELOG.md explains" * older
            + f" ({changes})" * bool(changes)
            + ". Its model still loads with interp_jax.load; "
            + f"to train on the data as it reads now, {advice}"
        )


def _changes(there: Mapping[str, Any], here: Mapping[str, Any]) -> str:
    return "; ".join(
        f"{key} is {there.get(key)!r} there and {here.get(key)!r} here"
        for key in {**here, **there}
        if here.get(key) != there.get(key)
    )


@contextlib.contextmanager
def claimed(workdir: epath.Path) -> Iterator[None]:
    """Keeps other runs out. The lock dies with its process. Buckets have no locks."""
    workdir.mkdir(parents=True, exist_ok=True)
    with contextlib.ExitStack() as stack:
        if not is_remote(workdir):
            try:
                stack.enter_context(filelock.FileLock(workdir / ".lock", timeout=0))
            except filelock.Timeout as error:
                raise InputError(f"another run is using {workdir}") from error
        yield
