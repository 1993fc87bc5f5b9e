"""A comparison as a careful user writes it with diffusers and the `lpips` package."""

import importlib.metadata
import warnings
from typing import Any

import torch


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
