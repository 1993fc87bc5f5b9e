"""Muon as we set it. PyTorch's own takes no convolution kernels, and multiplies in bfloat16."""

from collections.abc import Callable

import torch
from torch import Tensor

_MOMENTUM, _RMS = 0.9, 0.2
_A, _B, _C = 3.4445, -4.775, 2.0315


def _orthogonalised(x: Tensor) -> Tensor:
    """Of a matrix that is no taller than it is wide."""
    gram = x @ x.T
    scale = gram.abs().sum(1, keepdim=True).clamp_min(1e-8).rsqrt()
    x, gram = x * scale, gram * scale * scale.T
    for turn in range(3):
        gram = x @ x.T if turn else gram
        x = torch.addmm(x, torch.addmm(gram, gram, gram, beta=_B, alpha=_C), x, beta=_A)
    return x


def muon(weights: list[Tensor], rate: float, compiled: bool) -> Callable[[], None]:
    """A function that takes one step, and clears the gradients."""
    means = [torch.zeros_like(weight) for weight in weights]

    def update(weights: list[Tensor], gradients: list[Tensor]) -> None:
        torch._foreach_lerp_(means, gradients, 1 - _MOMENTUM)
        for weight, mean, gradient in zip(weights, means, gradients, strict=True):
            ahead, stored = (a.movedim(1, -1) for a in (gradient.lerp(mean, _MOMENTUM), weight))
            x = ahead.flatten(1)
            x = _orthogonalised(x.T).T if len(x) > x.shape[1] else _orthogonalised(x)
            stored.sub_(x.reshape(stored.shape), alpha=rate * _RMS * max(x.shape) ** 0.5)

    update = torch.compile(update) if compiled else update

    def step() -> None:
        update([weight.detach() for weight in weights], [weight.grad for weight in weights])
        for weight in weights:
            weight.grad = None

    return step
