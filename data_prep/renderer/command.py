"""What the rendering commands share: every mistake of the user's ends in one line."""

from __future__ import annotations

import argparse
import sys
from typing import Callable, NoReturn

from data_prep.renderer.errors import InputError


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(message)


def run(main: Callable[[], None]) -> None:
    try:
        main()
    except (InputError, OSError, MemoryError) as error:
        sys.exit(f"error: {str(error) or 'out of memory'}")
    except KeyboardInterrupt:
        print("Interrupted.", file=sys.stderr)
        sys.exit(130)
