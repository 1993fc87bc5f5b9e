"""A PyTorch training loop at its best settings, around any `loss(weights, data, settings)`."""

import pkgutil
from typing import Any
from unittest import mock

import numpy as np
import torch
from torch import Tensor
from torch.utils.flop_counter import FlopCounterMode

from benchmarks import draws
from benchmarks.peers.muon import muon
from benchmarks.peers.weights import Weights, gradients, leaves, parameters, to_torch
from benchmarks.worker import Entrant

Data = dict[str, Any]
Settings = dict[str, Any]


def tensors(data: Data) -> Data:
    def convert(value: Any) -> Any:
        if not isinstance(value, np.ndarray):
            return tensors(value) if isinstance(value, dict) else value
        return torch.tensor(value, dtype=torch.long if value.dtype == np.int32 else None)

    return {name: convert(value) for name, value in data.items()}


def choose(count: int, size: int) -> Tensor:
    return torch.randint(count, (size,))


def loss_and_gradients(
    name: str, settings: Settings, variables: Weights, data: Data, dtype: torch.dtype
) -> dict[str, Any]:
    """With `draws` for random numbers. Every row gets the same noise, as it does on our side."""

    def randn(*shape: int) -> Tensor:
        return torch.tensor(draws.normal(shape), dtype=dtype)

    fixed = {
        "randn": randn,
        "randn_like": lambda like: randn(*like.shape[1:]).expand_as(like),
        "randint": lambda high, shape: torch.tensor(draws.integers(*shape)).long() % high,
        "bernoulli": lambda p: (p > 0.5).to(dtype),
    }
    loss, weights = pkgutil.resolve_name(f"benchmarks.peers.{name}"), to_torch(variables, dtype)
    with mock.patch.multiple(torch, **fixed), FlopCounterMode(display=False) as counter:
        value = loss(weights, tensors(data), settings | {"dtype": dtype})
        value.backward()
    # Rejection samplers cannot share their draws, so only the loss can agree, and that roughly.
    exact = {} if settings["model.name"] in ("vmf", "def") else gradients(weights)
    return {"loss": value.item(), "flops": counter.get_total_flops(), **exact}


def steps(
    name: str, settings: Settings, variables: Weights, data: Data, count: int, compiled: bool
) -> Entrant:
    loss, weights = pkgutil.resolve_name(f"benchmarks.peers.{name}"), to_torch(variables)
    loss = torch.compile(loss) if compiled and "pythae" not in name else loss
    arguments = (weights, tensors(data), settings | {"dtype": torch.float32, "compiled": compiled})
    trained, adversarial = parameters(weights), "critic" in weights
    betas = (0.5 if adversarial else 0.9, settings["train.adam_b2"])
    rate, uses_muon = settings["train.learning_rate"], settings["train.optimiser"] == "muon"
    vectors = [tensor for tensor in trained if tensor.ndim == 1 or not uses_muon]
    optimiser = torch.optim.Adam(vectors, rate, betas, fused=True)
    step_matrices = uses_muon and muon([own for own in trained if own.ndim > 1], rate, compiled)
    averaged = adversarial or "topics" in weights or settings["train.average"]
    live = [tensor for _, tensor in leaves(weights) if averaged]
    average = [tensor.detach().clone() for tensor in live]

    def work() -> None:
        for _ in range(count):
            optimiser.zero_grad()
            loss(*arguments).backward()
            if most := settings["train.max_gradient_norm"]:
                torch.nn.utils.clip_grad_norm_(trained, most, foreach=True)
            optimiser.step()
            if step_matrices:
                step_matrices()
            if average:
                with torch.no_grad():
                    torch._foreach_lerp_(average, live, 0.01)

    return Entrant(
        work, lambda _: loss_and_gradients(name, settings, variables, data, torch.float32)
    )
