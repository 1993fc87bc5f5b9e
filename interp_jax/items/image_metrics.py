"""MSE, SSIM and PSNR of each image in a batch, in the paper's units."""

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


@jax.jit
def image_metrics(predicted: Images, truth: Images) -> dict[str, Float[Array, " batch"]]:
    """MSE is for pixels in [-1, 1]; SSIM, which depends on the offset, for pixels in [0, 1].

    Predictions are clipped to the range of an image. Images smaller than its window get no SSIM.
    """
    a, b = jnp.asarray(to_unit(predicted)), jnp.asarray(to_unit(truth))
    a = jnp.where(jnp.isinf(a), jnp.nan, jnp.clip(a, 0, 1))  # clipping must not hide an overflow
    scores = {"mse": 4 * dm_pix.mse(a, b), "psnr": jnp.minimum(dm_pix.psnr(a, b), PSNR_CAP)}
    if min(a.shape[1:3]) >= _WINDOW:
        # With each row's pixels and channels on one axis, every pass runs along the memory.
        rows = jax.lax.optimization_barrier(
            [image.reshape(*a.shape[:2], -1, 1) for image in (a, b)]
        )
        scores["ssim"] = dm_pix.ssim(*rows, filter_fn=functools.partial(_blur, a.shape[3]))
    return scores


def _blur(channels: int, rows: Float[Array, "batch h wc 1"]) -> Float[Array, "batch _h _wc 1"]:
    """SSIM's Gaussian window as sums of shifted copies, many times faster than convolutions."""
    taps = np.exp(-0.5 * ((np.arange(_WINDOW) - _WINDOW // 2) / _SIGMA) ** 2)
    x = rows[..., 0]
    for axis, stride in ((1, 1), (2, channels)):
        length = x.shape[axis] - (_WINDOW - 1) * stride
        terms = [
            float(tap) * jax.lax.slice_in_dim(x, k * stride, k * stride + length, axis=axis)
            for k, tap in enumerate(taps / taps.sum())
        ]
        x = jax.lax.optimization_barrier(functools.reduce(jnp.add, terms))
    return x[..., None]
