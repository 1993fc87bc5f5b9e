"""pythae's VAE and hyperspherical VAE, around the same networks as ours."""

from itertools import pairwise

import torch
from pythae.models import SVAE, VAE, SVAEConfig, VAEConfig
from pythae.models.base.base_utils import ModelOutput
from pythae.models.nn import BaseDecoder, BaseEncoder
from torch import Tensor, nn
from torch_cnn_vae import TorchVae


def _dense_stack(*sizes: int) -> nn.Sequential:
    layers = [
        (nn.Linear(a, b, bias=False), nn.BatchNorm1d(b), nn.LeakyReLU(inplace=True))
        for a, b in pairwise(sizes)
    ]
    return nn.Sequential(*(layer for block in layers for layer in block))


class Encoder(BaseEncoder):
    def __init__(self, trunk: nn.Module, features: int, latent_dim: int, spherical: bool) -> None:
        super().__init__()
        self.trunk, self.mean = trunk, nn.Linear(features, latent_dim)
        self.spread = nn.Linear(features, 1 if spherical else latent_dim)
        self.spread_name = "log_concentration" if spherical else "log_covariance"

    def forward(self, x: Tensor) -> ModelOutput:
        features = self.trunk(2 * x - 1).flatten(1)
        return ModelOutput(
            embedding=self.mean(features), **{self.spread_name: self.spread(features)}
        )


class Decoder(BaseDecoder):
    def __init__(self, *layers: nn.Module) -> None:
        super().__init__()
        self.layers = nn.Sequential(*layers, nn.Sigmoid())

    def forward(self, z: Tensor) -> ModelOutput:
        return ModelOutput(reconstruction=self.layers(z))


def pythae_model(
    name: str, network: str, shape: tuple[int, int, int], widths: tuple[int, ...], latent_dim: int
) -> nn.Module:
    """The CNN has a squared error, and the MLP a cross-entropy."""
    height, width, channels = shape
    if network == "cnn":
        twin = TorchVae(shape, latent_dim)
        grid = nn.Unflatten(1, (twin.grid[2], *twin.grid[:2]))
        trunk, features, layers = (
            twin.down,
            twin.mean.in_features,
            (twin.project, grid, twin.up, twin.pixels),
        )
    else:
        pixels = height * width * channels
        trunk, features = nn.Sequential(nn.Flatten(), _dense_stack(pixels, *widths)), widths[-1]
        layers = (_dense_stack(latent_dim, *widths[::-1]), nn.Linear(widths[0], pixels))
    kind, settings = {"vae": (VAE, VAEConfig), "vmf": (SVAE, SVAEConfig)}[name]
    config = settings(
        input_dim=(channels, height, width),
        latent_dim=latent_dim,
        reconstruction_loss="mse" if network == "cnn" else "bce",
    )
    model = kind(config, Encoder(trunk, features, latent_dim, name == "vmf"), Decoder(*layers))
    return model.to(memory_format=torch.channels_last)
