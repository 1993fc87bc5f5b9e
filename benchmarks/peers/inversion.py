"""Inversion by Adam in PyTorch, from the best of the same draws."""

import numpy as np
import torch
from torch import Tensor

from benchmarks.peers import networks as net
from benchmarks.peers.weights import Weights, for_inference, to_torch
from benchmarks.worker import Entrant


def invert(
    variables: Weights, images: np.ndarray, draws: np.ndarray, steps: int, compiled: bool
) -> Entrant:
    w, pool = for_inference(to_torch(variables))["decoder"], torch.tensor(draws)
    x = net.unit(torch.tensor(images))

    def errors(z: Tensor) -> Tensor:
        return (net.decode(w, z, x.shape[1:]) - x).square().mean((1, 2, 3))

    def loss(z: Tensor) -> Tensor:
        return (errors(z) + 1e-3 * z.square().mean(1)).sum()

    objective = torch.compile(loss) if compiled else loss

    def work() -> Tensor:
        outputs = net.flat(net.decode(w, pool, x.shape[1:]))
        z = pool[torch.cdist(net.flat(x), outputs).argmin(1)].requires_grad_()
        optimiser = torch.optim.Adam([z], betas=(0.9, 0.99), eps=1e-12, fused=True)
        for step in range(steps):
            optimiser.param_groups[0]["lr"] = 0.1 * (1 - step / steps)
            optimiser.zero_grad()
            objective(z).backward()
            optimiser.step()
        return errors(z.detach())

    return Entrant(work, lambda found: {"error": found.mean().item()})
