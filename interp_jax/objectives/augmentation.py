"""Random changes to a triplet of images, so that a model cannot learn its data by heart."""

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int, PRNGKeyArray, Shaped

from interp_jax.nn.convolution import materialised
from interp_jax.nn.warping import resampled, sharply_sampled
from interp_jax.pixels import to_unit

Views = Float[Array, "3 h w c"]
# Of the triplets that are given invented motion, this share has no other.
_STILL_SHARE = 0.4
# The typical invented motion from end to end, as a share of the image's side.
_MOTION = 0.01


def stretched(draws: Float[Array, " 4"], length: int, bend: float) -> Float[Array, " length"]:
    """Where to take rows or columns from, for a zoom and, by `bend`, an uneven stretch.

    The `draws` lie in [-1, 1].
    """
    zoom, shift, wave, phase = draws
    place = jnp.linspace(-1, 1, length)
    place = place * 1.4**zoom + bend * (shift + wave * jnp.sin(3 * (place + phase)))
    return (place.clip(-1, 1) + 1) / 2 * (length - 1)


def recoloured(views: Shaped[Array, "3 h w c"], order: Int[Array, " c"], bend: Array) -> Views:
    """Puts the channels in `order`, and bends the tones by `bend`, which lies within 1 of 0."""
    views = jnp.asarray(to_unit(views))[..., order]
    # This curve leaves black and white, the usual backgrounds, as they are.
    return views + bend * views * (1 - views)


def varied(
    key: PRNGKeyArray, views: Shaped[Array, "3 h w c"], lam: Array, scarcity: float
) -> Views:
    """Recolours, mirrors and stretches a triplet.

    With the chance `scarcity`, it is moved along an invented flow in place of the stretch, and may
    be turned over and inverted. That teaches motion in general, and not what is usual in this data.
    """
    _, height, width, channels = views.shape
    # One draw, written out once: else the CPU backend repeats the generator for every pixel.
    draws = materialised(jax.random.uniform(key, (7, 16)))
    mirror, invent, still, upturn, invert, start, bend = draws[0, :7]
    invent = invent < scarcity
    still = invent & (still < _STILL_SHARE)
    views = jnp.where(still, views[1:2], views)
    views = recoloured(views, jnp.argsort(draws[0, -channels:]), 1.8 * bend - 0.9)
    views = materialised(jnp.where(invent & (invert < 0.5), 1 - views, views))

    rows = stretched(2 * draws[1, :4] - 1, height, 0.15)
    columns = stretched(2 * draws[1, 4:8] - 1, width, 0.0)
    stretch = jnp.stack(jnp.meshgrid(*map(materialised, (rows, columns)), indexing="ij"))
    # A still frame is resampled at all three times, so that its middle is no sharper than its ends.
    times = jnp.array([0, lam, 1]) - jnp.where(still, start, lam)
    speed = _MOTION * max(height, width) * 5 ** (2 * draws[1, 8] - 1)
    motion = (speed * times)[:, None, None, None] * _two_layer_flow(draws[2:], height, width)[None]
    shifts = jnp.where(invent, motion, (stretch - np.indices((height, width)))[None])
    views = sharply_sampled(views, materialised(jnp.moveaxis(shifts, 1, -1))).clip(0, 1)
    views = jnp.where(mirror < 0.5, views, views[:, :, ::-1])
    return materialised(jnp.where(invent & (upturn < 0.5), views[:, ::-1], views))


def _two_layer_flow(draws: Float[Array, "5 16"], height: int, width: int) -> Float[Array, "2 h w"]:
    """A background and a foreground that each move smoothly, with an edge between them."""
    fields = 7 * resampled(draws.reshape(5, 4, 4) - 0.5, (height, width), 0.7)
    return jnp.where(fields[4:] > 0.5, fields[:2], fields[2:4])
