"""A PyTorch training step on a GPU: compiled, then replayed as one CUDA graph with its update."""

import pkgutil

import torch

from benchmarks.peers.training import Data, Settings, loss_and_gradients, tensors
from benchmarks.peers.weights import Weights, parameters, to_torch
from benchmarks.worker import Entrant

_WARM_UP_STEPS = 3


def _use_tensor_float(allowed: bool) -> None:
    torch.backends.cuda.matmul.allow_tf32 = torch.backends.cudnn.allow_tf32 = allowed


def steps(name: str, settings: Settings, variables: Weights, data: Data, count: int) -> Entrant:
    """The answer is in full precision, and the timed steps in TensorFloat-32, as are JAX's."""
    torch.set_default_device("cuda")
    _use_tensor_float(False)
    answer = loss_and_gradients(name, settings, variables, data, torch.float32)
    _use_tensor_float(True)
    torch.backends.cudnn.benchmark = True

    loss = torch.compile(pkgutil.resolve_name(f"benchmarks.peers.{name}"))
    weights = to_torch(variables)
    arguments = (weights, tensors(data), settings | {"dtype": torch.float32})
    trained, betas = parameters(weights), (0.9, settings["train.adam_b2"])
    optimiser = torch.optim.Adam(
        trained, settings["train.learning_rate"], betas, fused=True, capturable=True
    )

    def step() -> None:
        optimiser.zero_grad()
        loss(*arguments).backward()
        if most := settings["train.max_gradient_norm"]:
            torch.nn.utils.clip_grad_norm_(trained, most, foreach=True)
        optimiser.step()

    # Compilation and cuDNN's search must be over before the capture, and on a stream of their own.
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        for _ in range(_WARM_UP_STEPS):
            step()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        step()

    def work() -> object:
        for _ in range(count):
            graph.replay()
        torch.cuda.synchronize()
        return step  # whose tensors the graph reads, so they must stay alive

    return Entrant(work, lambda _: answer)
