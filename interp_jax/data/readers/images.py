"""Decoding and resizing, for every reader of images."""

import collections
import contextlib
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

from interp_jax.data.readers import limits
from interp_jax.errors import InputError
from interp_jax.pixels import ByteImages, Images, checked_images, to_bytes

ENDINGS = (".png", ".jpg", ".jpeg", ".gif", ".bmp", ".tif", ".tiff", ".webp", ".ppm", ".pgm")
# Pillow knows many more, and hands some of them to other programs.
_FORMATS = ("PNG", "JPEG", "GIF", "BMP", "TIFF", "WEBP", "PPM")
_GREY_MODES = ("1", "L", "LA", "F", "I", "I;16", "I;16B", "I;16L")

Stored = Path | bytes  # a file, or its content
Shape = tuple[int, int, int]  # height, width, channels


class Header(NamedTuple):
    size: tuple[int, ...]  # width and height, when upright
    grey: bool


def shrunk(size: tuple[int, ...], longest: int) -> tuple[int, int]:
    """`size` with its longer side at most `longest`. Nothing is ever enlarged."""
    scale = min(1, longest / max(size))
    return max(1, round(size[0] * scale)), max(1, round(size[1] * scale))


def common_shape(headers: Iterable[Header], longest: int) -> Shape:
    """That of the commonest size, shrunk to `longest`; grey only if every image is."""
    sizes, grey = zip(*headers, strict=True)
    width, height = shrunk(collections.Counter(sizes).most_common(1)[0][0], longest)
    return height, width, 1 if all(grey) else 3


def resize(images: Images, items: Int[np.ndarray, " items"], longest: int) -> Images:
    """`images[items]`, shrunk. They are taken one at a time, so `images` may be a mapped file."""
    limits.check_pixels(images.shape[1:3], "each image")
    shape = (*shrunk(images.shape[1:3], longest), images.shape[3])
    if shape == images.shape[1:]:
        limits.check_bytes(len(items) * images[0].nbytes, f"{len(items):,} images")
        return images if len(items) == len(images) else images[items]
    return decode_all(lambda i: as_picture(images[items[i]]), len(items), shape)


def as_picture(image: Images) -> Image.Image:
    pixels = to_bytes(image)
    return Image.fromarray(pixels[..., 0] if pixels.shape[-1] == 1 else pixels)


def read_images(files: Sequence[Stored], longest: int) -> ByteImages:
    """Upright images of one shape. Those of another aspect ratio are cropped about their centre."""
    shape = common_shape(map(header, files), longest)
    return decode_all(lambda i: decode(files[i], max(shape[:2])), len(files), shape)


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


@contextlib.contextmanager
def opened(file: Stored) -> Iterator[Image.Image]:
    name = file if isinstance(file, Path) else "in a record"
    try:
        # Given a name, Pillow would map the file, which scrambles a sideways TIFF.
        stream = file.open("rb") if isinstance(file, Path) else io.BytesIO(file)
        with stream, Image.open(stream, formats=_FORMATS) as image:
            limits.check_pixels(image.size, "it")
            yield image
    except Image.UnidentifiedImageError as error:
        raise InputError(f"cannot read the image {name}: it is damaged or no image") from error
    except Image.DecompressionBombError as error:
        limit = f"the limit is {limits.MAX_PIXELS // 10**6} megapixels an image"
        raise InputError(f"cannot read the image {name}: it is too large; {limit}") from error
    except (OSError, SyntaxError, ValueError, EOFError) as error:
        raise InputError(f"cannot read the image {name}: {error}") from error


def header(file: Stored) -> Header:
    # Our own limit is the lower, and says more than Pillow's warning.
    quietly = warnings.catch_warnings(action="ignore", category=Image.DecompressionBombWarning)
    with quietly, opened(file) as image:
        # The base method reads the header alone; PNG's own decodes the whole image first.
        sideways = Image.Image.getexif(image).get(ExifTags.Base.Orientation, 1) in (5, 6, 7, 8)
        sideways &= image.format != "TIFF"  # whose size Pillow has turned already
        return Header(image.size[:: -1 if sideways else 1], image.mode in _GREY_MODES)


def decode(file: Stored, wanted: int) -> Image.Image:
    """The image, upright. A JPEG is decoded no larger than is needed for `wanted` pixels a side."""
    with opened(file) as image:
        image.draft(None, (2 * wanted, 2 * wanted))
        ImageOps.exif_transpose(image, in_place=True)
        return flattened(image)


def flattened(image: Image.Image) -> Image.Image:
    """With eight bits a channel, and transparent pixels laid on white."""
    if image.mode.startswith(("I", "F")):
        # Pillow's own conversion clips 16-bit values at 255 rather than scaling them.
        scale, name = (1, "it") if image.mode == "F" else (65535, "divided by 65535, it")
        image = as_picture(checked_images(np.asarray(image)[None] / scale, name)[0])
    if image.has_transparency_data:
        white = Image.new("RGBA", image.size, "white")
        image = Image.alpha_composite(white, image.convert("RGBA"))
    return image
