"""Scoring predictions of images."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import numpy as np
from jaxtyping import Int

from interp_jax.data.triplets import Triplets
from interp_jax.errors import InputError
from interp_jax.evaluation.codes import Batches, Predictor, Scores, one_array
from interp_jax.evaluation.image_metrics import PSNR_CAP, image_metrics
from interp_jax.pixels import Images, UnitImages, to_unit


class ImageJudge(NamedTuple):
    """All that the protocol needs to know about images."""

    x: Images
    batches: Batches
    primary: str = "mse"
    notes: str = (
        "MSE is for pixels in [-1, 1] and SSIM for pixels in [0, 1]. "
        f"PSNR is in dB, averaged over images and capped at {PSNR_CAP:g}."
    )

    @property
    def extra_items(self) -> Int[np.ndarray, " items"]:
        return np.zeros(0, int)

    def inputs(self, items: Int[np.ndarray, " batch"]) -> UnitImages:
        return to_unit(self.x[items])

    def nearest(self, triplets: Triplets) -> Images:
        return self.x[triplets.nearer]

    def crossfade(self, triplets: Triplets) -> UnitImages:
        return _crossfade(self.x[triplets.items[:, 0]], self.x[triplets.items[:, 2]], triplets.lam)

    def conform(self, decoded: Any, count: int) -> Images:
        """What `decode` returned, shaped like the data."""
        images = one_array(decoded, "decode")
        expected = (count, *self.x.shape[1:])
        if expected not in (images.shape, (*images.shape, 1)):
            raise InputError(
                f"decode returned shape {images.shape}; expected {expected}, with channels last"
            )
        return images.reshape(expected)

    def check_reconstructions(self, decoded: Any, count: int) -> None:
        """Refuses another pixel range. A linear decoder's slight overshoot is only clipped."""
        pixels = np.asarray(to_unit(self.conform(decoded, count)))
        if np.mean(np.abs(pixels - 0.5) > 0.75) > 0.01:
            raise InputError(
                f"decode returned pixels from {pixels.min():.3g} to {pixels.max():.3g}; "
                "images must be uint8, or floats in [0, 1]"
            )

    def score(self, predict: Predictor, triplets: Triplets) -> Scores:
        def measure(rows: np.ndarray) -> dict[str, Any]:
            batch = triplets.take(rows)
            decoded, more = predict(batch)
            return image_metrics(self.conform(decoded, len(rows)), self.x[batch.items[:, 1]]) | more

        return self.batches.map(measure, len(triplets.items))

    def score_middles(self, predict: Callable[[np.ndarray], Any], triplets: Triplets) -> Scores:
        _, first, inverse = np.unique(triplets.items[:, 1], return_index=True, return_inverse=True)
        scores = self.score(lambda batch: (predict(batch.items[:, 1]), {}), triplets.take(first))
        return {name: values[inverse] for name, values in scores.items()}

    def score_baseline(self, name: str, triplets: Triplets) -> Scores:
        return self.score(lambda batch: (getattr(self, name)(batch), {}), triplets)


@jax.jit
def _crossfade(first: Images, last: Images, lam: Any) -> UnitImages:
    lam = lam.reshape(-1, 1, 1, 1)
    return (1 - lam) * to_unit(first) + lam * to_unit(last)
