"""Images stored as arrays: .npz with their t, or .npy and IDX, where t is the frame number."""

import gzip
import math
import struct
import zipfile
import zlib
from pathlib import Path

import numpy as np

from interp_jax.data.readers import depth, images, limits
from interp_jax.data.readers.account import left_out, listed
from interp_jax.data.readers.axes import arranged, picture_axes
from interp_jax.data.readers.columns import is_group_name
from interp_jax.data.readers.options import Fields, ReadOptions
from interp_jax.data.sequences import Sequences
from interp_jax.errors import InputError
from interp_jax.pixels import checked_images

FORMAT_VERSION = 1
BUNDLED_CHAIRS = Path(__file__).parents[1] / "bundled" / "chairs.npz"

_SCALARS = {"period": float, "source": str, "stand_in": bool, "format_version": int}
_UNREADABLE = (OSError, ValueError, EOFError, zipfile.BadZipFile, zlib.error, struct.error)


def read_npz(path: Path, options: ReadOptions) -> Fields:
    return _fitted(npz_fields(path, options), path, options)


def read_npy(path: Path, options: ReadOptions) -> Fields:
    """(frames, height, width) or (sequences, frames, height, width), with or without channels."""
    return _frames(npy_array(path), path, options)


def read_idx(path: Path, options: ReadOptions) -> Fields:
    """MNIST's format, in the shapes that `read_npy` takes."""
    return _frames(idx_array(path, "images"), path, options)


def npz_fields(path: Path, options: ReadOptions) -> Fields:
    """`x` and optionally `group`, `split`, and `t` or else `label`; or those in `data.columns`."""
    try:
        with path.open("rb") as stream, np.lib.npyio.NpzFile(stream, allow_pickle=False) as file:
            names = list(file)
            unpacked = sum(member.file_size for member in zipfile.ZipFile(stream).infolist())
            limits.check_bytes(unpacked, "unpacked, it", "save smaller images, or use a .npy file")
            keys = _array_names(names, options.columns)
            fields: Fields = {field: file[name] for field, name in keys.items()}
            fields |= {
                name: as_(file[name].item()) for name, as_ in _SCALARS.items() if name in names
            }
    except _UNREADABLE as error:
        raise InputError(f"cannot read {path} as an .npz file: {error}") from error
    if fields.pop("format_version", FORMAT_VERSION) > FORMAT_VERSION:
        raise InputError(f"{path} was written by a newer interp_jax; upgrade to read it")
    unused = [name for name in names if name not in (*keys.values(), *_SCALARS)]
    return {
        "source": path.name,
        **fields,
        "time_unit": "days" if "t" in fields and fields["t"].dtype.kind == "M" else None,
        "left_out": left_out(len(unused), "array", f"not used: {listed(unused)}"),
    }


def _array_names(names: list[str], chosen: tuple[str | int, ...]) -> dict[str, str]:
    """Each field of `Sequences` -> the array that holds it."""
    advice = f"it holds {listed(names, 12)}; set data.columns to the names of x, t and any group"
    fields = ["split"] if chosen else ["x", "t" if "t" in names else "label", "group", "split"]
    keys = {name: name for name in fields if name in names}
    keys |= dict(zip(("x", "t", "group"), map(str, chosen), strict=False))
    others = set(names) - {*keys.values(), *_SCALARS}
    if len(chosen) > 3 or not set(keys.values()) <= set(names):
        raise InputError(f"data.columns is {chosen}, but {advice}")
    # An array of another name might be the t or the group, which must not be dropped in silence.
    if not chosen and ("x" not in keys or ("t" not in keys and others)):
        raise InputError(f"it needs arrays named x and t, but {advice.removeprefix('it ')}")
    alike = sorted(name for name in others if is_group_name(name.removesuffix("s")))
    if alike and not chosen and "group" not in keys:
        raise InputError(f"its array {alike[0]} may name the objects; {advice}")
    return keys


def npy_array(path: Path) -> np.ndarray:
    try:
        array = np.lib.format.open_memmap(path, "r")
    except _UNREADABLE as error:
        raise InputError(f"cannot read {path} as a .npy file of numbers: {error}") from error
    if array.dtype.kind not in "biuf":
        raise InputError(f"{path} must hold real numbers, not {array.dtype}")
    return array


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


def numbered(sequences: np.ndarray, axes: str, path: Path) -> Fields:
    """The items of an array of shape (objects, times, ...), whose t is their position."""
    objects, times = sequences.shape[:2]
    limits.check_items(objects * times, path)
    if objects > 1 and not sequences.flags.c_contiguous:
        limits.check_bytes(sequences.nbytes, "reordered, it", "save it with the objects first")
    return {
        "x": sequences.reshape(objects * times, *sequences.shape[2:]),
        "t": np.tile(np.arange(times), objects),
        "group": np.repeat(np.arange(objects), times),
        "source": f"{path.name} (t is the position in the file)",
        "notes": [f"axes read as {axes}"],
    }


def thinned(fields: Fields, path: Path, options: ReadOptions) -> tuple[Fields, np.ndarray]:
    """`fields` for the items that `options` keeps, and which those are. `x` is left as it is."""
    count = len(fields["x"])
    limits.check_items(count, path)
    # The columns are checked, and made numbers and text, as any user's arrays are.
    labels = {"label": fields["label"]} if "label" in fields else {}
    split = fields.get("split", np.full(count, "train"))
    blank = np.zeros((count, 1, 1), np.uint8)
    checked = Sequences(blank, fields.get("t"), fields.get("group"), split, labels=labels)
    kept = options.kept(checked.t if "t" in fields else np.arange(count), checked.group)
    columns = {"group"} | ({"t", "split"} & set(fields))
    return {
        **fields,
        **{name: getattr(checked, name)[kept] for name in columns},
        **{name: values[kept] for name, values in checked.labels.items()},
        "left_out": fields.get("left_out", []) + options.thinned(count - len(kept)),
    }, kept


def _frames(array: np.ndarray, path: Path, options: ReadOptions) -> Fields:
    axes = options.axes or picture_axes(array, path)
    return _fitted(numbered(arranged(array, axes, path, pictures=True), axes, path), path, options)


def _fitted(fields: Fields, path: Path, options: ReadOptions) -> Fields:
    x, scale, notes = fields["x"], None, fields.get("notes", [])
    x = x[..., None] if x.ndim == 3 else x
    if x.ndim == 4 and x.size and (x.dtype.kind in "iu" or options.pixel_range):
        extents = [depth.extent(x, path)] if depth.is_deep(x.dtype) else []
        scale, said = depth.common_scale(extents, options.pixel_range)
        notes = notes + said
    if x.ndim == 4 and x.shape[3] == 2:
        notes = [*notes, images.TWO_CHANNELS]
    # Only the shape is checked where there is a scale, and one channel of two.
    seen = np.zeros_like(x[:1], np.uint8) if scale else x
    try:
        checked_images(seen[..., :1] if x.ndim == 4 and x.shape[3] == 2 else seen, f"x in {path}")
    except InputError as error:
        raise InputError(f"{error}; for any shape and range, use configs/arrays.py") from error
    fields, kept = thinned(fields, path, options)
    return fields | {"x": images.resize(x, kept, options.image_size, scale), "notes": notes}
