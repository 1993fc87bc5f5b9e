"""The most that a reader takes on. Each is checked from headers, before anything is decoded."""

import math

from interp_jax.errors import InputError

MAX_PIXELS = 80_000_000
MAX_ITEMS = 1_000_000
MAX_BYTES = 8 * 2**30

_FEWER = "lower data.image_size, or set data.max_views or data.max_objects"


def check_pixels(size: tuple[int, ...], name: object) -> None:
    if math.prod(size) > MAX_PIXELS:
        raise InputError(
            f"{name} is {' x '.join(map(str, size))} pixels; "
            f"the limit is {MAX_PIXELS // 10**6} megapixels an image"
        )


def check_items(count: int, name: object) -> None:
    if count > MAX_ITEMS:
        raise InputError(f"{name} holds more than the limit of {MAX_ITEMS:,} images or other items")


def check_bytes(count: int, name: object, fix: str = _FEWER) -> None:
    if count > MAX_BYTES:
        raise InputError(
            f"{name} would take {count / 2**30:,.1f} GiB; the limit is {MAX_BYTES >> 30} GiB: {fix}"
        )
