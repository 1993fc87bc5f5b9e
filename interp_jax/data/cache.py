"""Large reads are done once, and memory-mapped afterwards.

An entry is one file: a line of JSON, then the images or snapshots as raw bytes. It is used only
while the readers' code and every file and folder that it was made from are as they were.
"""

import contextlib
import functools
import hashlib
import json
import mmap
import os
import stat
import sys
import time
from collections.abc import Callable, Sequence
from pathlib import Path

import filelock
import numpy as np
import PIL
import platformdirs

from interp_jax.data.readers.options import Fields

FORMAT_VERSION = 1
# A read below both of these takes no longer than checking and writing an entry.
MIN_ITEMS, MIN_BYTES = 500, 2**24
_UNUSED_SECONDS = 30 * 24 * 3600


def cache_folder() -> Path:
    return platformdirs.user_cache_path("interp_jax") / "data"


def cached(path: Path, settings: object, read: Callable[[], Fields]) -> Fields:
    """What `read` returns for `path`. The repr of `settings` tells different reads of it apart."""
    # Both spellings count: a table's files are found from where a link to it lies.
    key = (os.path.abspath(path), os.path.realpath(path), settings)
    name = hashlib.sha256(ascii(key).encode()).hexdigest()[:24]
    entry = cache_folder() / f"{name}.images"
    if fields := _load(entry):
        return fields
    started = time.time_ns()
    time.sleep(0.02)  # the clock that stamps files lags by up to a tick
    fields = read()
    files = [*fields.pop("watched", ()), *([path] if path.is_file() else [])]
    watched = list(map(os.path.abspath, files))
    try:
        # Taken first: a change after it fails the next check, and one before it is seen below.
        stamp = _stamp(watched)
        states = [os.stat(file) for file in watched]
        size = fields["x"].nbytes + sum(state.st_size for state in states)
        large = len(fields["x"]) >= MIN_ITEMS or size >= MIN_BYTES
        if large and not any(_changed_since(state, started) for state in states):
            _store(entry, fields, watched, stamp)
            return _load(entry) or fields
    except OSError as error:
        print(f"the data was not cached, and will be read again: {error}", file=sys.stderr)
    return fields


def release(x: object) -> None:
    """Stops counting what was read of a mapped entry as this process's memory. It stays usable."""
    while isinstance(x, np.ndarray) and not x.flags.writeable:
        x = x.base
    if isinstance(x, mmap.mmap) and hasattr(mmap, "MADV_DONTNEED"):
        x.madvise(mmap.MADV_DONTNEED)


def _changed_since(state: os.stat_result, moment: int) -> bool:
    # Some file systems keep whole seconds only, and FAT even ones.
    slack = 0 if state.st_ctime_ns % 10**9 else 2 * 10**9
    return state.st_ctime_ns + slack > moment


def _stamp(watched: Sequence[str]) -> str:
    """ctime catches an edit that keeps the size and puts the modification time back."""
    states: list[object] = [FORMAT_VERSION, _readers_digest()]
    for file in watched:
        state = os.stat(file)
        if stat.S_ISDIR(state.st_mode):
            states.append(sorted(os.listdir(file)))
        else:
            states.append((state.st_size, state.st_mtime_ns, state.st_ctime_ns, state.st_ino))
    return hashlib.sha256(ascii(states).encode()).hexdigest()


@functools.cache
def _readers_digest() -> str:
    code = b"".join(file.read_bytes() for file in sorted(Path(__file__).parent.rglob("*.py")))
    return hashlib.sha256(code + PIL.__version__.encode()).hexdigest()


def _load(entry: Path) -> Fields | None:
    """None if the entry is absent, out of date, of another version or cut short."""
    try:
        with entry.open("rb") as file:
            record = json.loads(file.readline())
            if record["stamp"] != _stamp(record["watched"]):
                return None
            x = np.memmap(file, record["dtype"], "r", file.tell(), tuple(record["shape"]))
    except (OSError, ValueError, KeyError, TypeError):
        return None
    with contextlib.suppress(OSError):
        entry.touch()
    return {**record["fields"], "x": x}


def _store(entry: Path, fields: Fields, watched: Sequence[str], stamp: str) -> None:
    x = fields["x"]
    record = {
        "format_version": FORMAT_VERSION,
        "stamp": stamp,
        "watched": watched,
        "dtype": x.dtype.str,
        "shape": x.shape,
        "fields": {key: np.asarray(value).tolist() for key, value in fields.items() if key != "x"},
    }
    line = json.dumps(record).encode()
    entry.parent.mkdir(parents=True, exist_ok=True)
    # One writer at a time, under one name, so that killed runs leave no pile of partial files.
    partial = entry.with_name("partial")
    with filelock.FileLock(entry.with_name("lock")):
        for old in entry.parent.glob("*.images"):
            if time.time() - old.stat().st_mtime > _UNUSED_SECONDS:
                old.unlink()
        try:
            with partial.open("wb") as file:
                file.write(line + b" " * (-(len(line) + 1) % mmap.PAGESIZE) + b"\n")
                file.write(np.ascontiguousarray(x).data)
                file.flush()
                os.fsync(file.fileno())
            partial.replace(entry)
        finally:
            partial.unlink(missing_ok=True)
