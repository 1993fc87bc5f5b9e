"""Times rivals side by side: each in a process of its own, taking turns.

Separate processes keep one library's thread pool and allocator from slowing the other's. Taking
turns spreads any drift of the machine over all of them.
"""

import multiprocessing
import statistics
import time
from collections.abc import Callable, Mapping
from multiprocessing.connection import Connection
from pathlib import Path
from typing import NamedTuple

# Called once in the rival's process; returns the function to time.
Setup = Callable[[], Callable[[], object]]


class Timing(NamedTuple):
    cold_seconds: float  # imports, set-up, compilation and the first call
    warm_seconds: float  # the median of the later calls
    peak_megabytes: float


def _peak_kilobytes() -> int:
    """Linux only. `getrusage` would count the parent's memory too."""
    return int(Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0])


def _serve(setup: Setup, pipe: Connection) -> None:
    work = None
    while pipe.recv():
        start = time.perf_counter()
        work = work or setup()
        work()
        pipe.send((time.perf_counter() - start, _peak_kilobytes()))


def race(rivals: Mapping[str, Setup], rounds: int = 7) -> dict[str, Timing]:
    context = multiprocessing.get_context("spawn")
    pipes = {}
    for name, setup in rivals.items():
        pipes[name], theirs = context.Pipe()
        context.Process(target=_serve, args=(setup, theirs)).start()
        theirs.close()  # so that a rival's crash ends the race
    replies: dict[str, list[tuple[float, int]]] = {name: [] for name in rivals}
    for _ in range(1 + rounds):
        for name, pipe in pipes.items():
            time.sleep(0.2)  # lets the last rival's worker threads stop spinning
            pipe.send(True)
            replies[name].append(pipe.recv())
    for pipe in pipes.values():
        pipe.send(False)
    return {
        name: Timing(cold[0], statistics.median(s for s, _ in warm), warm[-1][1] / 1024)
        for name, (cold, *warm) in replies.items()
    }


def print_race(title: str, timings: Mapping[str, Timing], steps: int) -> None:
    """One line a rival, then the fastest peer's time over ours. Ours is the first."""
    print(title)
    for name, timing in timings.items():
        print(
            f"  {name:<28}{timing.warm_seconds / steps * 1e3:9.1f} ms a step"
            f"{timing.cold_seconds:8.1f} s cold{timing.peak_megabytes:8.0f} MB"
        )
    ours, *peers = (timing.warm_seconds for timing in timings.values())
    if peers:
        print(f"  fastest peer / ours: {min(peers) / ours:.2f}", flush=True)
