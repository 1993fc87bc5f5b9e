"""The paper's CNN-VAE in PyTorch: the peer for speed and an independent check of our layers."""

from collections.abc import Mapping
from itertools import pairwise
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

WIDTHS = (16, 32, 64, 128, 256, 512)


def _block(conv: nn.Conv2d | nn.ConvTranspose2d) -> nn.Sequential:
    return nn.Sequential(conv, nn.BatchNorm2d(conv.out_channels), nn.LeakyReLU(inplace=True))


class TorchVae(nn.Module):
    """Takes NCHW images in [-1, 1]."""

    def __init__(self, image_shape: tuple[int, int, int], latent_dim: int) -> None:
        super().__init__()
        *size, channels = image_shape
        sizes = [tuple(-(-n // 2**level) for n in size) for level in range(len(WIDTHS) + 1)]
        self.grid = (*sizes[-1], WIDTHS[-1])
        self.down = nn.Sequential(
            *(
                _block(nn.Conv2d(a, b, 3, 2, 1, bias=False))
                for a, b in pairwise((channels, *WIDTHS))
            )
        )
        flat = int(np.prod(self.grid))
        self.mean = nn.Linear(flat, latent_dim)
        self.log_variance = nn.Linear(flat, latent_dim)
        self.project = nn.Linear(latent_dim, flat)
        self.up = nn.Sequential(
            *(
                _block(nn.ConvTranspose2d(a, b, 3, 2, 1, (1 - h % 2, 1 - w % 2), bias=False))
                for (a, b), (h, w) in zip(
                    pairwise((*WIDTHS[::-1], WIDTHS[0])), sizes[-2::-1], strict=True
                )
            )
        )
        self.pixels = nn.Conv2d(WIDTHS[0], channels, 3, padding=1)

    def encode(self, x: Tensor) -> tuple[Tensor, Tensor]:
        features = self.down(x).permute(0, 2, 3, 1).flatten(1)
        return self.mean(features), self.log_variance(features)

    def decode(self, z: Tensor) -> Tensor:
        grid = self.project(z).view(-1, *self.grid).permute(0, 3, 1, 2)
        return torch.tanh(self.pixels(self.up(grid)))

    def forward(self, x: Tensor, noise: Tensor, kl_weight: float) -> Tensor:
        """The training loss: mean squared error plus the weighted KL term."""
        mean, log_variance = self.encode(x)
        decoded = self.decode(mean + noise * torch.exp(log_variance / 2))
        kl = 0.5 * (mean**2 + log_variance.exp() - 1 - log_variance).sum(1).mean()
        return nn.functional.mse_loss(decoded, x) + kl_weight * kl


def torch_layout(params: Mapping[str, Any], statistics: Any = None) -> dict[str, Tensor]:
    """Flax parameters (or their gradients) under `TorchVae`'s names and axis order."""
    encoder, decoder = params["encoder"], params["decoder"]
    arrays = {
        "pixels.weight": np.transpose(decoder["up0"]["pixel_kernel"], (3, 2, 0, 1)),
        "pixels.bias": decoder["up0"]["pixel_bias"],
    }
    for level in range(len(WIDTHS)):
        for name, stack, layer in (
            (f"down.{level}", "encoder", f"down{level}"),
            (f"up.{len(WIDTHS) - 1 - level}", "decoder", f"up{level}"),
        ):
            block = params[stack][layer]
            if statistics:
                arrays[f"{name}.1.running_mean"] = statistics[stack][layer]["norm"]["mean"]
                arrays[f"{name}.1.running_var"] = statistics[stack][layer]["norm"]["variance"]
            arrays[f"{name}.0.weight"] = np.transpose(block["kernel"], (3, 2, 0, 1))
            arrays[f"{name}.1.weight"] = block["norm"]["scale"]
            arrays[f"{name}.1.bias"] = block["norm"]["bias"]
    for name, stack in (("mean", encoder), ("log_variance", encoder), ("project", decoder)):
        arrays[f"{name}.weight"] = np.transpose(stack[name]["kernel"])
        arrays[f"{name}.bias"] = stack[name]["bias"]
    return {name: torch.tensor(np.array(array)) for name, array in arrays.items()}
