"""Layers that the models share.

A layer given a `Shard` is in training mode; given `None`, in inference mode. Parameters and
statistics are float32, and the arithmetic follows the dtype of the input.
"""

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float

from interp_jax.nn import convolution, normalisation
from interp_jax.nn.convolution import Grid, Kernel, Size, materialised
from interp_jax.nn.shard import Shard

# PyTorch's default, which the paper's learning rates were chosen for.
kernel_init = nn.initializers.variance_scaling(1 / 3, "fan_in", "uniform")

# The paper's, and a smooth one: curvature needs second derivatives, which LeakyReLU lacks.
ACTIVATIONS = {"leaky_relu": nn.leaky_relu, "silu": nn.silu}


def dense(
    x: Float[Array, "*batch inputs"], features: int, name: str, use_bias: bool = True
) -> Float[Array, "*batch features"]:
    return nn.Dense(features, use_bias, x.dtype, kernel_init=kernel_init, name=name)(x)


def mean_head(
    x: Float[Array, "*batch inputs"], features: int, rank: int
) -> Float[Array, "*batch features"]:
    """The posterior mean's last layer: a product of two thin matrices if `rank` is not 0."""
    if rank:
        # No bias after the bottleneck, so that all means lie in one linear space of that rank.
        return dense(dense(x, rank, "bottleneck"), features, "mean", use_bias=False)
    return dense(x, features, "mean")


class NormActivation(nn.Module):
    """BatchNorm over the whole batch, then one of `ACTIVATIONS` or none.

    Flax's BatchNorm miscounts when devices hold padding. If `x` is in blocks, `inside` is its
    `block_mask`: what lies outside is left out of the statistics and comes out as zero.
    """

    activation: str | None = "leaky_relu"
    momentum: float = 0.9
    epsilon: float = 1e-5

    @nn.compact
    def __call__(
        self, x: Grid, shard: Shard | None, inside: Bool[np.ndarray, "h w places"] | None = None
    ) -> Grid:
        places = 1 if inside is None else inside.shape[-1]
        channels = x.shape[-1] // places
        scale = self.param("scale", nn.initializers.ones, (channels,))
        bias = self.param("bias", nn.initializers.zeros, (channels,))
        running_mean = self.variable("batch_stats", "mean", jnp.zeros, channels)
        running_variance = self.variable("batch_stats", "variance", jnp.ones, channels)

        # XLA's CPU backend sums a flat matrix several times faster than a grid.
        rows = materialised(x.reshape(-1, x.shape[-1])).astype(jnp.float32)

        def masked(values: Array, mask: Array | np.ndarray) -> Array:
            return jnp.where(jnp.broadcast_to(mask, x.shape).reshape(rows.shape), values, 0)

        # A product with this copies to a block's places. XLA would redo `jnp.tile` for every row.
        to_places = np.tile(np.eye(channels, dtype=np.float32), places) if places > 1 else None
        keep = None if inside is None or inside.all() else np.repeat(inside, channels, axis=-1)
        if shard is None:
            mean, variance = running_mean.value, running_variance.value
        else:
            counted = rows if keep is None else masked(rows, keep)
            if shard.padded:
                counted = masked(counted, shard.real.reshape(-1, 1, 1, 1))
            pixels = x.shape[1] * x.shape[2] if inside is None else int(inside.sum())
            sums = shard.total(normalisation.power_sums(counted)) / (shard.size * pixels)
            mean, square = sums if to_places is None else sums @ to_places.T
            variance = jnp.maximum(square - mean**2, 0)
            for running, value in ((running_mean, mean), (running_variance, variance)):
                running.value = self.momentum * running.value + (1 - self.momentum) * value
        gain = scale * jax.lax.rsqrt(variance + self.epsilon)
        gain_and_offset = jnp.stack([gain, bias - mean * gain])
        if to_places is not None:
            gain_and_offset @= to_places
        affine = normalisation.affine if shard is None else normalisation.affine_for_training
        activation = ACTIVATIONS[self.activation] if self.activation else jax.nn.identity
        rows = affine(activation, rows, *materialised(gain_and_offset))
        rows = rows if keep is None else masked(rows, keep)
        return materialised(rows.astype(x.dtype)).reshape(x.shape)


def _kernel(module: nn.Module, name: str, x: Grid, *channels: int) -> Kernel:
    return module.param(name, kernel_init, (3, 3, *channels)).astype(x.dtype)


class Down(nn.Module):
    """Halves the grid, rounding up."""

    features: int
    activation: str

    @nn.compact
    def __call__(self, x: Grid, shard: Shard | None) -> Grid:
        # No bias: BatchNorm cancels it, and Adam would turn its rounding noise into real steps.
        kernel = _kernel(self, "kernel", x, x.shape[-1], self.features)
        return NormActivation(self.activation, name="norm")(convolution.down(x, kernel), shard)


class Hidden(nn.Module):
    """A dense layer, as `Down` is a convolution."""

    features: int
    activation: str | None

    @nn.compact
    def __call__(
        self, x: Float[Array, "batch ..."], shard: Shard | None
    ) -> Float[Array, "batch n"]:
        x = dense(x.reshape(len(x), -1), self.features, "linear", use_bias=False)
        return NormActivation(self.activation, name="norm")(x[:, None, None], shard)[:, 0, 0]


class Up(nn.Module):
    """Mirrors `Down`, back to a grid of `size`."""

    features: int
    activation: str
    size: Size

    @nn.compact
    def __call__(self, x: Grid, shard: Shard | None) -> Grid:
        kernel = _kernel(self, "kernel", x, self.features, x.shape[-1])
        return NormActivation(self.activation, name="norm")(
            convolution.up(x, kernel, self.size), shard
        )


class UpToPixels(nn.Module):
    """The last `Up`, and a convolution from its features to `channels` unbounded pixel values."""

    features: int
    activation: str
    size: Size
    channels: int

    @nn.compact
    def __call__(self, x: Grid, shard: Shard | None) -> Grid:
        kernel = _kernel(self, "kernel", x, self.features, x.shape[-1])
        pixel_kernel = _kernel(self, "pixel_kernel", x, self.features, self.channels)
        bias = self.param("pixel_bias", nn.initializers.zeros, (self.channels,))
        norm = NormActivation(self.activation, name="norm")
        if convolution.use_native():
            features = norm(convolution.up(x, kernel, self.size), shard)
            pixels = convolution.native(features, pixel_kernel, stride=1)
        else:
            blocks = convolution.up_to_blocks(x, kernel)
            blocks = norm(blocks, shard, convolution.block_mask(self.size))
            pixels = convolution.from_blocks(blocks, pixel_kernel, self.size)
        # Along whole rows of the image, as a loop over three channels is not vectorised.
        rows = pixels.astype(jnp.float32).reshape(-1, self.size[1] * self.channels)
        return (rows + materialised(jnp.tile(bias, (1, self.size[1])))).reshape(pixels.shape)
