"""The work directory: whose it is, who may write to it, and writing whole files."""

import contextlib
import json
from collections.abc import Iterator
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import filelock
from etils import epath
from ml_collections import ConfigDict

from interp_jax.config import base, flatten, identity, override
from interp_jax.errors import InputError, writing

FORMAT_VERSION = 1
_RECORD = "experiment.json"
_OUTPUTS = (
    "checkpoints",
    "tensorboard",
    "metrics.csv",
    "scores.npz",
    "results.json",
    "report.html",
)


class Experiment(NamedTuple):
    """What a work directory holds."""

    config: ConfigDict
    data: dict[str, Any]  # the data's summary
    fingerprint: str


def locate(workdir: str | PathLike[str]) -> epath.Path:
    """Local paths become absolute, as Orbax needs; `gs://` paths are kept."""
    path = epath.Path(workdir)
    return path if is_remote(path) else epath.Path(Path(workdir).expanduser().resolve())


def is_remote(path: epath.Path) -> bool:
    return "://" in str(path)


def read_experiment(workdir: epath.Path) -> Experiment:
    path = workdir / _RECORD
    if not path.exists():
        raise InputError(f"{workdir} is not a work directory: it has no {_RECORD}")
    try:
        record = json.loads(path.read_bytes())
        if record["format_version"] > FORMAT_VERSION:
            raise InputError("it was written by a newer interp_jax; upgrade to read it")
        # Settings added since the run was stored take their defaults.
        return Experiment(override(base(), record["config"]), record["data"], record["fingerprint"])
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(f"cannot read {path}: {error}") from error


def stored_settings(config: ConfigDict) -> dict[str, Any]:
    """As JSON holds them, with an absolute data path, so that they are valid from any folder."""
    path = config.data.path and str(locate(config.data.path))
    return json.loads(json.dumps(flatten(config) | {"data.path": path}))


def write_experiment(workdir: epath.Path, experiment: Experiment) -> None:
    record = {"format_version": FORMAT_VERSION, **experiment._asdict()}
    record["config"] = stored_settings(experiment.config)
    write_whole(workdir / _RECORD, json.dumps(record, indent=2))


def refuse_another(workdir: epath.Path, experiment: Experiment) -> None:
    """Raises unless `workdir` holds this experiment or nothing that a run would overwrite."""
    advice = "choose another --workdir"
    if not (workdir / _RECORD).exists():
        for name in _OUTPUTS:
            if (workdir / name).exists():
                raise InputError(f"{workdir} already holds another program's {name}; {advice}")
        return
    stored = read_experiment(workdir)
    there, here = identity(stored.config), identity(experiment.config)
    changes = [
        f"{key} is {there.get(key)!r} there and {value!r} here"
        for key, value in here.items()
        if value != there.get(key)
    ]
    if not changes and stored.fingerprint != experiment.fingerprint:
        changes = ["the data has changed since it was trained"]
    if changes:
        raise InputError(f"{workdir} holds a different experiment ({'; '.join(changes)}); {advice}")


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


def write_whole(path: epath.Path, content: str | bytes) -> None:
    """A crash or a full disk leaves the old file, never half of the new one."""
    partial = path.with_name(f".{path.name}.partial")
    content = content.encode(errors="replace") if isinstance(content, str) else content
    with writing(path):
        try:
            partial.write_bytes(content)
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)
