"""The main job: read the data, train, score the interpolators and write the report."""

import contextlib
import csv
import io
import json
import sys
from os import PathLike

from etils import epath
from ml_collections import ConfigDict

from interp_jax import hosts, recipe
from interp_jax.checks import check
from interp_jax.config import base, default_workdir, override
from interp_jax.data.cache import release
from interp_jax.data.readers import read_data
from interp_jax.data.sequences import Sequences, describe
from interp_jax.errors import InputError
from interp_jax.evaluation.results import RunResults
from interp_jax.report.html import run_report
from interp_jax.run import Run, load
from interp_jax.scoring import check_scorable, remembering, score_run
from interp_jax.training import checkpoints
from interp_jax.training.loop import Schedule, train
from interp_jax.training.step import replicate
from interp_jax.workdir import (
    Experiment,
    claimed,
    locate,
    refuse_another,
    stored_settings,
    write_experiment,
    write_whole,
)


def train_and_evaluate(
    config: ConfigDict, workdir: str | PathLike[str] | None = None, *, eval_only: bool = False
) -> RunResults:
    """Trains up to `train.steps`, going on from any checkpoint, then scores and reports.

    With `eval_only` the latest checkpoint is scored as it is.
    """
    check(config)
    path = locate(workdir or default_workdir(config))
    data = read_data(config.data, config.seed)
    check_scorable(config, data)
    experiment = Experiment(config, data.summary(), data.fingerprint)
    release(data.x)
    objective = recipe.build_objective(config, experiment.data)
    # On the devices at once, so that the host does not keep a second copy all through training.
    visible = replicate(recipe.training_data(config, data))
    release(data.x)
    if eval_only and not checkpoints.latest_step(path / "checkpoints"):
        raise InputError(f"{path} has no checkpoint to evaluate")

    with contextlib.ExitStack() as lock:
        with hosts.together():
            if hosts.is_lead():
                lock.enter_context(claimed(path))
            refuse_another(path, experiment)
        step = checkpoints.latest_step(path / "checkpoints")
        if step > config.train.steps and not eval_only:
            raise InputError(
                f"{path} is at step {step}, past train.steps={config.train.steps}; "
                "add --eval_only to score it, or choose another --workdir"
            )
        with hosts.together():
            if hosts.is_lead():
                _say(f"data: {describe(experiment.data)}")
                _say(f"work directory: {path}" + (f", at step {step}" if step else ""))
                write_experiment(path, experiment)
        if step < config.train.steps and not eval_only:
            settings = config.train
            schedule = Schedule(settings.steps, settings.checkpoint_every, settings.log_every)
            train(objective, visible, config.seed, schedule, path)
        del visible
        run = remembering(load(path), data)
        results = score_run(run, data)
        with hosts.together():
            if hosts.is_lead():
                _write_outputs(run, data, results, path)
        return results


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
