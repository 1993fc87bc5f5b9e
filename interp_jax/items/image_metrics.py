"""MSE, SSIM and PSNR of each image in a batch, in the paper's units.

SSIM is that of Wang et al. (2004). Its stages are compiled apart: in one program XLA's CPU backend
computes the first blur again for each tap of the second, which takes many times as long.
"""

import functools

import dm_pix
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from interp_jax.pixels import Images, to_unit

# Without a cap one exact match makes the mean infinite. 8-bit rounding alone costs 58.9 dB.
PSNR_CAP = 60.0
_WINDOW, _SIGMA = 11, 1.5
_C1, _C2 = 0.01**2, 0.03**2

Scores = dict[str, Float[Array, " batch"]]
# With each row's pixels and channels on one axis, every pass runs along the memory.
Rows = Float[Array, "batch _height _row"]


def image_metrics(predicted: Images, truth: Images) -> Scores:
    """MSE is for pixels in [-1, 1]; SSIM, which depends on the offset, for pixels in [0, 1].

    Predictions are clipped to the range of an image. Images smaller than its window get no SSIM.
    """
    scores, moments = _errors_and_moments(predicted, truth)
    if min(truth.shape[1:3]) >= _WINDOW:
        scores["ssim"] = _ssim(_blurred(moments, axis=1, stride=1), truth.shape[3])
    return scores


@jax.jit
def _errors_and_moments(predicted: Images, truth: Images) -> tuple[Scores, list[Rows]]:
    a, b = jnp.asarray(to_unit(predicted)), jnp.asarray(to_unit(truth))
    a = jnp.where(jnp.isinf(a), jnp.nan, jnp.clip(a, 0, 1))  # clipping must not hide an overflow
    scores = {"mse": 4 * dm_pix.mse(a, b), "psnr": jnp.minimum(dm_pix.psnr(a, b), PSNR_CAP)}
    # Centred, so that the variances lose less to rounding. SSIM needs only their sum.
    a, b = (image.reshape(*a.shape[:2], -1) - 0.5 for image in (a, b))
    return scores, [a, b, a * a + b * b, a * b]


@jax.jit(static_argnames=("axis", "stride"))
def _blurred(maps: list[Rows], axis: int, stride: int) -> list[Rows]:
    """The Gaussian window as sums of shifted copies, many times faster than a convolution."""
    taps = np.exp(-0.5 * ((np.arange(_WINDOW) - _WINDOW // 2) / _SIGMA) ** 2)
    length = maps[0].shape[axis] - (_WINDOW - 1) * stride

    def blur(x: Rows) -> Rows:
        terms = (
            float(tap) * jax.lax.slice_in_dim(x, k * stride, k * stride + length, axis=axis)
            for k, tap in enumerate(taps / taps.sum())
        )
        return functools.reduce(jnp.add, terms)

    return list(map(blur, maps))


@jax.jit(static_argnames="channels")
def _ssim(moments: list[Rows], channels: int) -> Float[Array, " batch"]:
    """From moments that are already blurred down the columns."""
    a, b, squares, product = _blurred(moments, axis=2, stride=channels)
    covariance, variances = product - a * b, squares - a * a - b * b
    a, b = a + 0.5, b + 0.5
    above = (2 * a * b + _C1) * (2 * covariance + _C2)
    return (above / ((a * a + b * b + _C1) * (variances + _C2))).mean((1, 2))
