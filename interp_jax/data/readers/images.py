"""Decoding and resizing, for every reader of images."""

import collections
import contextlib
import functools
import io
import math
import os
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

import numpy as np
from jaxtyping import Int
from PIL import ExifTags, Image, ImageOps
from tqdm.auto import tqdm

from interp_jax.data.readers import depth, limits, tiff
from interp_jax.data.readers.options import Fields
from interp_jax.errors import InputError, optional_import
from interp_jax.pixels import ByteImages, Images, to_bytes

_HEIC = (".heic", ".heif", ".hif")
ENDINGS = (
    *(".png", ".apng", ".jpg", ".jpeg", ".jfif", ".gif", ".bmp", ".webp", ".avif", *_HEIC),
    *(".ppm", ".pgm", ".pbm", ".pnm", *tiff.ENDINGS),
)
GREY_MODES = ("1", "L", "LA", "F", "I", "I;16", "I;16B", "I;16L")
TWO_CHANNELS = "two channels shown as red and green; data.kind=arrays keeps them as they are"
# Pillow knows many more, and hands some of them to other programs.
_FORMATS = ("PNG", "JPEG", "GIF", "BMP", "TIFF", "WEBP", "PPM", "AVIF")
_SMALL_BYTES = 2**16
_START_OF_IMAGE, _START_OF_SCAN = b"\xff\xd8", b"\xff\xda"  # a JPEG's header lies between them

Encoded = Path | bytes  # a file, or its content
Shape = tuple[int, int, int]  # height, width, channels


class Header(NamedTuple):
    size: tuple[int, ...]  # width and height, when upright
    grey: bool
    deep: bool = False  # of more than 8 bits
    frames: int = 1


def shrunk(size: tuple[int, ...], longest: int) -> tuple[int, int]:
    """`size` with its longer side at most `longest`. Nothing is ever enlarged."""
    scale = min(1, longest / max(size))
    return max(1, round(size[0] * scale)), max(1, round(size[1] * scale))


def common_shape(headers: Iterable[Header], longest: int) -> Shape:
    """That of the commonest size, shrunk to `longest`; grey only if every image is."""
    sizes, grey, *_ = zip(*headers, strict=True)
    width, height = shrunk(collections.Counter(sizes).most_common(1)[0][0], longest)
    return height, width, 1 if all(grey) else 3


def cropping(headers: Iterable[Header], shape: Shape) -> list[str]:
    """A note, if any pictures lose their edges to fit `shape`."""
    height, width, _ = shape
    count = sum(abs(h.size[0] * height - h.size[1] * width) > max(h.size) for h in headers)
    return [f"{count:,} of another aspect ratio cropped about the centre"] * bool(count)


def check_channels(count: int, name: object) -> None:
    if count > 3:
        raise InputError(
            f"{name} has {count} channels, and a picture at most 3; read it as arrays, with "
            "configs/arrays.py or data.kind=arrays, or set data.axes=TYX if they are times"
        )


def resize(
    images: Images, items: Int[np.ndarray, " items"], longest: int, scale: depth.Scale | None = None
) -> Images:
    """`images[items]`, shrunk. They are taken one at a time, so `images` may be a mapped file.

    Images of more than 8 bits need a `scale`.
    """
    limits.check_pixels(images.shape[1:3], "each image")
    shape = (*shrunk(images.shape[1:3], longest), 1 if images.shape[3] == 1 else 3)
    if shape == images.shape[1:] and not scale:
        limits.check_bytes(len(items) * images[0].nbytes, f"{len(items):,} images")
        return images if len(items) == len(images) else images[items]

    def picture(i: int) -> Image.Image:
        return flattened(depth.Pixels(np.asarray(images[items[i]])), scale or (0, 1))

    return decode_all(picture, len(items), shape)


def as_picture(image: Images) -> Image.Image:
    pixels = to_bytes(image)
    return Image.fromarray(pixels[..., 0] if pixels.shape[-1] == 1 else pixels)


def read_files(files: Sequence[Encoded], longest: int, pixel_range: Sequence[float] = ()) -> Fields:
    """Upright images of one shape as `x`, with `notes` on what was done to the pixels."""
    headers = list(map(header, files))
    for file, found in zip(files, headers, strict=True):
        if found.frames > 1:
            raise InputError(
                f"the image {_name(file)} holds {found.frames:,} frames where one picture is "
                "expected; save them apart, or give data.path a folder of such files alone"
            )
    shape = common_shape(headers, longest)
    allocate(len(files), shape)  # refuses too many before any is decoded
    deep = (file for file, found in zip(files, headers, strict=True) if found.deep)
    extents = (depth.extent(_own_pixels(file).values, _name(file)) for file in deep)
    scale, notes = depth.common_scale(extents, pixel_range)
    if tiff.is_tiff(files[0]) and _own_pixels(files[0]).values.shape[2] == 2:
        notes.append(TWO_CHANNELS)
    x = decode_all(lambda i: decode(files[i], max(shape[:2]), scale), len(files), shape)
    return {"x": x, "notes": notes + cropping(headers, shape)}


