"""Images cross every interface channels last, as uint8 or as floats in [0, 1]."""

import jax
import numpy as np
from jaxtyping import Float, Shaped, UInt8

AnyArray = np.ndarray | jax.Array
Images = Shaped[AnyArray, "*_batch _height _width _channels"]
UnitImages = Float[AnyArray, "*_batch _height _width _channels"]
ByteImages = UInt8[np.ndarray, "*_batch _height _width _channels"]


def to_unit(images: Images) -> UnitImages:
    """float32 in [0, 1]. NumPy arrays stay NumPy arrays."""
    floats = images.astype(np.float32)
    return floats / 255 if images.dtype == np.uint8 else floats


def to_bytes(images: Images) -> ByteImages:
    return np.rint(np.clip(to_unit(np.asarray(images)), 0, 1) * 255).astype(np.uint8)
