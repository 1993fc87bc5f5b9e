"""One rival's process. It imports no large library but those that the rival does."""

from __future__ import annotations

import contextlib
import pkgutil
import resource
import sys
import time
from collections.abc import Callable
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any, NamedTuple

# A round is the fastest of three or more calls, unless they are long. The first after a pause is
# often far the slowest, as a virtual machine hands idle memory back.
_LEAST_SECONDS, _FEW_CALLS_SECONDS = 0.2, 0.5


class Entrant(NamedTuple):
    """What a rival's set-up function returns."""

    work: Callable[[], Any]
    # Named arrays to compare between rivals, given what `work` returned. "flops" is not compared.
    answer: Callable[[Any], dict[str, Any]] = dict
    # If `work` is long: a small piece of it, which compiles all that it needs.
    warm_up: Callable[[], Any] | None = None


def _peak_bytes() -> int:
    """Linux only. For the process itself, `getrusage` would count its parent's memory too."""
    own = int(Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0])
    return 1024 * max(own, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)


def serve(pipe: Connection) -> None:
    setup, arguments = pipe.recv()
    start = time.perf_counter()
    entrant = pkgutil.resolve_name(setup)(*arguments)
    result = (entrant.warm_up or entrant.work)()
    pipe.send(time.perf_counter() - start)
    while pipe.recv() == "time":
        calls: list[float] = []
        while sum(calls) < (_FEW_CALLS_SECONDS if len(calls) < 3 else _LEAST_SECONDS):
            start = time.perf_counter()
            del result
            result = entrant.work()
            calls.append(time.perf_counter() - start)
        pipe.send(min(calls))
    pipe.send((_peak_bytes(), entrant.answer(result)))


if __name__ == "__main__":
    if "as_command" in sys.argv:
        from interp_jax.experiment import process

        process.tune()
    with contextlib.suppress(EOFError):  # the race was called off
        serve(Connection(int(sys.argv[1])))
