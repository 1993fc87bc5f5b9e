"""Times rivals side by side: each in a process of its own, taking turns.

Separate processes keep one library's thread pool and allocator from slowing the other's. Taking
turns spreads any drift of the machine over all of them.
"""

from __future__ import annotations

import contextlib
import multiprocessing
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator, Mapping, Sequence
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

# The names of the peers that use torch.compile end with this.
COMPILED = ", compiled"


class Rival(NamedTuple):
    setup: str  # "module:function", under `benchmarks`; it returns a `worker.Entrant`
    arguments: tuple[Any, ...] = ()
    units: int = 1  # of work in one call, such as steps


class Contest(NamedTuple):
    name: str
    ours: Rival
    peers: Mapping[str, Rival]
    rounds: int = 3
    tolerance: float = 1e-3
    least_bytes: int = 0  # that a unit must read and write
    least_flops: int = 0  # if not given, a peer's answer may count them
    # Whether users run this work by a command. Every rival then gets the commands' settings.
    as_command: bool = True
    environment: Mapping[str, str] = {}
    python: str = sys.executable


class Timing(NamedTuple):
    cold_seconds: float  # imports, set-up, compilation and the first call
    warm_seconds: float  # a unit's, as the median of the rounds
    peak_bytes: int
    answer: dict[str, Any]


def both_ways(name: str, setup: str, *arguments: Any, units: int = 1) -> dict[str, Rival]:
    """A PyTorch peer, eager and compiled. That choice is its last argument."""
    return {
        name + COMPILED * flag: Rival(setup, (*arguments, flag), units) for flag in (False, True)
    }


@contextlib.contextmanager
def _process(contest: Contest) -> Iterator[Connection]:
    pipe, theirs = multiprocessing.Pipe()
    command = [contest.python, "-W", "ignore", "-m", "benchmarks.worker", str(theirs.fileno())]
    command += ["as_command"] * contest.as_command
    place = {"cwd": Path(__file__).parent.parent, "env": {**os.environ, **contest.environment}}
    with subprocess.Popen(command, pass_fds=[theirs.fileno()], stdout=2, **place), pipe:
        theirs.close()  # so that a rival's crash ends the race
        yield pipe


def race(contest: Contest) -> dict[str, Timing]:
    """Ours comes first. Raises unless every peer's answer agrees with ours."""
    (timings,) = races([contest], set_up_together=False)
    for name in contest.peers:
        gaps = differences(timings["ours"].answer, timings[name].answer)
        if wrong := {key: gap for key, gap in gaps.items() if not gap <= contest.tolerance}:
            raise ValueError(f"{name} computes something else: {wrong}")
    return timings


def races(contests: Sequence[Contest], set_up_together: bool) -> list[dict[str, Timing]]:
    """Times the contests, and leaves their answers unchecked. No rival is timed beside another.

    Setting up together saves waiting for each compiler in turn, but spoils the cold times.
    """
    with contextlib.ExitStack() as stack:
        pipes = [
            {name: stack.enter_context(_process(contest)) for name in _rivals(contest)}
            for contest in contests
        ]
        for contest, own in zip(contests, pipes, strict=True):
            for name, rival in _rivals(contest).items():
                own[name].send((f"benchmarks.{rival.setup}", rival.arguments))
                if not set_up_together:
                    own[name].poll(None)
        cold = [{name: pipe.recv() for name, pipe in own.items()} for own in pipes]
        return list(map(_timed, contests, pipes, cold))


def _rivals(contest: Contest) -> dict[str, Rival]:
    return {"ours": contest.ours, **contest.peers}


def _timed(
    contest: Contest, pipes: dict[str, Connection], cold: dict[str, float]
) -> dict[str, Timing]:
    seconds: dict[str, list[float]] = {name: [] for name in pipes}
    for _ in range(contest.rounds):
        for name, pipe in pipes.items():
            time.sleep(0.1)  # lets the last rival's threads stop spinning
            pipe.send("time")
            seconds[name].append(pipe.recv())
    for pipe in pipes.values():
        pipe.send("answer")
        pipe.poll(None)  # one at a time, as an answer may take much memory
    warm = {name: statistics.median(own or [cold[name]]) for name, own in seconds.items()}
    return {
        name: Timing(cold[name], warm[name] / rival.units, *pipes[name].recv())
        for name, rival in _rivals(contest).items()
    }


def differences(ours: Mapping[str, Any], theirs: Mapping[str, Any]) -> dict[str, float]:
    """Relative to the norm of each of their arrays. The floor is for those that should be zero."""
    return {
        name: float(
            np.linalg.norm(np.asarray(ours[name], float) - array)
            / max(np.linalg.norm(np.asarray(array, float)), 1e-4)
        )
        for name, array in theirs.items()
        if name != "flops"
    }
