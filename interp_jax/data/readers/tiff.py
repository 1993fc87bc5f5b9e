"""TIFF files, read by tifffile with the axes that they declare."""

import contextlib
import io
import math
import struct
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import tifffile
from PIL import Image
from tifffile import EXTRASAMPLE, PHOTOMETRIC

from interp_jax.data.readers import limits
from interp_jax.data.readers.account import LeftOut, left_out
from interp_jax.data.readers.axes import arranged, picture_axes, signal_axes
from interp_jax.data.readers.depth import Pixels, is_deep
from interp_jax.errors import InputError

ENDINGS = (".tif", ".tiff")
_IN_MEMORY = 2**26
_PLAIN = ("generic", "uniform")  # kinds of series that do not say how long they are


class Stacks(NamedTuple):
    sequences: list[Sequence[np.ndarray]]  # each object's frames, as the file stores them
    page: Any  # the first page, whose tags say how to show a frame
    notes: list[str]
    left_out: LeftOut


def is_tiff(file: Path | bytes) -> bool:
    if isinstance(file, bytes):
        return file.startswith((b"II*", b"MM\0*"))
    return file.suffix.lower() in ENDINGS


@contextlib.contextmanager
def _opened(file: Path | bytes) -> Iterator[tuple[list[Any], int]]:
    """The file's series of pages, and how many previews and masks it has beside them."""
    name = file if isinstance(file, Path) else "in a record"
    try:
        with tifffile.TiffFile(file if isinstance(file, Path) else io.BytesIO(file)) as tiff:
            if not tiff.pages or (tiff.series[0].kind in _PLAIN and _is_cut_short(tiff)):
                raise InputError("it is cut short")
            series = [s for s in tiff.series if not (s.keyframe.is_reduced or s.keyframe.is_mask)]
            series = series or [tiff.series[0]]
            for one in series:
                limits.check_pixels((one.keyframe.imagewidth, one.keyframe.imagelength), "it")
                if one.dataoffset is None:
                    limits.check_bytes(one.nbytes, "unpacked, it", "save it without compression")
            yield series, sum(len(one.levels) for one in tiff.series) - len(series)
    except (OSError, ValueError, RuntimeError, LookupError, struct.error) as error:
        raise InputError(f"cannot read the image {name}: {error}") from error


