"""The main job: read the data, train, score the interpolators and write the report."""

import collections
import contextlib
import dataclasses
import json
import sys
from collections.abc import Callable, Sequence
from os import PathLike
from typing import Any, NamedTuple

import jax
from etils import epath
from ml_collections import ConfigDict

from interp_jax.config import default_workdir, override, with_loss_chosen
from interp_jax.data.cache import release
from interp_jax.data.description import describe
from interp_jax.data.readers.registry import read_data
from interp_jax.data.sequences import Sequences
from interp_jax.errors import InputError
from interp_jax.evaluation.batches import full_precision
from interp_jax.evaluation.program_memory import make_room
from interp_jax.evaluation.results import RunResults
from interp_jax.experiment import assembly
from interp_jax.experiment.checks import check, refuse_unread_settings
from interp_jax.experiment.precompile import compiling_interpolators
from interp_jax.experiment.run import load_experiment
from interp_jax.experiment.scoring import check_scorable, encoding_once, score_run
from interp_jax.experiment.validation import validator
from interp_jax.experiment.workdir import (
    Experiment,
    claimed,
    config_from,
    continuing,
    experiment_on,
    is_started,
    read_experiment,
    refuse_another,
    saved_settings,
    scored_step,
    scoring_folder,
    write_experiment,
)
from interp_jax.files import locate
from interp_jax.objectives.objective import Objective
from interp_jax.training import checkpoints, hosts
from interp_jax.training.loop import Member, Schedule, train
from interp_jax.training.step import replicate
from interp_jax.versions import refuse_faulty_jaxlib


class _Job(NamedTuple):
    experiment: Experiment
    objective: Objective
    member: Member
    names: dict[str, Any]


def train_and_evaluate(
    config: ConfigDict, workdir: str | PathLike[str] | None = None, *, eval_only: bool = False
) -> RunResults:
    """Trains up to `train.steps`, going on from any checkpoint, then scores and reports.

    The run's own eval settings are those that it was last trained with, and they write the files at
    the top of the work directory. Scoring it again with others writes a folder in `evaluations/`.

    Args:
        config: from `load_config`.
        workdir: where the run is kept. By default it is `runs/<config>-<hash of the settings>`.
        eval_only: whether to score the latest checkpoint as it is, with no training.

    Returns:
        The scores. Their `folder` holds the report.

    >>> config = interp_jax.load_config("configs/quickstart.py")  # doctest: +SKIP
    >>> print(interp_jax.train_and_evaluate(config, "runs/first"))  # doctest: +SKIP
    """
    if not isinstance(config, ConfigDict):
        raise InputError(f"config must come from interp_jax.load_config, and is {config!r:.60}")
    path = locate(workdir or default_workdir(config))
    # On the devices at once, so that the host does not keep a second copy all through training.
    job, data = _prepare(config, path, replicate)
    experiment = job.experiment
    if eval_only and not is_started(path):
        raise InputError(f"{path} has no checkpoint to evaluate")
    with contextlib.ExitStack() as lock:
        step, folder = _claim(job, lock, eval_only)
        if step < experiment.config.train.steps and not eval_only:
            with compiling_interpolators(experiment, data):
                _train([job])
        del job
        with full_precision():
            run = encoding_once(load_experiment(path, experiment), data)
            results = score_run(run, data)
            with hosts.together():
                if hosts.is_lead():
                    # Imported late, so that the first step does not wait for Matplotlib.
                    from interp_jax.experiment.outputs import write_outputs

                    write_outputs(run, data, results, path, folder)
        return dataclasses.replace(results, folder=str(folder))


def train_together(runs: Sequence[tuple[ConfigDict, str]]) -> None:
    """Trains configs that differ in their seed alone, each in its work directory, without scoring.

    Those that are at one step and whose data has one shape advance together under vmap.
    """
    jobs = [_prepare(config, locate(workdir), lambda data: data)[0] for config, workdir in runs]
    teams = collections.defaultdict(list)
    with contextlib.ExitStack() as locks:
        for job in jobs:
            step, _ = _claim(job, locks, eval_only=False)
            if step < job.experiment.config.train.steps:
                leaves, structure = jax.tree.flatten(job.member.data)
                shapes = tuple(leaf.shape for leaf in leaves)
                teams[step, json.dumps(job.experiment.data), structure, shapes].append(job)
        for team in teams.values():
            _train(team)


