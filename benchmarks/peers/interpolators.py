"""The textbook formulas on (batch, D) codes and (batch, 1) weights, for tensors or NumPy arrays.

Unlike ours they do not guard against equal, opposite or zero ends.
"""

import math
from typing import Any

import numpy as np
import scipy.special
import scipy.stats
import torch

from benchmarks import draws
from benchmarks.worker import Entrant

Array = Any


def _library(z: Array) -> Any:
    return torch if isinstance(z, torch.Tensor) else np


def _dot(a: Array, b: Array) -> Array:
    return _library(a).linalg.vecdot(a, b)[:, None]


def _mix(weight1: Array, z1: Array, weight2: Array, z2: Array) -> Array:
    if _library(z1) is torch:
        return torch.addcmul(weight1 * z1, weight2, z2)
    result = weight1 * z1
    result += weight2 * z2
    return result


def _arc(z1: Array, z2: Array, lam: Array) -> tuple[Array, Array, Array, Array]:
    """Slerp's two weights, and the two norms."""
    xp, norm1, norm2 = _library(z1), _dot(z1, z1) ** 0.5, _dot(z2, z2) ** 0.5
    angle = xp.acos((_dot(z1, z2) / (norm1 * norm2)).clip(-1 + 1e-6, 1 - 1e-6))
    sine = xp.sin(angle)
    return xp.sin((1 - lam) * angle) / sine, xp.sin(lam * angle) / sine, norm1, norm2


def linear(z1: Array, z2: Array, lam: Array) -> Array:
    return torch.lerp(z1, z2, lam.to(z1)) if _library(z1) is torch else _mix(1 - lam, z1, lam, z2)


def slerp(z1: Array, z2: Array, lam: Array) -> Array:
    weight1, weight2, _, _ = _arc(z1, z2, lam)
    return _mix(weight1, z1, weight2, z2)


def _unit_mix(weight1: Array, z1: Array, weight2: Array, z2: Array) -> Array:
    length = (weight1**2 + weight2**2) ** 0.5
    return _mix(weight1 / length, z1, weight2 / length, z2)


def normalised(z1: Array, z2: Array, lam: Array) -> Array:
    return _unit_mix(1 - lam, z1, lam, z2)


def normalised_slerp(z1: Array, z2: Array, lam: Array) -> Array:
    weight1, weight2, _, _ = _arc(z1, z2, lam)
    return _unit_mix(weight1, z1, weight2, z2)


def cauchy_linear(z1: Array, z2: Array, lam: Array) -> Array:
    """Through the nearer tail, which float32 needs past four standard deviations."""
    xp = _library(z1)
    special = torch.special if xp is torch else scipy.special
    first, last = (
        xp.sign(z) / xp.tan(math.pi / 2 * special.erfc(abs(z) * 0.5**0.5)) for z in (z1, z2)
    )
    mixed = linear(first, last, lam)
    return -xp.sign(mixed) * special.ndtri(xp.atan(1 / abs(mixed).clip(1e-15)) / math.pi)


def _chi_rule(norm1: np.ndarray, norm2: np.ndarray, lam: np.ndarray, dim: int) -> list[np.ndarray]:
    """The Cauchy-linear rule on norms, and its derivative in each."""
    law, norms = scipy.stats.chi(dim), np.stack([norm1, norm2]).astype(float)
    below = norms < dim**0.5
    tail = np.where(below, law.cdf(norms), law.sf(norms)).clip(1e-150)
    ends, shares = np.where(below, -1, 1) / np.tan(np.pi * tail), np.stack([1 - lam, lam])
    mixed = (shares * ends).sum(0)
    tail, low = np.arctan2(1, abs(mixed)) / np.pi, mixed < 0
    norm = np.empty_like(tail)
    norm[low], norm[~low] = law.ppf(tail[low]), law.isf(tail[~low])
    slopes = shares * law.pdf(norms) * (1 + ends**2) / (law.pdf(norm) * (1 + mixed**2))
    return [array.astype(np.float32) for array in (norm, *slopes)]


@torch.compiler.disable  # PyTorch has no inverse of the chi CDF
def _mixed_norm(norm1: Array, norm2: Array, lam: Array, dim: int) -> Array:
    if _library(lam) is np:
        return _chi_rule(norm1, norm2, lam, dim)[0]
    found = _chi_rule(*(a.detach().numpy() for a in (norm1, norm2, lam)), dim)
    norm, slope1, slope2 = map(torch.from_numpy, found)
    return norm + slope1 * (norm1 - norm1.detach()) + slope2 * (norm2 - norm2.detach())


def spherical_cauchy_linear(z1: Array, z2: Array, lam: Array) -> Array:
    weight1, weight2, norm1, norm2 = _arc(z1, z2, lam)
    norm = _mixed_norm(norm1, norm2, lam, z1.shape[1])
    return _mix(weight1 * norm / norm1, z1, weight2 * norm / norm2, z2)


def with_numpy(name: str, shape: tuple[int, int]) -> Entrant:
    z1, z2, lam, _ = draws.codes(shape)
    return Entrant(lambda: globals()[name](z1, z2, lam), lambda z: {"0": z[:100]})


def with_pytorch(name: str, shape: tuple[int, int], gradient: bool, compiled: bool) -> Entrant:
    z1, z2, lam, back = map(torch.from_numpy, draws.codes(shape))
    ends = [z.requires_grad_(gradient) for z in (z1, z2)]
    function = torch.compile(globals()[name]) if compiled else globals()[name]

    def work() -> list[torch.Tensor]:
        z = function(*ends, lam)
        return [z.detach(), *(torch.autograd.grad(z, ends, back) if gradient else ())]

    return Entrant(work, lambda arrays: {str(k): a[:100].numpy() for k, a in enumerate(arrays)})
