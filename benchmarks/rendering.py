"""A view of the stand-in chairs, beside a plain PyTorch3D loop. It needs `--renderer`."""

import sys
from argparse import Namespace
from collections.abc import Callable
from functools import partial
from pathlib import Path

from benchmarks.race import Contest, Rival

_CHAIRS = 20


def contests(flags: Namespace, scratch: Path) -> dict[str, Callable[[str], Contest]]:
    if not flags.renderer:
        print("rendering is left out: it needs --renderer", file=sys.stderr)
        return {}
    ours, plain = (Rival("renderers:chairs", (flags.furniture, k), _CHAIRS) for k in (False, True))
    # Moving a face into its tile's coordinates can round it, which may flip a sample on its edge.
    rules = {"rounds": 1, "tolerance": 1e-4, "python": flags.renderer, "as_command": False}
    contest = partial(Contest, ours=ours, peers={"PyTorch3D loop": plain}, **rules)
    return {"Rendering, a view of 128 x 128": contest}