def allocate(count: int, shape: Shape) -> ByteImages:
    limits.check_items(count, "the data")
    limits.check_bytes(count * math.prod(shape), f"{count:,} images of {shape[0]} x {shape[1]}")
    return np.empty((count, *shape), np.uint8)


def fitted(picture: Image.Image, shape: Shape) -> ByteImages:
    """The middle of `picture` at `shape`."""
    height, width, channels = shape
    mode = "L" if channels == 1 else "RGB"
    picture = picture if picture.mode == mode else picture.convert(mode)
    scale = min(picture.width / width, picture.height / height)
    left, top = (picture.width - width * scale) / 2, (picture.height - height * scale) / 2
    left, top = max(left, 0), max(top, 0)  # rounding can leave them just below 0
    box = (left, top, picture.width - left, picture.height - top)
    # Averaging blocks down to three times the size first is much quicker, and looks the same.
    small = picture.resize((width, height), Image.Resampling.LANCZOS, box, reducing_gap=3)
    return np.asarray(small).reshape(shape)


def decode_all(picture: Callable[[int], Image.Image], count: int, shape: Shape) -> ByteImages:
    images = allocate(count, shape)

    def fill(indices: range) -> int:
        for index in indices:
            images[index] = fitted(picture(index), shape)
        return len(indices)

    # Pillow releases the interpreter lock while it decodes and resizes. Each thread holds a whole
    # photograph, so more threads than cores would only cost memory.
    threads = min(os.cpu_count() or 1, 16)
    size = min(-(-count // (8 * threads)), 32) or 1
    with (
        ThreadPoolExecutor(threads) as pool,
        tqdm(desc="reading", total=count, unit="image", delay=3) as bar,
    ):
        for done in pool.map(fill, (range(count)[k : k + size] for k in range(0, count, size))):
            bar.update(done)
    return images


def _name(file: Encoded) -> object:
    return file if isinstance(file, Path) else "in a record"


@contextlib.contextmanager
def opened(file: Encoded) -> Iterator[Image.Image]:
    name, formats = _name(file), list(_FORMATS)
    if isinstance(file, Path) and file.suffix.lower() in _HEIC:
        try:
            optional_import("pillow_heif", extra="heic").register_heif_opener()
        except InputError as error:
            raise InputError(f"{file} is a HEIC photograph; {error}") from error
        formats.append("HEIF")
    try:
        # Given a name, Pillow would map the file, which scrambles a sideways TIFF.
        stream = file.open("rb") if isinstance(file, Path) else io.BytesIO(file)
        with stream, Image.open(stream, formats=formats) as image:
            limits.check_pixels(image.size, "it")
            yield image
    except Image.UnidentifiedImageError as error:
        raise InputError(f"cannot read the image {name}: it is damaged or no image") from error
    except Image.DecompressionBombError as error:
        limit = f"the limit is {limits.MAX_PIXELS // 10**6} megapixels an image"
        raise InputError(f"cannot read the image {name}: it is too large; {limit}") from error
    except (OSError, SyntaxError, ValueError, EOFError) as error:
        raise InputError(f"cannot read the image {name}: {error}") from error


def header(file: Encoded) -> Header:
    # Our own limit is the lower, and says more than Pillow's warning.
    with warnings.catch_warnings(action="ignore", category=Image.DecompressionBombWarning):
        return _small_jpeg(file)[0] or _header(file)


def _header(file: Encoded) -> Header:
    if tiff.is_tiff(file):
        return Header(*tiff.outline(file))
    with opened(file) as image:
        sideways = _orientation(image) in (5, 6, 7, 8)
        sideways &= image.format != "TIFF"  # whose size Pillow has turned already
        # A phone's JPEG and HEIC files hold further versions of the same photograph.
        frames = 1 if image.format in ("MPO", "HEIF") else getattr(image, "n_frames", 1)
        size = image.size[:: -1 if sideways else 1]
        return Header(size, image.mode in GREY_MODES, _is_deep(image), frames)


def _orientation(image: Image.Image) -> int:
    # The base method reads the header alone; PNG's own decodes the whole image first.
    return Image.Image.getexif(image).get(ExifTags.Base.Orientation, 1)


def time_taken(file: Path) -> str:
    """When a photograph was taken, as its EXIF data writes it; empty if that does not say."""
    with opened(file) as image:
        tags = Image.Image.getexif(image).get_ifd(ExifTags.IFD.Exif)
    time, fraction, zone = (
        str(tags.get(ExifTags.Base[name], "")).strip("\0 :")
        for name in ("DateTimeOriginal", "SubsecTimeOriginal", "OffsetTimeOriginal")
    )
    return time and f"{time}.{fraction}0 {zone}"


def decode(file: Encoded, wanted: int, scale: depth.Scale | None = None) -> Image.Image:
    """The image, upright. A JPEG is decoded no larger than is needed for `wanted` pixels a side.

    Without a `scale`, pixels of more than 8 bits are scaled as if the image were the whole data.
    """
    plain, content = _small_jpeg(file)
    if plain and min(plain.size) < 4 * wanted:
        mode, (width, height) = "L" if plain.grey else "RGB", plain.size
        with contextlib.suppress(ValueError):  # a damaged file is named below
            return Image.frombytes(mode, (width, height), content, "jpeg", mode, "")
    if not tiff.is_tiff(file):
        with opened(file) as image:
            if not _is_deep(image):
                image.draft(None, (2 * wanted, 2 * wanted))
                ImageOps.exif_transpose(image, in_place=True)
                return flattened(image)
    return flattened(_own_pixels(file), scale)


def _small_jpeg(file: Encoded) -> tuple[Header | None, bytes]:
    """The header and content of a small JPEG file that is upright, and grey or RGB.

    Pillow takes about as long to open such a file as to decode it. Frames that one program saved
    tend to have the same header, byte for byte, so that is opened only once.
    """
    content = b""
    if isinstance(file, Path) and str(file).lower().endswith((".jpg", ".jpeg")):
        with contextlib.suppress(OSError), open(file, "rb", buffering=0) as stream:
            content = stream.read(_SMALL_BYTES)
    tables, scan, _ = content.partition(_START_OF_SCAN)
    small = scan and tables.startswith(_START_OF_IMAGE) and len(content) < _SMALL_BYTES
    return _plain_header(tables) if small else None, content


@functools.lru_cache(maxsize=16)
def _plain_header(tables: bytes) -> Header | None:
    """`tables` is a JPEG up to its scan. If it ends within a thumbnail, it does not open."""
    with contextlib.suppress(InputError), opened(tables + _START_OF_SCAN + b"\0\2") as image:
        if image.format == "JPEG" and image.mode in ("L", "RGB") and _orientation(image) == 1:
            return Header(image.size, image.mode == "L")
    return None


def _is_deep(image: Image.Image) -> bool:
    """Pillow would keep only the upper 8 bits of a PNG in 16-bit colour."""
    wide_png = image.format == "PNG" and any(";16" in t.args for t in getattr(image, "tile", ()))
    return wide_png or image.mode.startswith(("I", "F"))


def _own_pixels(file: Encoded) -> depth.Pixels:
    """Of a TIFF, or of any image of more than 8 bits."""
    if tiff.is_tiff(file):
        stacks = tiff.read_stacks(file)
        pixels = tiff.shown(stacks.sequences[0][0], stacks.page)
        check_channels(pixels.values.shape[2], _name(file))
        return pixels
    with opened(file) as image:
        orientation = image.getexif().get(ExifTags.Base.Orientation, 1)
        if image.mode in GREY_MODES:
            values = tiff.upright(np.asarray(image), orientation)
            clear = image.info.get("transparency")
            return depth.Pixels(
                values[..., None], None if clear is None else 1.0 * (values != clear)
            )
    import cv2  # slow to import, and seldom needed

    content = np.frombuffer(file if isinstance(file, bytes) else file.read_bytes(), np.uint8)
    values = tiff.upright(np.asarray(cv2.imdecode(content, cv2.IMREAD_UNCHANGED)), orientation)
    return depth.Pixels(values[..., 2::-1], values[..., 3] / 65535 if values.shape[2] > 3 else None)


def flattened(image: Image.Image | depth.Pixels, scale: depth.Scale | None = None) -> Image.Image:
    """With eight bits a channel, and transparent pixels laid on white."""
    if isinstance(image, depth.Pixels):
        values, opacity = image
        if depth.is_deep(values.dtype):
            scale = scale or depth.common_scale([depth.extent(values, "an image")])[0]
        values = depth.eight_bits(values, scale or (0, 255))
        image = as_picture(np.pad(values, ((0, 0), (0, 0), (0, int(values.shape[2] == 2)))))
        if opacity is not None:
            image.putalpha(Image.fromarray(to_bytes(opacity)))
    if image.has_transparency_data:
        white = Image.new("RGBA", image.size, "white")
        image = Image.alpha_composite(white, image.convert("RGBA"))
    return image
