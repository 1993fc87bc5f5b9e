"""A comparison as a careful user writes it with diffusers and the `lpips` package."""

import importlib.metadata
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor

from benchmarks.worker import Entrant

_BATCH = 8


def import_torchvision() -> None:
    """Lets an ordinary torchvision import beside a CPU-only torch, without its compiled operators.

    It insists on two of them, for object detection, which nothing here uses.
    """
    if "+cpu" in torch.__version__ and "+cpu" not in importlib.metadata.version("torchvision"):
        for name in ("nms", "qnms"):
            if not hasattr(torch.ops.torchvision, name):
                schema = "(Tensor dets, Tensor scores, float iou_threshold) -> Tensor"
                torch.library.define(f"torchvision::{name}", schema)
    importlib.import_module("torchvision")


def reference_lpips() -> Any:
    """The `lpips` package's network, with the copy of torchvision's VGG16 that is on the hub."""
    import_torchvision()
    import huggingface_hub
    import lpips
    import safetensors.torch

    with warnings.catch_warnings(action="ignore"):
        network = lpips.LPIPS(net="vgg", pnet_rand=True, verbose=False)
    path = huggingface_hub.hf_hub_download("timm/vgg16.tv_in1k", "model.safetensors")
    weights = safetensors.torch.load_file(path)
    network.net.load_state_dict(
        {key: weights["features." + key.partition(".")[2]] for key in network.net.state_dict()}
    )
    return network.requires_grad_(False)


def comparison(
    name: str, images: np.ndarray, triplets: dict[str, np.ndarray], bfloat16: bool, compiled: bool
) -> Entrant:
    """Each item is encoded once, each middle is reconstructed once, and all work is batched."""
    distance = reference_lpips().to(memory_format=torch.channels_last)
    import diffusers

    vae = diffusers.AutoencoderKL.from_pretrained(name).to(memory_format=torch.channels_last)
    if compiled:
        vae.encoder, vae.decoder = torch.compile(vae.encoder), torch.compile(vae.decoder)

    def batched(function: Callable[..., Tensor], *tensors: Tensor) -> Tensor:
        parts = zip(*(tensor.split(_BATCH) for tensor in tensors), strict=True)
        return torch.cat([function(*part).float() for part in parts])

    @torch.autocast("cpu", torch.bfloat16, enabled=bfloat16)
    def encode(x: Tensor) -> Tensor:
        return vae.encode(x).latent_dist.mean

    @torch.autocast("cpu", torch.bfloat16, enabled=bfloat16)
    def decode(z: Tensor) -> Tensor:
        return vae.decode(z).sample.clamp(-1, 1)

    def scores(prediction: Tensor, truth: Tensor) -> dict[str, Tensor]:
        error = (prediction - truth).square().mean((1, 2, 3))
        return {"mse": error, "lpips": batched(distance, prediction, truth).ravel()}

    @torch.inference_mode()
    def work() -> dict[str, np.ndarray]:
        items, places = np.unique(triplets["items"], return_inverse=True)
        first, middle, last = places.reshape(-1, 3).T
        lam = torch.tensor(triplets["lam"]).view(-1, 1, 1, 1)
        x = torch.tensor(images[items]).permute(0, 3, 1, 2) / 127.5 - 1
        z = batched(encode, x)
        cosine = torch.cosine_similarity(z[first].flatten(1), z[last].flatten(1))
        angle = cosine.acos().view(-1, 1, 1, 1)
        turned = (
            ((1 - lam) * angle).sin() * z[first] + (lam * angle).sin() * z[last]
        ) / angle.sin()
        predictions = {
            "linear": batched(decode, z[first].lerp(z[last], lam)),
            "slerp": batched(decode, turned),
            "nearest": torch.where(lam <= 0.5, x[first], x[last]),
            "crossfade": x[first].lerp(x[last], lam),
        }
        rows = {row: scores(prediction, x[middle]) for row, prediction in predictions.items()}
        middles, back = np.unique(middle, return_inverse=True)
        floor = scores(batched(decode, z[middles]), x[middles])
        rows["reconstruction"] = {metric: values[back] for metric, values in floor.items()}
        return {f"{row}/{m}": v.numpy() for row, own in rows.items() for m, v in own.items()}

    return Entrant(work)
