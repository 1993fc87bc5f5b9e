"""The deep exponential family in PyTorch, with gamma latents and weights."""

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.distributions import Gamma, kl_divergence

from benchmarks.peers.training import Data, Settings
from benchmarks.peers.weights import Weights


def _gamma(shape: Tensor | float, rate: Tensor | float) -> Gamma:
    return Gamma(shape, rate, validate_args=False)


def _posterior(raw: Tensor) -> Gamma:
    shape = 0.02 + raw[1].clamp(max=8).exp()
    return _gamma(shape, shape * torch.exp(-raw[0].clamp(min=-20)))


def _with_one(z: Tensor) -> Tensor:
    return F.pad(z, (0, 1), value=1.0)


def loss(w: Weights, data: Data, s: Settings) -> Tensor:
    x, layers = data["items"], s["model.layers"]
    q = [_posterior(w["local"][str(layer)]) for layer in range(layers)]
    topics, *links = map(_posterior, [w["topics"], *(w[f"link{k}"] for k in range(layers - 1))])
    z = [own.rsample() for own in q]
    drives = [_with_one(z[k + 1]) @ link.rsample() + 1e-4 for k, link in enumerate(links)]
    priors = [_gamma(0.3, 0.3 / drive) for drive in (*drives, 0.5)]
    nats = sum(kl_divergence(*pair).sum() for pair in zip(q, priors, strict=True))
    nats = nats + sum(kl_divergence(own, _gamma(0.3, 0.3)).sum() for own in (topics, *links))
    geometric = torch.digamma(topics.concentration).exp() / topics.rate
    # One dense product beats gathering the rows of the entries that are not zero.
    rates = (_with_one(z[0]) @ geometric.T)[x["owners"][:, None], x["columns"]]
    expected = (_with_one(q[0].mean) @ topics.mean.sum(0)).sum()
    return (nats + expected - (x["values"] * torch.log(rates + 1e-12)).sum()) / x["values"].sum()
