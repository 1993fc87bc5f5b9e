"""Images cross every interface channels last, as uint8 or as floats in [0, 1]."""

from typing import Any

import jax
import numpy as np
from jaxtyping import Float, Key, Shaped, UInt8

from interp_jax.errors import InputError

AnyArray = np.ndarray | jax.Array
Images = Shaped[AnyArray, "*_batch _height _width _channels"]
UnitImages = Float[AnyArray, "*_batch _height _width _channels"]
ByteImages = UInt8[np.ndarray, "*_batch _height _width _channels"]


def to_unit(images: Images) -> UnitImages:
    """float32 in [0, 1]. NumPy arrays stay NumPy arrays."""
    floats = images.astype(np.float32)
    return floats / 255 if images.dtype == np.uint8 else floats


def to_bytes(images: Images) -> ByteImages:
    if images.dtype == np.uint8:
        return np.asarray(images)
    return np.rint(np.clip(to_unit(np.asarray(images)), 0, 1) * 255).astype(np.uint8)


def checked_images(images: Any, name: str) -> Shaped[np.ndarray, "items height width channels"]:
    """A batch of images with its channel axis, or an error that says what is wrong with it."""
    images = np.asarray(images)
    if images.ndim == 3:
        images = images[..., None]
    if images.ndim != 4 or images.shape[-1] not in (1, 3) or not images.size:
        raise InputError(
            f"{name} has shape {images.shape}; expected (items, height, width, 1 or 3 channels)"
        )
    if images.dtype != np.uint8:
        if images.dtype.kind not in "bf":
            raise InputError(f"{name} is {images.dtype}; use uint8, or floats in [0, 1]")
        low, high = images.min(), images.max()
        # Resizing and colour conversion leave values a rounding error outside the range.
        if not -1e-3 <= low <= high <= 1 + 1e-3:
            raise InputError(f"{name} runs from {low:g} to {high:g}; floats must be in [0, 1]")
    return images


def binarised(images: Images, keys: Key[jax.Array, " batch"]) -> UnitImages:
    """Each pixel becomes 1 with its own value as the chance, and else 0."""
    return jax.vmap(jax.random.bernoulli)(keys, to_unit(images)).astype(np.float32)


def clipped_misses(pixels: Float[jax.Array, "*shape"], truth: Images) -> Float[jax.Array, "*shape"]:
    """Each value's error in [-1, 1], for pixels that will be clipped to that range.

    Overshooting a black or white pixel costs nothing. Unlike a tanh, nothing saturates.
    """
    truth = 2 * to_unit(truth) - 1
    return jax.numpy.where((abs(truth) > 0.99) & (pixels * truth > 1), 0, pixels - truth)


def clipped_error(
    pixels: Float[jax.Array, "batch h w c"], truth: Images
) -> Float[jax.Array, " batch"]:
    """Each image's mean square of `clipped_misses`."""
    misses = clipped_misses(pixels.reshape(len(pixels), -1), truth.reshape(len(pixels), -1))
    return jax.numpy.square(misses).mean(1)
