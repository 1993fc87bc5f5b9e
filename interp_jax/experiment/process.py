"""Settings of the whole process, which only a command may make. The user's own settings win."""

import ctypes
import importlib.util
import os
import platform

# The parameters of glibc's `mallopt`, from malloc.h.
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_ARENA_MAX = -1, -3, -8
# Larger blocks still go back to the system, so that the holes they leave do not raise the peak.
_LARGEST_KEPT_BYTES = 2**28
# Only the first arena can hold large blocks, and many threads would queue for its one lock.
_MOST_CORES = 8


def tune() -> None:
    """Call before JAX is imported."""
    _keep_freed_memory()
    _compile_sooner()


def _keep_freed_memory() -> None:
    """glibc otherwise maps a compiled function's scratch memory anew for each call."""
    chosen = any(name.startswith(("MALLOC_", "GLIBC_TUNABLES")) for name in os.environ)
    if chosen or platform.libc_ver()[0] != "glibc" or len(os.sched_getaffinity(0)) > _MOST_CORES:
        return
    mallopt = ctypes.CDLL(None).mallopt
    if mallopt(_M_MMAP_THRESHOLD, _LARGEST_KEPT_BYTES):  # older releases refuse so large a value
        mallopt(_M_TRIM_THRESHOLD, 2**31 - 1)
        mallopt(_M_ARENA_MAX, 1)


def _compile_sooner() -> None:
    """At LLVM's level 1 our CPU code runs as fast as at 3. XLA's GPU backend needs 2 or more."""
    accelerators = any(map(importlib.util.find_spec, ("jax_plugins", "libtpu")))
    if not accelerators or os.environ.get("JAX_PLATFORMS") == "cpu":
        os.environ.setdefault("XLA_FLAGS", "--xla_backend_optimization_level=1")
