"""Runs the paper's studies for a fixed time. The next call goes on where this one stopped."""

import os
import resource
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

import jax

from interp_jax import sweep
from interp_jax.config import load_config, override
from interp_jax.studies.trials import Trial, plan

# Otherwise the first process takes three quarters of a GPU's memory.
SHARING = {"XLA_PYTHON_CLIENT_PREALLOCATE": "false"}
# The usual intervals suit a CPU's steps, and would keep an accelerator waiting.
_SELDOM = {
    "train.checkpoint_every": "10000",
    "train.validate_every": "2500",
    "train.log_every": "250",
}


class Run(NamedTuple):
    name: str
    trial: Trial
    arguments: list[str]  # of `interp_jax.sweep`


def unfinished(
    studies: dict[str, dict[str, str]], sweeps: str, seeds: int, root: Path
) -> list[Run]:
    """The runs that have no results, sweep by sweep. `studies` maps configs to their changes."""
    runs: dict[str, Run] = {}
    for name in sweeps.split(","):
        for study, own in studies.items():
            changes = own | _SELDOM
            arguments = [f"--config={study}", f"--sweep={name}", f"--seeds={seeds}"]
            arguments += [f"--root={root}", *(f"--config.{k}={v}" for k, v in changes.items())]
            trials = plan(override(load_config(study), changes), [name], seeds, str(root))
            for number, trial in enumerate(trials):
                run = Run(f"{study} {trial}", trial, [*arguments, f"--trial={number}"])
                runs.setdefault(trial.workdir, run)
    return [run for workdir, run in runs.items() if not Path(workdir, "results.json").exists()]


def run_piece(runs: list[Run], seconds: float, processes: int) -> None:
    """Each run has a process, which saves a checkpoint and ends when the time is up."""
    deadline = time.monotonic() + seconds

    def attempt(run: Run) -> str:
        if (left := deadline - time.monotonic()) <= 0:
            return "waiting"
        log = Path(f"{run.trial.workdir}.log")
        log.parent.mkdir(parents=True, exist_ok=True)
        command = [sys.executable, "-m", "benchmarks.schedules", *run.arguments]
        with (
            log.open("a") as file,
            subprocess.Popen(command, stdout=file, stderr=file, env=os.environ | SHARING) as child,
        ):
            try:
                outcome = "failed" if child.wait(left) else "finished"
            except subprocess.TimeoutExpired:
                child.terminate()
                outcome = "paused"
        print(f"{outcome}: {run.name}; see {log}", flush=True)
        return outcome

    with ThreadPoolExecutor(processes) as pool:
        outcomes = list(pool.map(attempt, runs))
    if "failed" in outcomes:
        sys.exit(f"error: {outcomes.count('failed')} runs failed")
    left = len(runs) - outcomes.count("finished")
    print(f"{left} runs are left; run the same command again" if left else "all runs are finished")


def _sweep_and_print_its_cost() -> None:
    start = time.monotonic()
    try:
        sweep.main()
    finally:
        device = (jax.local_devices()[0].memory_stats() or {}).get("peak_bytes_in_use", 0)
        host = 1024 * resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        peaks = f"{device / 1e9:.1f} GB on the device and {host / 1e9:.1f} GB on the host"
        print(f"this piece took {time.monotonic() - start:.0f} s, and at most {peaks}")


if __name__ == "__main__":
    _sweep_and_print_its_cost()