def outline(file: Path | bytes) -> tuple[tuple[int, ...], bool, bool, int]:
    """The fields of `images.Header`, from the tags alone."""
    with _opened(file) as (series, _):
        page = series[0].keyframe
        size = (page.imagewidth, page.imagelength)[:: -1 if _orientation(page) > 4 else 1]
        channels = _count(series[0], "CS") - _has_alpha(page)
        grey = channels == 1 and page.photometric != PHOTOMETRIC.PALETTE
        deep = is_deep(page.dtype) and page.photometric != PHOTOMETRIC.PALETTE
        frames = sum(one.size // _count(one, "YXCS") for one in series)
        return size, grey, deep, frames


def read_stacks(file: Path | bytes, axes: str = "", pictures: bool = True) -> Stacks:
    """`axes` and `pictures` are as for `arranged`. Without `axes`, the file's own are used."""
    with _opened(file) as (series, previews):
        page = series[0].keyframe
        _ = page.colormap, _orientation(page)  # tags are read on first use
        parts, notes = [], []
        for one in series:
            array = one.asarray(out="memmap" if one.nbytes > _IN_MEMORY else None)
            array = array.reshape(one.shape)
            array, order = (array, axes) if axes else _with_axes(array, one.axes, pictures)
            parts.append(arranged(array, order, "it", pictures))
            notes = [f"TIFF axes {one.axes} read as {order}, and t is the position along T"]
        single = {part.shape[:2] == (1, 1) for part in parts}
        sizes = {(part.shape[2:], part.dtype) for part in parts}
        if len(parts) > 1 and (len(single) > 1 or len(sizes) > 1):
            raise InputError("its pages are not all of one size and type; save each series apart")
    # A file that was written a page at a time has a series for each.
    pages: list[Sequence[np.ndarray]] = [[part[0, 0] for part in parts]]
    sequences = pages if single == {True} else [frames for part in parts for frames in part]
    return Stacks(sequences, page, notes, left_out(previews, "TIFF page", "a preview or a mask"))


def shown(frame: np.ndarray, page: Any) -> Pixels:
    """A frame of `read_stacks` as its tags say to show it."""
    frame, opacity = upright(frame, _orientation(page)), None
    top = 1 if frame.dtype.kind in "fb" else 2**page.bitspersample - 1
    if _has_alpha(page) and frame.shape[-1] == page.samplesperpixel:
        frame, opacity = frame[..., :-1], frame[..., -1] / top
        if page.extrasamples[-1] == EXTRASAMPLE.ASSOCALPHA:
            frame = (frame / np.maximum(opacity, 1e-9)[..., None]).clip(0, top).astype(frame.dtype)
    if page.photometric == PHOTOMETRIC.PALETTE and frame.shape[-1] == 1:
        return Pixels((page.colormap.T[frame[..., 0].astype(int)] >> 8).astype(np.uint8), opacity)
    if page.photometric == PHOTOMETRIC.MINISWHITE:
        frame = ~frame if frame.dtype == bool else (top - frame).astype(frame.dtype)
    if frame.dtype == np.uint8 and top < 255:
        frame = frame * np.uint8(255 // top)
    mode = {PHOTOMETRIC.SEPARATED: "CMYK", PHOTOMETRIC.YCBCR: "YCbCr"}.get(page.photometric)
    # The JPEG decoder has turned YCbCr into RGB already.
    if mode == "CMYK" or (mode and "JPEG" not in page.compression.name):
        if frame.dtype != np.uint8:
            raise InputError(f"a TIFF in {mode} must have 8 bits a channel; save it as RGB")
        picture = Image.frombytes(mode, frame.shape[1::-1], frame.tobytes())
        frame = np.asarray(picture.convert("RGB"))
    return Pixels(frame, opacity)


def upright(frame: np.ndarray, orientation: int) -> np.ndarray:
    """Applies one of the eight orientations of TIFF and EXIF."""
    frame = frame.swapaxes(0, 1) if orientation > 4 else frame
    down, across = orientation in (3, 4, 7, 8), orientation in (2, 3, 6, 7)
    return frame[:: -1 if down else 1, :: -1 if across else 1]


def _with_axes(array: np.ndarray, axes: str, pictures: bool) -> tuple[np.ndarray, str]:
    """The array, and its axes in the letters of `arranged`."""
    kept = [k for k, letter in enumerate(axes) if array.shape[k] > 1 or letter in "YX"]
    array, axes = array.reshape([array.shape[k] for k in kept]), "".join(axes[k] for k in kept)
    if "Q" in axes and (pictures or axes.count("Q") > 1):  # any array that tifffile was handed
        return array, (picture_axes if pictures else signal_axes)(array, "it")
    if "C" in axes and "S" in axes:
        array = np.moveaxis(array, (axes.index("C"), axes.index("S")), (-2, -1))
        array, axes = (
            array.reshape(*array.shape[:-2], -1),
            axes.replace("C", "").replace("S", "") + "C",
        )
    axes = axes.replace("S", "C")
    others = [letter for letter in axes if letter not in "YXC"]
    if not others:
        return array[None], "T" + axes
    # ImageJ calls the pages of any plain stack Z.
    return array, axes.replace(others[0], "T") if len(others) == 1 else axes


def _is_cut_short(tiff: tifffile.TiffFile) -> bool:
    """Whether the last page points to a further one. tifffile would only log that."""
    tiff.filehandle.seek(tiff.pages.next_page_offset or 0)
    return any(tiff.filehandle.read(tiff.tiff.offsetsize))


def _count(series: Any, axes: str) -> int:
    return math.prod(n for axis, n in zip(series.axes, series.shape, strict=True) if axis in axes)


def _has_alpha(page: Any) -> bool:
    return bool(page.extrasamples) and page.extrasamples[-1] != EXTRASAMPLE.UNSPECIFIED


def _orientation(page: Any) -> int:
    return int(page.tags.valueof("Orientation", 1))
