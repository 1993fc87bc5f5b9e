"""An .npz file of `x`, `t` and optionally `group`, as users save it or the renderer writes it."""

import zipfile
import zlib
from pathlib import Path
from typing import Any

import numpy as np

from interp_jax.data.images import resize
from interp_jax.errors import InputError
from interp_jax.pixels import checked_images

FORMAT_VERSION = 1
BUNDLED_CHAIRS = Path(__file__).parent / "bundled" / "chairs.npz"

_COLUMNS = ("x", "t", "group", "split")
_SCALARS = {"period": float, "source": str, "stand_in": bool, "format_version": int}


def read_npz(path: Path, image_size: int) -> dict[str, Any]:
    """The arguments of `Sequences` that the file holds."""
    try:
        with path.open("rb") as stream, np.lib.npyio.NpzFile(stream, allow_pickle=False) as file:
            names = list(file)
            fields: dict[str, Any] = {name: file[name] for name in _COLUMNS if name in names}
            fields |= {
                name: as_(file[name].item()) for name, as_ in _SCALARS.items() if name in names
            }
    except (OSError, ValueError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(f"cannot read {path} as an .npz file: {error}") from error
    if fields.pop("format_version", FORMAT_VERSION) > FORMAT_VERSION:
        raise InputError(f"{path} was written by a newer interp_jax; upgrade to read it")
    if not {"x", "t"} <= set(names):
        raise InputError(f"{path} needs arrays named x and t, but holds {', '.join(names)}")
    fields["x"] = resize(checked_images(fields["x"], f"x in {path}"), image_size)
    return {"source": path.name, **fields}
