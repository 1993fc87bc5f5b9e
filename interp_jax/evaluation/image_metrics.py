"""MSE, SSIM and PSNR of each image in a batch, in the paper's units."""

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
    a, b = jnp.clip(to_unit(predicted), 0, 1), jnp.asarray(to_unit(truth))
    scores = {"mse": 4 * dm_pix.mse(a, b), "psnr": jnp.minimum(dm_pix.psnr(a, b), PSNR_CAP)}
    if min(a.shape[1:3]) >= _WINDOW:
        planes = (image.transpose(0, 3, 1, 2) for image in (a, b))
        scores["ssim"] = dm_pix.ssim(*planes, filter_fn=_blur)
    return scores


def _blur(planes: Float[Array, "batch c h w"]) -> Float[Array, "batch c w_inner h_inner"]:
    """SSIM's Gaussian window as two matrix products, many times faster than 1-D convolutions.

    The result is transposed, which the mean that SSIM ends with does not see.
    """

    def along_rows(x: Array) -> Array:
        return jnp.dot(x, _window_matrix(x.shape[-1]), precision="highest")

    return along_rows(along_rows(planes).swapaxes(2, 3))


def _window_matrix(length: int) -> Float[np.ndarray, "length inner"]:
    offset = np.arange(length)[:, None] - np.arange(length - _WINDOW + 1) - _WINDOW // 2
    weights = np.exp(-0.5 * (offset / _SIGMA) ** 2) * (np.abs(offset) <= _WINDOW // 2)
    return (weights / weights.sum(0)).astype(np.float32)
