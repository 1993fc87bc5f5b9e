"""Flax variables as a tree of tensors in PyTorch's own layouts, and gradients back again."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from torch import Tensor

Weights = dict[str, Any]


def leaves(tree: Weights, prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in tree.items():
        if isinstance(value, dict):
            yield from leaves(value, f"{prefix}{name}/")
        else:
            yield prefix + name, value


def _axes(name: str, rank: int) -> tuple[int, ...]:
    """Kernels are (outputs, inputs) or (coarse, fine, 3, 3)."""
    return {2: (1, 0), 4: (3, 2, 0, 1)}[rank] if "kernel" in name else tuple(range(rank))


def to_torch(variables: Weights, dtype: torch.dtype = torch.float32) -> Weights:
    """BatchNorm's statistics join its parameters, as tensors that need no gradient."""
    tree: Weights = {}
    for collection in ("params", "batch_stats"):
        for path, array in leaves(variables.get(collection, {})):
            *folders, name = path.split("/")
            tensor = torch.tensor(array, dtype=dtype).permute(_axes(name, array.ndim))
            layout = torch.channels_last if array.ndim == 4 else torch.contiguous_format
            node = tree
            for folder in folders:
                node = node.setdefault(folder, {})
            node[name] = tensor.clone(memory_format=layout).requires_grad_(collection == "params")
    return tree


def parameters(weights: Weights) -> list[Tensor]:
    return [tensor for _, tensor in leaves(weights) if tensor.requires_grad]


def gradients(weights: Weights) -> dict[str, np.ndarray]:
    def flax_layout(path: str, tensor: Tensor) -> np.ndarray:
        gradient = torch.zeros_like(tensor) if tensor.grad is None else tensor.grad
        return gradient.cpu().numpy().transpose(np.argsort(_axes(path.split("/")[-1], tensor.ndim)))

    return {path: flax_layout(path, own) for path, own in leaves(weights) if own.requires_grad}


@torch.no_grad()
def for_inference(tree: Weights, name: str = "") -> Weights:
    """With no gradients, and each BatchNorm folded into the convolution before it."""
    tree = {k: for_inference(v, k) if isinstance(v, dict) else v.detach() for k, v in tree.items()}
    if norm := tree.pop("norm", None):
        gain = norm["scale"] * torch.rsqrt(norm["variance"] + 1e-5)
        shape = (1, -1, 1, 1) if name.startswith("up") else (-1, 1, 1, 1)
        tree |= {"kernel": tree["kernel"] * gain.view(shape)}
        tree |= {"bias": norm["bias"] - norm["mean"] * gain}
    return tree
