"""Calling a PyTorch network on our images: layout, channels, size, device and batching."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import torch
from jaxtyping import Float
from torch import Tensor
from torch.nn import functional

from interp_jax.errors import InputError
from interp_jax.models.pretrained import winograd
from interp_jax.pixels import checked_images, to_unit

# The pixels in one batch. SD-VAE needs about 6 kB for each.
_CPU_PIXELS, _ACCELERATOR_PIXELS = 2**15, 2**20
_LUMA = (0.299, 0.587, 0.114)

Pixels = Float[Tensor, "_batch _channels _height _width"]


class Network(NamedTuple):
    """A loaded model. Its two functions take and give pixels in [0, 1], channels first."""

    description: str
    module: torch.nn.Module
    encode: Callable[[Pixels], Tensor]
    decode: Callable[[Tensor], Pixels] | None = None
    channels: int = 3
    size: tuple[int, int] | None = None  # if it takes one size, to which images are resized
    multiple: int = 1  # or else, what their sides are padded to a multiple of
    interpolators: tuple[str, ...] = ("linear", "slerp")  # the usual one first


class Placement(NamedTuple):
    device: torch.device
    bfloat16: bool


def placement(device: str | None, precision: str) -> Placement:
    try:
        chosen = device or torch.accelerator.current_accelerator(check_available=True) or "cpu"
        return Placement(torch.zeros(1, device=chosen).device, precision == "bfloat16")
    except (AssertionError, RuntimeError) as error:
        reason = str(error).splitlines()[0]
        raise InputError(f"PyTorch cannot use the device {device!r}: {reason}") from error


def complete(loaded: tuple[Any, dict[str, Any]], unused: tuple[str, ...] = ()) -> Any:
    """The model that `from_pretrained` gave, unless it filled missing weights at random."""
    model, report = loaded
    missing = [key for key in sorted(report["missing_keys"]) if not any(u in key for u in unused)]
    if missing:
        raise InputError(f"its files lack {len(missing)} of its weights, such as {missing[0]}")
    return model


class Runner:
    """A network as functions of NumPy arrays. A batch is split, and never filled up."""

    def __init__(self, network: Network, place: Placement) -> None:
        self.network, self.place = network, place
        self._prepared = False
        # A code does not tell how much of its image was padding, or whether it was grey.
        self._image_shapes: dict[tuple[int, ...], tuple[int, ...]] = {}

    def encode(self, images: Any) -> Float[np.ndarray, "batch ..."]:
        images = checked_images(images, "the batch passed to encode")

        def encode(batch: Tensor) -> Tensor:
            return self.network.encode(self._fitted(batch.permute(0, 3, 1, 2)))

        codes = self._in_batches(encode, to_unit(images), images.shape[1:])
        self._image_shapes[codes.shape[1:]] = images.shape[1:]
        return codes

    def decode(self, codes: Any) -> Float[np.ndarray, "batch height width channels"]:
        codes = np.asarray(codes, np.float32)
        if codes.ndim != 4:
            raise InputError(f"decode takes codes shaped as encode gives them, not {codes.shape}")
        natural = tuple(side * self.network.multiple for side in codes.shape[2:])
        shape = self._image_shapes.get(codes.shape[1:], (*natural, self.network.channels))

        def decode(batch: Tensor) -> Tensor:
            assert self.network.decode
            pixels = self.network.decode(batch).float().clamp(0, 1)
            if self.network.size:
                pixels = _resized(pixels, shape[:2])
            return _with_channels(pixels[..., : shape[0], : shape[1]], shape[2]).permute(0, 2, 3, 1)

        return self._in_batches(decode, codes, shape)

    def _prepare(self) -> None:
        """Put off until the first call, so that models waiting their turn take little memory."""
        if not self._prepared:
            self.network.module.eval().requires_grad_(False).to(self.place.device)
            if self.place.device.type == "cpu" and not self.place.bfloat16:
                winograd.speed_up(self.network.module)
            self._prepared = True

    def _fitted(self, pixels: Pixels) -> Pixels:
        pixels = _with_channels(pixels, self.network.channels)
        if self.network.size:
            return _resized(pixels, self.network.size)
        below, right = (-side % self.network.multiple for side in pixels.shape[2:])
        return functional.pad(pixels, (0, right, 0, below), mode="replicate")

    def _in_batches(
        self, function: Callable[[Tensor], Tensor], array: Any, image_shape: tuple[int, ...]
    ) -> np.ndarray:
        self._prepare()
        device, (height, width) = self.place.device, self.network.size or image_shape[:2]
        room = _CPU_PIXELS if device.type == "cpu" else _ACCELERATOR_PIXELS
        size, parts = max(1, room // (height * width)), []
        lower = torch.autocast(device.type, torch.bfloat16, enabled=self.place.bfloat16)
        with torch.inference_mode(), lower:
            for start in range(0, len(array), size):
                batch = torch.from_numpy(np.array(array[start : start + size])).to(device)
                parts.append(function(batch).float().cpu().numpy())
        return np.concatenate(parts)


def _resized(pixels: Pixels, size: tuple[int, ...]) -> Pixels:
    if pixels.shape[2:] == size:
        return pixels
    return functional.interpolate(pixels, size, mode="bicubic", antialias=True).clamp(0, 1)


def _with_channels(pixels: Pixels, channels: int) -> Pixels:
    if (pixels.shape[1], channels) == (3, 1):
        return (pixels * pixels.new_tensor(_LUMA)[:, None, None]).sum(1, keepdim=True)
    return pixels.expand(-1, channels, -1, -1)
