"""The `flow` row: the middle image from dense optical flow between the two ends, with no model.

The flow is DIS (Kroeger et al., 2016), and the warp is that of Super SloMo (Jiang et al., 2018).
"""

import concurrent.futures
import importlib
import os
from typing import Any

import numpy as np
from jaxtyping import Float, UInt8

from interp_jax.pixels import Images, to_bytes, to_unit

# DIS fails on images much smaller than its patches, so those are padded to this many pixels.
_SMALLEST_SIDE = 32

Flow = Float[np.ndarray, "height width 2"]


def flow_between(
    first: Images, last: Images, lam: Float[np.ndarray, " batch"]
) -> Float[np.ndarray, "batch height width channels"]:
    """Warps both ends to `lam`, and blends them. Neighbours with the same ends share their flow."""
    # Imported late, since only images need it. Its stubs refuse the None that its docs ask for.
    cv2: Any = importlib.import_module("cv2")

    height, width = first.shape[1:3]
    grid = np.dstack(np.meshgrid(np.arange(width), np.arange(height))).astype(np.float32)
    middles = np.empty(first.shape, np.float32)

    def grey(image: Images) -> UInt8[np.ndarray, "_height _width"]:
        pixels = to_bytes(image)
        pixels = cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY) if image.shape[2] == 3 else pixels[..., 0]
        below, right = (max(_SMALLEST_SIDE - side, 0) for side in (height, width))
        return cv2.copyMakeBorder(pixels, 0, below, 0, right, cv2.BORDER_REPLICATE)

    def sampled(image: np.ndarray, shift: Flow) -> Float[np.ndarray, "height width channels"]:
        options = {"interpolation": cv2.INTER_LINEAR, "borderMode": cv2.BORDER_REPLICATE}
        return cv2.remap(image, grid + shift, None, **options).reshape(image.shape)

    def fill(rows: np.ndarray) -> None:
        search = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_MEDIUM)
        for row in rows:
            if row == rows[0] or any((end[row] != end[row - 1]).any() for end in (first, last)):
                a, b = grey(first[row]), grey(last[row])
                forward, back = (
                    search.calc(*pair, None)[:height, :width] for pair in ((a, b), (b, a))
                )
                start, end = np.asarray(to_unit(first[row])), np.asarray(to_unit(last[row]))
            w = float(lam[row])
            # In the limit of steady motion these are -w and 1 - w times the forward flow.
            from_start = sampled(start, cv2.addWeighted(back, w * w, forward, (w - 1) * w, 0))
            from_end = sampled(end, cv2.addWeighted(forward, (1 - w) ** 2, back, (w - 1) * w, 0))
            middles[row] = (1 - w) * from_start + w * from_end

    threads = min(os.cpu_count() or 1, len(lam), 8)
    # A thread for each share of the batch does half the work of OpenCV's threads within an image.
    own_threads = cv2.getNumThreads()
    cv2.setNumThreads(1)
    try:
        with concurrent.futures.ThreadPoolExecutor(threads) as pool:
            list(pool.map(fill, np.array_split(np.arange(len(lam)), threads)))
    finally:
        cv2.setNumThreads(own_threads)
    return middles
