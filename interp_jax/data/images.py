"""Decoding and resizing, for every reader of images."""

import collections
import contextlib
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image, ImageOps

from interp_jax.errors import InputError
from interp_jax.pixels import ByteImages, Images, to_bytes

_GREY_MODES = ("1", "L", "LA", "I", "I;16", "I;16B", "I;16L")


def shrunk(size: tuple[int, ...], longest: int) -> tuple[int, int]:
    """`size` with its longer side at most `longest`. Nothing is ever enlarged."""
    scale = min(1, longest / max(size))
    return max(1, round(size[0] * scale)), max(1, round(size[1] * scale))


def resize(images: Images, longest: int) -> Images:
    height, width = shrunk(images.shape[1:3], longest)
    if (height, width) == images.shape[1:3]:
        return images
    channels = images.shape[-1]

    def picture(index: int) -> Image.Image:
        pixels = to_bytes(images[index])
        return Image.fromarray(pixels[..., 0] if channels == 1 else pixels)

    return _fit_all(picture, (len(images), height, width, channels))


def read_images(files: Sequence[Path], longest: int) -> ByteImages:
    """Upright images of one shape: that of the commonest size, shrunk to `longest`.

    Images of another aspect ratio are cropped about their centre. The result is grey only if every
    file is. Transparent pixels are laid on white.
    """
    sizes, grey = zip(*map(_header, files), strict=True)
    width, height = shrunk(collections.Counter(sizes).most_common(1)[0][0], longest)
    mode = "L" if all(grey) else "RGB"
    return _fit_all(lambda i: _decode(files[i], mode), (len(files), height, width, len(mode)))


def _fit_all(picture: Callable[[int], Image.Image], shape: tuple[int, ...]) -> ByteImages:
    count, height, width, _ = shape
    images = np.empty(shape, np.uint8)

    def fill(index: int) -> None:
        fitted = ImageOps.fit(picture(index), (width, height), Image.Resampling.LANCZOS)
        images[index] = np.asarray(fitted).reshape(shape[1:])

    # Pillow releases the interpreter lock while it decodes and resizes.
    with ThreadPoolExecutor() as pool:
        list(pool.map(fill, range(count)))
    return images


@contextlib.contextmanager
def _opened(file: Path) -> Iterator[Image.Image]:
    try:
        with Image.open(file) as image:
            yield image
    except (OSError, SyntaxError, ValueError, Image.DecompressionBombError) as error:
        raise InputError(f"cannot read the image {file}: {error}") from error


def _header(file: Path) -> tuple[tuple[int, ...], bool]:
    """The upright size, and whether the image is grey."""
    with _opened(file) as image:
        # The base method reads the header alone; PNG's own decodes the whole image first.
        sideways = Image.Image.getexif(image).get(ExifTags.Base.Orientation, 1) in (5, 6, 7, 8)
        return image.size[:: -1 if sideways else 1], image.mode in _GREY_MODES


def _decode(file: Path, mode: str) -> Image.Image:
    with _opened(file) as stored:
        image = ImageOps.exif_transpose(stored)
        if image.mode.startswith("I"):
            # Pillow's own conversion clips 16-bit values at 255 rather than scaling them.
            image = Image.fromarray(to_bytes(np.asarray(image) / 65535))
        if image.has_transparency_data:
            white = Image.new("RGBA", image.size, "white")
            image = Image.alpha_composite(white, image.convert("RGBA"))
        return image.convert(mode)
