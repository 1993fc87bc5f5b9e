"""The main job: read the data, train, score the interpolators and write the report."""

import collections
import contextlib
import csv
import io
import json
import sys
from collections.abc import Callable, Sequence
from os import PathLike
from typing import Any, NamedTuple

import jax
from etils import epath
from ml_collections import ConfigDict

from interp_jax.config import base, default_workdir, override
from interp_jax.data.cache import release
from interp_jax.data.readers.registry import read_data
from interp_jax.data.sequences import Sequences, describe
from interp_jax.errors import InputError
from interp_jax.evaluation.program_memory import make_room
from interp_jax.evaluation.results import RunResults
from interp_jax.experiment import assembly
from interp_jax.experiment.checks import check
from interp_jax.experiment.run import Run, load
from interp_jax.experiment.scoring import check_scorable, remembering, score_run
from interp_jax.experiment.workdir import (
    Experiment,
    claimed,
    locate,
    refuse_another,
    stored_settings,
    write_experiment,
    write_whole,
)
from interp_jax.objectives.objective import Objective
from interp_jax.training import checkpoints, hosts
from interp_jax.training.loop import Member, Schedule, train
from interp_jax.training.step import replicate


class _Job(NamedTuple):
    experiment: Experiment
    objective: Objective
    member: Member


def train_and_evaluate(
    config: ConfigDict, workdir: str | PathLike[str] | None = None, *, eval_only: bool = False
) -> RunResults:
    """Trains up to `train.steps`, going on from any checkpoint, then scores and reports.

    With `eval_only` the latest checkpoint is scored as it is.
    """
    path = locate(workdir or default_workdir(config))
    # On the devices at once, so that the host does not keep a second copy all through training.
    job, data = _prepare(config, path, replicate)
    if eval_only and not checkpoints.latest_step(job.member.folder):
        raise InputError(f"{path} has no checkpoint to evaluate")
    with contextlib.ExitStack() as lock:
        if _claim(job, lock, eval_only) < config.train.steps and not eval_only:
            _train([job])
        del job
        run = remembering(load(path), data)
        results = score_run(run, data)
        with hosts.together():
            if hosts.is_lead():
                _write_outputs(run, data, results, path)
        return results


def train_together(runs: Sequence[tuple[ConfigDict, str]]) -> None:
    """Trains configs that differ in their seed alone, each in its work directory, without scoring.

    Those that are at one step and whose data has one shape advance together under vmap.
    """
    jobs = [_prepare(config, locate(workdir), lambda data: data)[0] for config, workdir in runs]
    teams = collections.defaultdict(list)
    with contextlib.ExitStack() as locks:
        for job in jobs:
            if (step := _claim(job, locks, eval_only=False)) < job.experiment.config.train.steps:
                leaves, structure = jax.tree.flatten(job.member.data)
                shapes = tuple(leaf.shape for leaf in leaves)
                teams[step, json.dumps(job.experiment.data), structure, shapes].append(job)
        for team in teams.values():
            _train(team)


def _prepare(
    config: ConfigDict, path: epath.Path, place: Callable[[Any], Any]
) -> tuple[_Job, Sequences]:
    """Refuses all that it can before anything is written. `place` is given the training data."""
    check(config)
    make_room()
    data = read_data(config.data, config.seed)
    check_scorable(config, data)
    experiment = Experiment(config, data.summary(), data.fingerprint)
    release(data.x)
    objective = assembly.build_objective(config, experiment.data)
    member = Member(place(assembly.training_data(config, data)), config.seed, path)
    release(data.x)
    return _Job(experiment, objective, member), data


def _claim(job: _Job, lock: contextlib.ExitStack, eval_only: bool) -> int:
    """Takes the work directory until `lock` ends, and returns the step that it has reached."""
    path, steps = job.member.workdir, job.experiment.config.train.steps
    with hosts.together():
        if hosts.is_lead():
            lock.enter_context(claimed(path))
        refuse_another(path, job.experiment)
    step = checkpoints.latest_step(job.member.folder)
    if step > steps and not eval_only:
        raise InputError(
            f"{path} is at step {step}, past train.steps={steps}; "
            "add --eval_only to score it, or choose another --workdir"
        )
    with hosts.together():
        if hosts.is_lead():
            _say(f"data: {describe(job.experiment.data)}")
            _say(f"work directory: {path}" + (f", at step {step}" if step else ""))
            write_experiment(path, job.experiment)
    return step


def _train(jobs: Sequence[_Job]) -> None:
    settings = jobs[0].experiment.config.train
    schedule = Schedule(settings.steps, settings.checkpoint_every, settings.log_every)
    train(jobs[0].objective, [job.member for job in jobs], schedule)


def is_finished(config: ConfigDict, workdir: str | PathLike[str]) -> bool:
    """Whether the work directory holds the results of just these settings, on unchanged data."""
    path = locate(workdir)
    if not (path / "results.json").exists():
        return False
    data = read_data(config.data, config.seed)
    refuse_another(path, Experiment(config, data.summary(), data.fingerprint))
    run = json.loads((path / "results.json").read_bytes())["run"]
    # Settings added since it was scored have their defaults, and those of sweeps play no part.
    there, here = stored_settings(override(base(), run["settings"])), stored_settings(config)
    changed = [key for key in here if there.get(key) != here[key] and not key.startswith("sweep.")]
    return run["step"] == config.train.steps and not changed


def _write_outputs(run: Run, data: Sequences, results: RunResults, path: epath.Path) -> None:
    # Imported late, so that the first step does not wait for Matplotlib.
    from interp_jax.report.html import run_report

    write_whole(path / "metrics.csv", _as_csv(run.history))
    write_whole(path / "scores.npz", results.to_npz())
    write_whole(path / "report.html", run_report(run, data, results))
    # Last, since it is what marks the run as finished.
    write_whole(path / "results.json", json.dumps(results.to_dict(), indent=2, allow_nan=False))


def _as_csv(history: checkpoints.History) -> str:
    text = io.StringIO()
    writer = csv.DictWriter(text, sorted(history[0], key=lambda name: name != "step"))
    writer.writeheader()
    writer.writerows(history)
    return text.getvalue()


def _say(line: str) -> None:
    print(line, file=sys.stderr, flush=True)
