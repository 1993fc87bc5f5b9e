"""Run one task a mesh in separate processes, so that a crash costs only the mesh that caused it."""

from __future__ import annotations

import multiprocessing
import os
import signal
import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ProcessPoolExecutor, as_completed
from concurrent.futures.process import BrokenProcessPool
from typing import Callable, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")


def available_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def run_each(
    task: Callable[[Item], Result], items: Sequence[Item], workers: int
) -> Iterator[tuple[Item, Future[Result]]]:
    """Yields each item with its finished future, in order of completion."""
    while items:
        lost = []
        for index, future in _run_pool(task, items, workers):
            if isinstance(future.exception(), BrokenProcessPool):
                lost.append(index)
            else:
                yield items[index], future
        # A dead process fails every unfinished task. The culprit was among the first of them,
        # which were running, so those get a process each and the others a new pool.
        unfinished = [items[index] for index in sorted(lost)]
        for suspect in unfinished[:workers]:
            for _, future in _run_pool(task, [suspect], workers=1):
                yield suspect, future
        items = unfinished[workers:]


def _run_pool(
    task: Callable[[Item], Result], items: Sequence[Item], workers: int
) -> Iterator[tuple[int, Future[Result]]]:
    context = multiprocessing.get_context("spawn")  # neither CUDA nor OpenMP survives a fork
    pool = ProcessPoolExecutor(min(workers, len(items)), context, initializer=_end_with_parent)
    try:
        indices = {pool.submit(task, item): index for index, item in enumerate(items)}
        for future in as_completed(indices):
            yield indices[future], future
    finally:
        pool.shutdown(cancel_futures=True)


def _end_with_parent() -> None:
    """Makes a worker stop quietly on Ctrl-C, and not linger if the command is killed."""

    def wait_and_exit() -> None:
        multiprocessing.parent_process().join()
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_DFL)
    threading.Thread(target=wait_and_exit, daemon=True).start()