def _prepare(
    config: ConfigDict, path: epath.Path, place: Callable[[Any], Any]
) -> tuple[_Job, Sequences]:
    """Refuses all that it can before anything is written. `place` is given the training data."""
    refuse_faulty_jaxlib()
    check(config)
    config = with_loss_chosen(continuing(config, path))
    make_room()
    data = read_data(config.data, config.seed)
    check_scorable(config, data)
    experiment = experiment_on(config, data, path)
    if not is_started(path):
        refuse_unread_settings(config, experiment.data)
    release(data.x)
    objective = assembly.build_objective(config, experiment.data)
    training_data = place(assembly.training_data(config, data))
    member = Member(training_data, config.seed, path, validator(experiment, data))
    release(data.x)
    return _Job(experiment, objective, member, data.item_kind.names(data.x)), data


def _claim(job: _Job, lock: contextlib.ExitStack, eval_only: bool) -> tuple[int, epath.Path]:
    """Takes the work directory until `lock` ends. Returns its step, and where the scores go."""
    path, steps = job.member.workdir, job.experiment.config.train.steps
    with hosts.together():
        if hosts.is_lead():
            lock.enter_context(claimed(path))
        refuse_another(path, job.experiment)
    step = checkpoints.latest_step(job.member.folder)
    if eval_only and not step:
        raise InputError(f"{path} has no checkpoint to evaluate")
    if step > steps and not eval_only:
        raise InputError(
            f"{path} is at step {step}, past train.steps={steps}; "
            "add --eval_only to score it, or choose another --workdir"
        )
    record, folder = job.experiment, path
    with hosts.together():
        if eval_only or (step == scored_step(path) and _has_ended(job.member, record.config, step)):
            own = read_experiment(path).config
            folder = scoring_folder(path, own, record.config, step)
            record = record._replace(config=override(own, {"data.path": record.config.data.path}))
    with hosts.together():
        if hosts.is_lead():
            _say(f"data: {describe(job.experiment.data)}")
            _say(f"work directory: {path}" + (f", at step {step}" if step else ""))
            write_experiment(path, record, job.names)
    return step, folder


def _has_ended(member: Member, config: ConfigDict, step: int) -> bool:
    """Whether a run whose last checkpoint is at `step` would train no further."""
    if step == config.train.steps or not config.train.patience:
        return step == config.train.steps
    last = checkpoints.latest(member.folder)
    return last is not None and member.has_stalled(last.history, config.train.patience)


def _train(jobs: Sequence[_Job]) -> None:
    settings = jobs[0].experiment.config.train
    schedule = Schedule(*(settings[name] for name in Schedule._fields))
    train(jobs[0].objective, [job.member for job in jobs], schedule)


def is_finished(config: ConfigDict, workdir: str | PathLike[str]) -> bool:
    """Whether the work directory holds the results of just these settings, on unchanged data."""
    path = locate(workdir)
    if not (path / "results.json").exists():
        return False
    config = with_loss_chosen(continuing(config, path))
    data = read_data(config.data, config.seed)
    experiment, step = experiment_on(config, data, path), scored_step(path)
    refuse_another(path, experiment)
    scores = scoring_folder(path, read_experiment(path).config, config, step) / "results.json"
    if not scores.exists():
        return False
    run = json.loads(scores.read_bytes())["run"]
    # Settings added since it was scored have their defaults, and those of sweeps play no part.
    there, here = saved_settings(config_from(run["settings"])), saved_settings(config)
    changed = [key for key in here if there.get(key) != here[key] and not key.startswith("sweep.")]
    member = Member(None, config.seed, path, validator(experiment, data))
    return not changed and run["step"] == step and _has_ended(member, config, step)


def _say(line: str) -> None:
    print(line, file=sys.stderr, flush=True)
