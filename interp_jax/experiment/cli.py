"""What the command-line programs share: `--config.KEY` flags, and ending with one clear line."""

import argparse
import contextlib
import os
import platform
import sys
from collections.abc import Iterator, Sequence

import platformdirs

from interp_jax.errors import Diverged, InputError, Interrupted
from interp_jax.experiment import process


def parser(module: str, description: str, epilog: str = "") -> argparse.ArgumentParser:
    return argparse.ArgumentParser(
        prog=f"python -m interp_jax.{module}",
        description=description,
        epilog=epilog,
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )


def add_host_flags(command: argparse.ArgumentParser) -> None:
    add = command.add_argument_group("many hosts").add_argument
    add("--distributed", action="store_true", help="join the other hosts of a Slurm job or TPU pod")
    add("--coordinator", metavar="HOST:PORT", help="or join by hand: the address of process 0")
    add("--num_processes", type=int)
    add("--process_id", type=int)


def join_hosts(flags: argparse.Namespace) -> None:
    """Acts on the flags of `add_host_flags`. Call it before any other use of JAX."""
    cluster = (flags.coordinator, flags.num_processes, flags.process_id)
    if flags.distributed or cluster != (None, None, None):
        # Imported late, so that --help and a mistyped setting do not wait for JAX.
        from interp_jax.training import hosts

        hosts.join(*cluster)


def config_overrides(arguments: Sequence[str]) -> dict[str, str]:
    """Reads `--config.KEY=VALUE` and `--config.KEY VALUE`."""
    overrides, remaining = {}, iter(arguments)
    for argument in remaining:
        flag, equals, text = argument.partition("=")
        if not flag.startswith("--config."):
            raise InputError(f"unknown argument {argument}; settings are --config.KEY=VALUE")
        value = text if equals else next(remaining, None)
        if value is None:
            raise InputError(f"{flag} needs a value")
        overrides[flag.removeprefix("--config.")] = value
    return overrides


def cache_compilations() -> None:
    """Call before JAX is imported. A repeated or resumed run then compiles nothing."""
    process.tune()
    # CPU code is specific to its machine, and the nodes of a cluster share one home folder.
    cache = platformdirs.user_cache_path("interp_jax") / "xla" / platform.node()
    os.environ.setdefault("JAX_COMPILATION_CACHE_DIR", str(cache))
    os.environ.setdefault("JAX_COMPILATION_CACHE_MAX_SIZE", str(2**30))
    os.environ.setdefault("JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS", "0.05")
    # jaxlib 0.10 logs a page of false alarms for each cached program. Real faults still raise.
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")


@contextlib.contextmanager
def one_line_errors() -> Iterator[None]:
    """Exits with 1, or with 128 plus the signal's number, and no traceback."""
    try:
        yield
    except (InputError, Diverged, OSError) as error:
        sys.exit(f"error: {' '.join(str(error).splitlines())}")
    except KeyboardInterrupt as stop:
        print(str(stop) or "interrupted", file=sys.stderr)
        sys.exit(128 + (stop.signal_number if isinstance(stop, Interrupted) else 2))
