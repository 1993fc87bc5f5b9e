"""Run every trial of some sweeps. Run it again to resume; finished trials are passed over."""

import argparse
import contextlib
import itertools
import subprocess
import sys
import time
from collections.abc import Sequence

from interp_jax.config import load_config, override
from interp_jax.errors import Diverged, InputError
from interp_jax.experiment import cli
from interp_jax.studies.trials import Trial, by_settings, plan
from interp_jax.training.signals import deferred_signals

_PAPER = "interpolators,restriction,losses,labels"


def _parser() -> argparse.ArgumentParser:
    parser = cli.parser("sweep", __doc__, "--config.KEY=VALUE changes a setting for all trials.")
    add = parser.add_argument
    add("--config", required=True, metavar="FILE[:small]", help="the config that trials start from")
    add(
        "--sweep", default=_PAPER, help="names or files, with commas between (default: %(default)s)"
    )
    add("--seeds", type=int, default=3, help="each seed has its own split (default: %(default)s)")
    add("--root", default="runs", help="the folder for the work directories (default: %(default)s)")
    add("--trial", type=int, metavar="K", help="run only trial K, counting from 0")
    add("--together", action="store_true", help="make all seeds one trial, trained under vmap")
    add("--list", action="store_true", help="print the trials and stop")
    cli.add_host_flags(parser)
    return parser


def main(argv: Sequence[str] | None = None) -> None:
    argv = sys.argv[1:] if argv is None else argv
    flags, rest = _parser().parse_known_args(argv)
    with cli.one_line_errors():
        config = override(load_config(flags.config), cli.config_overrides(rest))
        if flags.trial is not None:
            cli.join_hosts(flags)
        runs = plan(config, flags.sweep.split(","), flags.seeds, flags.root)
        trials = by_settings(runs) if flags.together else [[run] for run in runs]
        if flags.list:
            lines = (f"{k}\t{run.workdir}\t{run}" for k, own in enumerate(trials) for run in own)
            print(*lines, sep="\n")
        elif flags.trial is None:
            _run_all(trials, argv)
            print(f"next: python -m interp_jax.gather {flags.root}")
        elif 0 <= flags.trial < len(trials):
            _run_one(trials[flags.trial])
        else:
            raise InputError(f"--trial must be from 0 to {len(trials) - 1}")


def _run_one(seeds: list[Trial]) -> None:
    from interp_jax.experiment import job
    from interp_jax.training import hosts

    def is_finished(run: Trial) -> bool:
        """Hosts that disagreed would wait for each other for ever."""
        with hosts.together():
            finished = hosts.is_lead() and job.is_finished(run.config, run.workdir)
        return bool(hosts.from_lead(finished))

    if len(seeds) > 1:
        # Each seed goes on alone below, so the one at fault shows its error and stops no other.
        with contextlib.suppress(InputError, Diverged):
            job.train_together([(run.config, run.workdir) for run in seeds if not is_finished(run)])
    errors = []
    for run in seeds:
        try:
            if is_finished(run):
                outcome = f"already finished: {run.workdir}"
            else:
                outcome = str(job.train_and_evaluate(run.config, run.workdir))
            if hosts.is_lead():
                print(outcome)
        except (InputError, Diverged) as error:
            errors.append(f"seed {run.config.seed}: " * (len(seeds) > 1) + str(error))
    if errors:
        raise InputError("; ".join(errors))


def _run_all(trials: list[list[Trial]], argv: Sequence[str]) -> None:
    """Each trial has a process of its own, so that even a crash costs only that trial."""
    import jax

    from interp_jax.experiment.checks import check

    # A TPU serves one process, and a GPU's memory goes to the first, so the checks keep off them.
    platforms = jax.config.values["jax_platforms"]
    jax.config.update("jax_platforms", "cpu")
    try:
        for run in itertools.chain(*trials):
            check(run.config)
    finally:
        jax.config.update("jax_platforms", platforms)
    failed = []
    for number, seeds in enumerate(trials):
        name = f"{seeds[0]}" + f", with {len(seeds)} seeds" * (len(seeds) > 1)
        print(f"\n== trial {number} ({number + 1} of {len(trials)}): {name}", flush=True)
        if _run_child([sys.executable, "-m", "interp_jax.sweep", *argv, f"--trial={number}"]):
            failed.append(f"{number} ({name})")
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
