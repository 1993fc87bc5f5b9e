"""Images: (items, height, width, 1 or 3 channels), as uint8 or as floats in [0, 1]."""

import math
from types import MappingProxyType
from typing import Any

import numpy as np
from jaxtyping import Array, Float, Int

from interp_jax.errors import InputError
from interp_jax.items import image_features
from interp_jax.items.image_metrics import PSNR_CAP, image_metrics
from interp_jax.items.kind import Columns, Indices, ItemKind
from interp_jax.items.optical_flow import flow_between
from interp_jax.items.similarity import nearest_rows
from interp_jax.pixels import Images, UnitImages, checked_images, to_bytes, to_unit

# Past this many multiplications, the look-up draws up a shortlist from thumbnails first.
_EXACT_SEARCH = 5 * 10**10
_THUMBNAIL, _SHORTLIST = 16, 16


class ImageKind(ItemKind):
    units = (
        "MSE is for pixels in [-1, 1] and SSIM for pixels in [0, 1]. "
        f"PSNR is in dB, averaged over images and capped at {PSNR_CAP:g}."
    )
    baselines = MappingProxyType({"flow": flow_between})
    viewable = True
    value_range = (0, 1)
    best_in_paper = "normalised"

    def checked(self, x: Any) -> Images:
        return checked_images(x, "x")

    def batch_size(self, x: Images, room: int) -> int:
        return int(np.clip(room * 164_000 // (x.shape[1] * x.shape[2]), 4, 500))

    def inputs(self, x: Images) -> UnitImages:
        return to_unit(x)

    def ordering_features(self, x: Images) -> list[Float[np.ndarray, "items _n"]]:
        return image_features.ordering_features(np.asarray(x))

    def error(self, decoded: UnitImages, x: Images) -> Float[Array, " batch"]:
        """The mean squared error for pixels in [-1, 1], as in the tables."""
        return 4 * super().error(decoded, x)

    def check_reconstructions(self, prediction: Images, x: Images) -> None:
        """A linear decoder's slight overshoot passes, and is clipped later."""
        pixels, truth = np.asarray(to_unit(prediction), float), np.asarray(to_unit(x))
        if not np.isfinite(pixels).all():
            raise InputError("decode returned pixels that are not finite")
        needed = "images must be uint8, or floats in [0, 1]"
        if np.mean(np.abs(pixels - 0.5) > 0.75) > 0.01:
            raise InputError(
                f"decode returned pixels from {pixels.min():.3g} to {pixels.max():.3g}; {needed}"
            )
        # Pale pictures have no negative pixel in [-1, 1] either. An untrained decoder's plain grey
        # may also fit them better when rescaled, but never better than their own mean does.
        as_given, rescaled = (np.square(y - truth).mean() for y in (pixels, (pixels + 1) / 2))
        if rescaled < min(as_given / 4, 0.9 * truth.var()):
            raise InputError(
                f"decode seems to return pixels in [-1, 1]: (y + 1) / 2 fits the items with an MSE "
                f"of {4 * rescaled:.2g}, and y itself with {4 * as_given:.2g}; {needed}"
            )

    def most_similar(
        self, x: Images, queries: Indices, candidates: Indices, count: int
    ) -> Int[np.ndarray, "queries count"]:
        work = len(queries) * len(candidates) * math.prod(x.shape[1:])
        if work <= _EXACT_SEARCH or max(x.shape[1:3]) <= _THUMBNAIL:
            return super().most_similar(x, queries, candidates, count)
        import cv2

        size = [min(side, _THUMBNAIL) for side in x.shape[2:0:-1]]
        items = np.r_[queries, candidates]
        small = [cv2.resize(to_bytes(x[i]), size, interpolation=cv2.INTER_AREA) for i in items]
        table = np.asarray(to_unit(np.stack(small))).reshape(len(items), -1) - 0.5
        places = np.split(np.arange(len(items)), [len(queries)])
        shortlists = items[nearest_rows(table.__getitem__, places[0], places[1], _SHORTLIST)]
        for query, own in zip(queries, shortlists, strict=True):
            image = to_bytes(x[query])
            own[:] = own[np.argsort([cv2.norm(image, to_bytes(x[i]), cv2.NORM_L2SQR) for i in own])]
        return shortlists[:, :count]

    def compare(self, prediction: Images, x: Images) -> Columns:
        return image_metrics(prediction, x)

    def as_floats(self, prediction: Images, x: Images) -> Float[np.ndarray, "batch ..."]:
        return np.clip(to_unit(np.asarray(prediction)), 0, 1)

    def draw(self, prediction: Images, truth: Images, threshold: int | None) -> Columns:
        return {"pictures": to_bytes(prediction)}
