"""stochman's geodesics, at its defaults."""

from typing import Any

import numpy as np
import torch
from stochman.manifold import EmbeddedManifold
from torch import Tensor

from benchmarks.peers import networks as net
from benchmarks.peers.weights import for_inference, to_torch
from benchmarks.worker import Entrant


def solve(weights: Any, ends: np.ndarray, points: int, compiled: bool) -> Entrant:
    """`weights` are an MLP's layers, or the variables of a CNN-VAE for 64 x 64."""
    if isinstance(weights, list):
        layers = [tuple(map(torch.tensor, layer)) for layer in weights]
    else:
        layers, w = [], for_inference(to_torch(weights))["decoder"]

    def decoder(z: Tensor) -> Tensor:
        if not layers:
            return net.flat(net.decode(w, z, (3, 64, 64)))
        for matrix, bias in layers[:-1]:
            z = torch.tanh(torch.addmm(bias, z, matrix))
        return torch.sigmoid(torch.addmm(layers[-1][1], z, layers[-1][0]))

    decode = torch.compile(decoder) if compiled else decoder

    class Manifold(EmbeddedManifold):
        def embed(self, points: Tensor, jacobian: bool = False) -> Tensor:
            return decode(points.flatten(0, 1)).reshape(*points.shape[:2], -1)

    def answer(curve: Any) -> dict[str, Any]:
        if points:
            return {"points": curve(torch.linspace(0, 1, points)).detach().numpy()}
        return {"outputs": decoder(torch.tensor(ends[0])).numpy()}

    return Entrant(lambda: Manifold().connecting_geodesic(*torch.tensor(ends))[0], answer)
