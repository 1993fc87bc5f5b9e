"""Images stored as arrays: .npz with their t, or .npy and IDX, where t is the frame number."""

import gzip
import math
import struct
import zipfile
import zlib
from pathlib import Path

import numpy as np

from interp_jax.data.readers import limits
from interp_jax.data.readers.images import resize
from interp_jax.data.readers.options import Fields, ReadOptions
from interp_jax.data.sequences import Sequences
from interp_jax.errors import InputError
from interp_jax.pixels import checked_images

FORMAT_VERSION = 1
BUNDLED_CHAIRS = Path(__file__).parents[1] / "bundled" / "chairs.npz"

_COLUMNS = ("x", "t", "group", "split")
_SCALARS = {"period": float, "source": str, "stand_in": bool, "format_version": int}
_UNREADABLE = (OSError, ValueError, EOFError, zipfile.BadZipFile, zlib.error, struct.error)


def read_npz(path: Path, options: ReadOptions) -> Fields:
    """`x` and optionally `group`, `split`, and `t` or else `label`."""
    try:
        with path.open("rb") as stream, np.lib.npyio.NpzFile(stream, allow_pickle=False) as file:
            names = list(file)
            unpacked = sum(member.file_size for member in zipfile.ZipFile(stream).infolist())
            limits.check_bytes(unpacked, "unpacked, it", "save smaller images, or use a .npy file")
            wanted = (*_COLUMNS, *([] if "t" in names else ["label"]))
            fields: Fields = {name: file[name] for name in wanted if name in names}
            fields |= {
                name: as_(file[name].item()) for name, as_ in _SCALARS.items() if name in names
            }
    except _UNREADABLE as error:
        raise InputError(f"cannot read {path} as an .npz file: {error}") from error
    if fields.pop("format_version", FORMAT_VERSION) > FORMAT_VERSION:
        raise InputError(f"{path} was written by a newer interp_jax; upgrade to read it")
    # An array of another name might be the t, which must not be dropped in silence.
    if "x" not in names or not ("t" in names or set(names) <= {*wanted, *_SCALARS}):
        raise InputError(f"{path} needs arrays named x and t, but holds {', '.join(names)}")
    return _fitted({"source": path.name, **fields}, path, options)


def read_npy(path: Path, options: ReadOptions) -> Fields:
    """(frames, height, width) or (sequences, frames, height, width), with or without channels."""
    try:
        array = np.lib.format.open_memmap(path, "r")
    except _UNREADABLE as error:
        raise InputError(f"cannot read {path} as a .npy file of numbers: {error}") from error
    return _numbered(array, path, options)


def read_idx(path: Path, options: ReadOptions) -> Fields:
    """MNIST's format, in the shapes that `read_npy` takes."""
    return _numbered(idx_array(path, "images"), path, options)


def idx_array(path: Path, what: str) -> np.ndarray:
    """`what` is "images" or "labels". The file may be gzipped."""
    try:
        with (gzip.open if path.suffix.lower() == ".gz" else open)(path, "rb") as file:
            kind, axes = struct.unpack(">3sB", file.read(4))
            if kind != b"\0\0\x08" or axes < (3 if what == "images" else 1):
                raise InputError(f"it does not hold {what} of unsigned bytes")
            shape = struct.unpack(f">{axes}I", file.read(4 * axes))
            limits.check_items(shape[0], "it")
            limits.check_bytes(math.prod(shape), "unpacked, it", "save fewer or smaller images")
            content = file.read(math.prod(shape))
            if len(content) < math.prod(shape):
                raise InputError(f"it ends before the {shape[0]:,} {what} that its header lists")
    except _UNREADABLE as error:
        raise InputError(f"cannot read {path} as an IDX file: {error}") from error
    return np.frombuffer(content, np.uint8).reshape(shape)


def _numbered(array: np.ndarray, path: Path, options: ReadOptions) -> Fields:
    # Up to four along an axis are channels: no image is that narrow, and no sequence that short.
    images = array if array.ndim > 3 and array.shape[-1] <= 4 else array[..., None]
    if images.ndim not in (4, 5) or (images.ndim == 5 and images.shape[1] <= 4):
        raise InputError(
            f"{path} has shape {array.shape}; expected (frames, height, width) or (sequences, "
            "frames, height, width), with any channels last"
        )
    sequences, frames = (1, *images.shape[:-3])[-2:]
    limits.check_items(sequences * frames, path)
    fields = {
        "x": images.reshape(sequences * frames, *images.shape[-3:]),
        "t": np.tile(np.arange(frames), sequences),
        "group": np.repeat(np.arange(sequences), frames),
        "source": f"{path.name} (t is the position in the file)",
    }
    return _fitted(fields, path, options)


def _fitted(fields: Fields, path: Path, options: ReadOptions) -> Fields:
    x = checked_images(fields["x"], f"x in {path}")
    limits.check_items(len(x), path)
    # The columns are checked, and made numbers and text, as any user's arrays are.
    labels = {"label": fields["label"]} if "label" in fields else {}
    checked = Sequences(x, *map(fields.get, ("t", "group", "split")), labels=labels)
    kept = options.kept(checked.t if "t" in fields else np.arange(len(x)), checked.group)
    columns = {"group"} | ({"t", "split"} & set(fields))
    return {
        **fields,
        **{name: getattr(checked, name)[kept] for name in columns},
        **{name: values[kept] for name, values in checked.labels.items()},
        "x": resize(x, kept, options.image_size),
    }
