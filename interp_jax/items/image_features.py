"""What is compared between images to tell which views of an object are neighbours."""

import numpy as np
from jaxtyping import Float
from scipy.ndimage import gaussian_filter

from interp_jax.pixels import to_unit

# In image widths. Blur keeps the distance growing with t beyond the size of thin parts.
_SHAPE_BLUR, _SHADING_BLUR = 0.047, 0.031

Features = Float[np.ndarray, "views features"]


def ordering_features(x: np.ndarray) -> list[Features]:
    return [_shapes(x), _shading(x)]


def _blurred(image: Float[np.ndarray, "h w c"], widths: float) -> Float[np.ndarray, "_h _w c"]:
    blur = widths * max(image.shape[:2])
    stride = max(1, round(blur))
    return gaussian_filter(image, (blur, blur, 0))[::stride, ::stride]


def _shapes(x: np.ndarray) -> Features:
    blurred = np.stack([_blurred(np.asarray(to_unit(image)), _SHAPE_BLUR).ravel() for image in x])
    return blurred - blurred.mean(0)


def _shading(x: np.ndarray) -> Features:
    """The local colour of what is not background, however thin it is.

    An object's front and back have like outlines, and without this the path jumps between them.
    """
    background = np.median(to_unit(x[:, [0, 0, -1, -1], [0, -1, 0, -1]]), axis=(0, 1))

    def colours(image: np.ndarray) -> np.ndarray:
        mask = (np.abs(image - background).max(-1, keepdims=True) > 0.05).astype(np.float32)
        weight = _blurred(mask, _SHADING_BLUR) + 0.1
        return (_blurred((image - 0.5) * mask, _SHADING_BLUR) / weight).ravel()

    return np.stack([colours(np.asarray(to_unit(image))) for image in x])
