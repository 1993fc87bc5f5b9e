"""Whole processes, from their start."""

import os
import re
import subprocess
import sys
import tempfile
from argparse import Namespace
from collections.abc import Callable
from functools import partial
from pathlib import Path

from benchmarks.race import Contest, Rival
from benchmarks.worker import Entrant


def command(*arguments: str) -> Entrant:
    run = partial(subprocess.run, [sys.executable, *arguments], check=True, capture_output=True)
    return Entrant(run, lambda _: {})


def first_step(scratch: Path) -> Entrant:
    """Until the quickstart's progress bar shows a step. The first call fills the caches."""
    environment = {**os.environ, "XDG_CACHE_HOME": str(scratch), "TQDM_MININTERVAL": "0"}

    def work() -> None:
        workdir = tempfile.mkdtemp(dir=scratch)
        job = [sys.executable, "-m", "interp_jax.main", "--config=quickstart", "--workdir", workdir]
        with subprocess.Popen(job, env=environment, stderr=subprocess.PIPE, text=True) as process:
            stepped = any(re.search(r" [1-9]\d*/\d+ ", line) for line in process.stderr)
            process.kill()
        if not stepped:
            raise RuntimeError("the quickstart ended before its first step")

    return Entrant(work, lambda _: {})


def contests(flags: Namespace, scratch: Path) -> dict[str, Callable[[str], Contest]]:
    def beside_jax(*arguments: str) -> Callable[[str], Contest]:
        own, jax = (
            Rival("startup:command", arguments),
            Rival("startup:command", ("-c", "import jax")),
        )
        return partial(Contest, ours=own, peers={"`import jax`": jax})

    repeated = Rival("startup:first_step", (scratch,))
    return {
        "`--help`": beside_jax("-m", "interp_jax.main", "--help"),
        "`import interp_jax.interpolate`": beside_jax("-c", "import interp_jax.interpolate"),
        "First step of a repeated run": partial(Contest, ours=repeated, peers={}),
    }
