"""A folder of images named `<object>__<t>`, such as COIL-100's `obj3__45.png`."""

import re
from pathlib import Path
from typing import Any

import numpy as np
from jaxtyping import Float
from PIL import Image

from interp_jax.data.images import read_images
from interp_jax.errors import InputError

_NAME = re.compile(r"(?P<group>.+)__(?P<t>[-+]?\d+(\.\d+)?)")


def read_named_images(folder: Path, image_size: int) -> dict[str, Any]:
    """The arguments of `Sequences`. Hidden files and files that are not images are passed over."""
    endings = {end for end, kind in Image.registered_extensions().items() if kind in Image.OPEN}
    files = [
        file
        for file in sorted(folder.iterdir())
        if file.suffix.lower() in endings and not file.name.startswith(".")
    ]
    if not files:
        raise InputError(f"{folder} holds no images; expected files named like obj3__45.png")
    groups, numbers = zip(*map(_parse, files), strict=True)
    t = np.array(numbers)
    return {
        "x": read_images(files, image_size),
        "t": t,
        "group": groups,
        "period": 360.0 if goes_round(t) else None,
        "source": folder.resolve().name,
    }


def goes_round(t: Float[np.ndarray, " items"]) -> bool:
    """Whether these are degrees of a full turn: the step from last to first is like the others."""
    angles = np.unique(t)
    extent = angles[-1] - angles[0]
    if not (angles[0] >= -180 and angles[-1] <= 360 and 180 < extent <= 360):
        return False
    return bool(360 - extent <= 1.5 * np.diff(angles).max())


def _parse(file: Path) -> tuple[str, float]:
    match = _NAME.fullmatch(file.stem)
    if match is None:
        raise InputError(f"{file} is not named <object>__<number>, like obj3__45.png")
    return match["group"], float(match["t"])
