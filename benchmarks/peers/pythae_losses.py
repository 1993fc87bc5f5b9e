"""pythae's VAE and hyperspherical VAE, around the same networks as ours, without its trainer.

`torch.compile` cannot trace pythae's outputs, so the networks are compiled alone.
It has none of the other models: its `HVAE` is a Hamiltonian one.
"""

import functools
import math
from collections.abc import Callable

import torch
from pythae.models import SVAE, VAE, SVAEConfig, VAEConfig
from pythae.models.base.base_utils import ModelOutput
from pythae.models.nn import BaseDecoder, BaseEncoder
from torch import Tensor

from benchmarks.peers import networks as net
from benchmarks.peers.image_losses import observed
from benchmarks.peers.training import Data, Settings
from benchmarks.peers.weights import Weights


class Encoder(BaseEncoder):
    w: Weights
    features: Callable[..., Tensor]

    def forward(self, x: Tensor) -> ModelOutput:
        features = self.features(self.w, x)
        mean = net.dense(self.w["mean"], features)
        if "log_kappa" in self.w:  # pythae takes a softplus of this, and adds 1
            kappa = mean.shape[1] * torch.exp(net.dense(self.w["log_kappa"], features) + 1)
            return ModelOutput(embedding=mean, log_concentration=kappa - 1)
        spread = net.dense(self.w["log_variance"], features)
        return ModelOutput(embedding=mean, log_covariance=spread)


class Decoder(BaseDecoder):
    w: Weights
    shape: tuple[int, ...]
    scale: float
    decode: Callable[..., Tensor]

    def forward(self, z: Tensor) -> ModelOutput:
        return ModelOutput(reconstruction=self.decode(self.w, self.scale * z, self.shape))


@functools.cache
def _model(
    spherical: bool, shape: tuple[int, ...], size: int, error: str, compiled: bool
) -> torch.nn.Module:
    kind, settings = (SVAE, SVAEConfig) if spherical else (VAE, VAEConfig)
    config = settings(input_dim=shape, latent_dim=size, reconstruction_loss=error)
    model = kind(config, Encoder(), Decoder())
    model.decoder.shape, model.decoder.scale = shape, size**0.5 if spherical else 1
    model.encoder.features, model.decoder.decode = (
        torch.compile(network) if compiled else network for network in (net.features, net.decode)
    )
    return model


def vae(w: Weights, data: Data, s: Settings) -> Tensor:
    x, bernoulli = observed(data, s), s["model.likelihood"] == "bernoulli"
    shape, error = tuple(x.shape[1:]), "bce" if bernoulli else "mse"
    model = _model(
        s["model.name"] == "vmf", shape, s["model.latent_dim"], error, s.get("compiled", False)
    )
    model.encoder.w, model.decoder.w = w["encoder"], w["decoder"]
    return model({"data": x}).loss * (1 if bernoulli else 8) / math.prod(shape)


vmf = vae
