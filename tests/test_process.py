"""The settings that the commands give their process."""

import os
import platform
import subprocess
import sys

import pytest

from interp_jax.experiment import process

# Prints the page faults that a second block of 100 MB costs.
FAULTS = """
import os, resource
from interp_jax.experiment import cli
os.sched_setaffinity(0, list(os.sched_getaffinity(0))[:2])
{call}
b"x" * 10**8
before = resource.getrusage(resource.RUSAGE_SELF).ru_minflt
b"x" * 10**8
print(resource.getrusage(resource.RUSAGE_SELF).ru_minflt - before)
"""


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="the settings are glibc's")
@pytest.mark.parametrize(
    ("call", "variables", "kept"),
    [
        ("cli.cache_compilations()", {}, True),
        ("cli.cache_compilations()", {"MALLOC_ARENA_MAX": "2"}, False),
        ("", {}, False),
    ],
)
def test_only_a_command_keeps_freed_memory_and_the_users_choice_wins(call, variables, kept):
    plain = {k: v for k, v in os.environ.items() if not k.startswith(("MALLOC_", "GLIBC_"))}
    command = [sys.executable, "-c", FAULTS.format(call=call)]
    faults = int(subprocess.check_output(command, env=plain | variables))
    assert (faults < 40) == kept  # the block has 48 huge pages, or 24,000 small ones


@pytest.mark.parametrize(
    ("variables", "plugin", "flags"),
    [
        ({}, False, "--xla_backend_optimization_level=1"),
        ({"JAX_PLATFORMS": "cpu"}, True, "--xla_backend_optimization_level=1"),
        ({}, True, None),
        ({"XLA_FLAGS": "--mine"}, False, "--mine"),
    ],
)
def test_the_compilers_level_is_lowered_on_cpus_alone(variables, plugin, flags, monkeypatch):
    environment = {"MALLOC_ARENA_MAX": "2", **variables}  # leaves this process's allocator alone
    with monkeypatch.context() as patch:
        patch.setattr(os, "environ", environment)
        patch.setattr(process.importlib.util, "find_spec", lambda name: plugin)
        process.tune()
    assert environment.get("XLA_FLAGS") == flags
