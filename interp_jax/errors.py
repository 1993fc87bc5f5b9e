"""The ways a run ends early that are not faults. The command line prints each as one line."""

import contextlib
import importlib
import os
import re
from collections.abc import Collection, Iterator, Mapping
from types import ModuleType
from typing import Any


class InputError(ValueError):
    """A setting, path or array is unusable."""


class Diverged(FloatingPointError):
    """Training reached a loss or a weight that is not finite."""


class Interrupted(KeyboardInterrupt):
    """Training was told to stop, and saved a checkpoint first."""

    def __init__(self, signal_number: int, step: int) -> None:
        super().__init__(f"stopped and saved at step {step}; run the same command to go on")
        self.signal_number = signal_number


@contextlib.contextmanager
def writing(path: object) -> Iterator[None]:
    """Names what could not be written, which the error of a full disk does not."""
    try:
        yield
    except OSError as error:
        raise OSError(f"cannot write {path}: {error.strerror or error}") from error
    except ValueError as error:
        # Orbax's storage layer reports the system's error inside a page of text.
        if code := re.search(r"os_error_code='(\d+)'", str(error)):
            raise OSError(f"cannot write {path}: {os.strerror(int(code[1]))}") from error
        raise


def optional_import(module: str, extra: str) -> ModuleType:
    """A module that one of the package's extras installs."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        fix = f"run pip install '.[{extra}]' in your clone of interp_jax"
        raise InputError(f"this needs {error.name}, which is not installed: {fix}") from error


def check_values(
    settings: Mapping[str, Any],
    choices: Mapping[str, Collection[str]],
    ranges: Mapping[str, tuple[float, float]],
) -> None:
    """Refuses a setting, or an entry of a tuple, that is not among its choices or in its range."""
    for key, setting in settings.items():
        for value in setting if isinstance(setting, tuple) else (setting,):
            if key in choices and value not in choices[key]:
                raise InputError(f"{key} cannot be {value!r}; use {', '.join(choices[key])}")
            if key in ranges and value is not None:
                low, high = ranges[key]
                if not isinstance(value, type(low) | type(high)) or not low <= value <= high:
                    raise InputError(f"{key} must be from {low:,} to {high:,}, not {value!r}")
