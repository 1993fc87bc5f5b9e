"""Run every trial of some sweeps. Run it again to resume; finished trials are passed over."""

import argparse
import subprocess
import sys
import time
from collections.abc import Sequence

from interp_jax import cli
from interp_jax.config import load_config, override
from interp_jax.errors import InputError
from interp_jax.signals import deferred_signals
from interp_jax.studies.trials import Trial, plan

_PAPER = "interpolators,restriction,losses,labels"


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="python -m interp_jax.sweep",
        description=__doc__,
        epilog="--config.KEY=VALUE changes a setting for all trials.",
        allow_abbrev=False,
    )
    add = parser.add_argument
    add("--config", required=True, metavar="FILE[:small]", help="the config that trials start from")
    add(
        "--sweep", default=_PAPER, help="names or files, with commas between (default: %(default)s)"
    )
    add("--seeds", type=int, default=3, help="each seed has its own split (default: %(default)s)")
    add("--root", default="runs", help="the folder for the work directories (default: %(default)s)")
    add("--trial", type=int, metavar="K", help="run only trial K, counting from 0")
    add("--list", action="store_true", help="print the trials and stop")
    return parser


def main(argv: Sequence[str] | None = None) -> None:
    argv = sys.argv[1:] if argv is None else argv
    flags, rest = _parser().parse_known_args(argv)
    with cli.one_line_errors():
        config = override(load_config(flags.config), cli.config_overrides(rest))
        trials = plan(config, flags.sweep.split(","), flags.seeds, flags.root)
        if flags.list:
            print(*(f"{k}\t{trial.workdir}\t{trial}" for k, trial in enumerate(trials)), sep="\n")
        elif flags.trial is None:
            _run_all(trials, argv)
            print(f"next: python -m interp_jax.gather {flags.root}")
        elif 0 <= flags.trial < len(trials):
            _run_one(trials[flags.trial])
        else:
            raise InputError(f"--trial must be from 0 to {len(trials) - 1}")


def _run_one(trial: Trial) -> None:
    from interp_jax.job import is_finished, train_and_evaluate

    if is_finished(trial.config, trial.workdir):
        print(f"already finished: {trial.workdir}")
    else:
        print(train_and_evaluate(trial.config, trial.workdir))


def _run_all(trials: list[Trial], argv: Sequence[str]) -> None:
    """Each trial has a process of its own, so that even a crash costs only that trial."""
    from interp_jax.checks import check

    for trial in trials:
        check(trial.config)
    failed = []
    for number, trial in enumerate(trials):
        print(f"\n== trial {number} ({number + 1} of {len(trials)}): {trial}", flush=True)
        if _run_child([sys.executable, "-m", "interp_jax.sweep", *argv, f"--trial={number}"]):
            failed.append(f"{number} ({trial})")
    if failed:
        sys.exit(f"error: {len(failed)} of {len(trials)} trials failed: {', '.join(failed)}")


def _run_child(command: list[str]) -> int:
    """Its exit status. If the sweep is told to stop, the child first gets time to save."""
    with deferred_signals() as signals, subprocess.Popen(command) as child:
        while not signals and child.poll() is None:
            time.sleep(0.1)
        if signals:
            child.terminate()
            child.wait()
            sys.exit(128 + signals[0])
        return child.returncode


if __name__ == "__main__":
    cli.cache_compilations()
    main()
