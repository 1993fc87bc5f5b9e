"""LPIPS on VGG16, in JAX.

The linear heads in `lpips_heads/` are version 0.1 of the `lpips` package's, under the licence
beside them. The backbone is downloaded.
"""

import hashlib
from os import PathLike
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import safetensors.numpy
from jaxtyping import Array, Float

from interp_jax.data.hub import model_folder
from interp_jax.errors import InputError
from interp_jax.pixels import Images, UnitImages, to_unit

BACKBONE = "timm/vgg16.tv_in1k"
# The convolutions of VGG16's five stages, by their place in torchvision's `features`.
STAGES = ((0, 2), (5, 7), (10, 12, 14), (17, 19, 21), (24, 26, 28))
_MIN_SIDE = 2 ** (len(STAGES) - 1)
# ImageNet's mean and standard deviation.
_MEAN = np.array([0.485, 0.456, 0.406], np.float32).reshape(1, 1, 1, 3)
_DEVIATION = np.array([0.229, 0.224, 0.225], np.float32).reshape(1, 1, 1, 3)
_CPU_BATCH_PIXELS, _ACCELERATOR_BATCH_PIXELS = 2**14, 2**19

Features = Float[Array, " features"]


class LPIPS:
    """The learned perceptual distance between images: 0 for equal ones, about 0.7 for unrelated.

    It is a metric for `evaluate`: calling it on two batches of images gives one distance a pair.
    The second batch is the truth, whose features are kept, because every row of a table is scored
    against the same true images.

    Args:
        backbone: a hub name or a folder whose `model.safetensors` holds torchvision's VGG16.
        cache_bytes: the most memory for kept features, which take 488 bytes a pixel.

    Example:
        >>> lpips = LPIPS()  # doctest: +SKIP
        >>> results = evaluate(encode, decode, data, metrics={"lpips": lpips})  # doctest: +SKIP

    Zhang et al., "The Unreasonable Effectiveness of Deep Features as a Perceptual Metric", 2018.
    """

    def __init__(self, backbone: str | PathLike[str] = BACKBONE, cache_bytes: int = 2**30) -> None:
        self.weights = _read_weights(backbone)
        self._cache_bytes = cache_bytes
        self._kept: dict[bytes, Features] = {}
        self._latest: dict[bytes, Features] = {}

    def __call__(self, prediction: Images, truth: Images) -> Float[np.ndarray, " batch"]:
        if prediction.shape != truth.shape:
            raise InputError(f"LPIPS cannot compare shapes {prediction.shape} and {truth.shape}")
        self.check(truth.shape[1:])
        prediction, truth = to_unit(np.asarray(prediction)), to_unit(np.asarray(truth))
        size = _batch_size(truth.shape[1:])
        distances: list[Array] = []
        for start in range(0, len(truth), size):
            rows = slice(start, start + size)
            found = self._features(prediction[rows])
            distances += map(_distance, found, self._true_features(truth[rows]))
        return np.array(distances)

    def along(self, frames: Images) -> Float[np.ndarray, " steps"]:
        """The distance from each frame to the next. Each frame's features are computed once."""
        self.check(frames.shape[1:])
        size, previous = _batch_size(frames.shape[1:]), None
        steps: list[float] = []
        for start in range(0, len(frames), size):
            for current in self._features(to_unit(np.asarray(frames[start : start + size]))):
                steps += [] if previous is None else [float(_distance(previous, current))]
                previous = current
        return np.array(steps)

    @staticmethod
    def check(shape: tuple[int, ...]) -> None:
        """Refuses items of a shape that LPIPS cannot score."""
        if len(shape) != 3 or shape[2] not in (1, 3) or min(shape[:2]) < _MIN_SIDE:
            raise InputError(
                f"LPIPS needs grey or colour images of at least {_MIN_SIDE} pixels a side, "
                f"and these have shape {tuple(shape)}"
            )

    def _features(self, images: UnitImages) -> list[Features]:
        """At most one batch, which is filled up so that the network compiles once."""
        filled = np.resize(images, (_batch_size(images.shape[1:]), *images.shape[1:]))
        return _weighted_features(self.weights, filled)[: len(images)]

    def _true_features(self, images: UnitImages) -> list[Features]:
        keys = [hashlib.sha256(repr(x.shape).encode() + x.tobytes()).digest() for x in images]
        known = {key: self._kept.get(key, self._latest.get(key)) for key in keys}
        if new := [key for key, features in known.items() if features is None]:
            known |= zip(new, self._features(images[[keys.index(k) for k in new]]), strict=True)
        self._latest = {key: found for key, found in known.items() if found is not None}
        # The earliest stay: rows pass over the images in turn, so replacing them would never hit.
        for key in new:
            if self._latest[key].nbytes <= self._cache_bytes:
                self._cache_bytes -= self._latest[key].nbytes
                self._kept[key] = self._latest[key]
        return [self._latest[key] for key in keys]


def _batch_size(shape: tuple[int, ...]) -> int:
    pixels = _CPU_BATCH_PIXELS if jax.default_backend() == "cpu" else _ACCELERATOR_BATCH_PIXELS
    return int(np.clip(pixels // (shape[0] * shape[1]), 1, 32))


def _read_weights(backbone: str | PathLike[str]) -> list[dict[str, Any]]:
    """For each stage, its convolutions' kernels and biases, and its linear head."""
    path = model_folder(backbone, ["model.safetensors"], "lpips") / "model.safetensors"
    heads = safetensors.numpy.load_file(Path(__file__).parent / "lpips_heads" / "vgg.safetensors")
    try:
        with safetensors.safe_open(path, "numpy") as file:
            stages = [
                {
                    "kernels": [
                        file.get_tensor(f"features.{k}.weight").transpose(2, 3, 1, 0)
                        for k in places
                    ],
                    "biases": [file.get_tensor(f"features.{k}.bias") for k in places],
                    "head": heads[f"stage{stage}"],
                }
                for stage, places in enumerate(STAGES)
            ]
    except (OSError, safetensors.SafetensorError) as error:
        raise InputError(f"cannot read VGG16's weights from {path}: {error}") from error
    return jax.device_put(stages)


@jax.jit
def _weighted_features(weights: list[dict[str, Any]], images: UnitImages) -> list[Features]:
    """A vector for each image, scaled so that LPIPS is the squared distance between two."""
    x = (jnp.asarray(images) - _MEAN) / _DEVIATION
    parts: list[Array] = []
    for stage in weights:
        if parts:
            x = jax.lax.reduce_window(x, -jnp.inf, jax.lax.max, (1, 2, 2, 1), (1, 2, 2, 1), "VALID")
        for kernel, bias in zip(stage["kernels"], stage["biases"], strict=True):
            x = jax.nn.relu(_convolve(x, kernel) + bias[None, None, None])
        # The epsilon is the reference's, for a position at which no unit is active.
        unit = x / (jnp.linalg.norm(x, axis=-1, keepdims=True) + 1e-10)
        scale = jnp.sqrt(stage["head"] / (x.shape[1] * x.shape[2]))
        parts.append((unit * scale[None, None, None]).reshape(len(x), -1))
    return list(jnp.concatenate(parts, axis=1))


def _convolve(x: Float[Array, "batch h w c"], kernel: Array) -> Float[Array, "batch h w out"]:
    layout = ("NHWC", "HWIO", "NHWC")
    return jax.lax.conv_general_dilated(
        x, kernel, (1, 1), "SAME", dimension_numbers=layout, precision="highest"
    )


@jax.jit
def _distance(a: Features, b: Features) -> Float[Array, ""]:
    return jnp.square(a - b).sum()
