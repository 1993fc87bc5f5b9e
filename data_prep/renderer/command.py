"""What the rendering commands share: every mistake of the user's ends in one line."""

from __future__ import annotations

import argparse
import sys
from typing import Callable, NoReturn

from data_prep.renderer.errors import InputError


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(message)


def number(kind: type, low: float, high: float = float("inf")) -> Callable[[str], float]:
    """A flag's type: a number within bounds."""

    def parse(text: str) -> float:
        if not low <= kind(text) <= high:
            bounds = f"at least {low}" if high == float("inf") else f"from {low} to {high}"
            raise argparse.ArgumentTypeError(f"must be {bounds}, not {text}")
        return kind(text)

    parse.__name__ = kind.__name__  # argparse names the type when the text is not a number
    return parse


def run(main: Callable[[], None]) -> None:
    try:
        main()
    except (InputError, OSError, MemoryError) as error:
        sys.exit(f"error: {str(error) or 'out of memory'}")
    except KeyboardInterrupt:
        print("Interrupted.", file=sys.stderr)
        sys.exit(130)
