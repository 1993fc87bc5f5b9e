"""The graph VAE in PyTorch, with a dense GCN or PyTorch Geometric's sparse one."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn


class TorchGraphVae(nn.Module):
    """Built from our parameters. `mode` is "dense" or "geometric"."""

    def __init__(self, params: Mapping[str, Any], edges: Tensor, mode: str) -> None:
        super().__init__()
        self.weights = nn.ParameterDict(torch_layout(params))
        self.edges, self.mode, self.nodes = edges, mode, len(self.weights["table"])

    def adjacency(self, present: Tensor) -> Tensor:
        matrix = torch.zeros(len(present), self.nodes, self.nodes)
        matrix[:, self.edges[0], self.edges[1]] = present.float()
        return matrix

    def dense_gcn(self, adjacency: Tensor) -> Tensor:
        looped = adjacency + torch.eye(self.nodes)
        scale = looped.sum(2).rsqrt()
        matrix = scale[:, :, None] * looped.mT * scale[:, None, :]
        return matrix @ torch.relu(matrix @ self.weights["table"])

    def sparse_gcn(self, present: Tensor) -> Tensor:
        """The batch as one graph of its present edges alone, multiplied in CSR form."""
        from torch_geometric.utils import add_self_loops, degree, spmm, to_torch_csr_tensor

        part, edge = present.nonzero().T
        size = len(present) * self.nodes
        edges, _ = add_self_loops(self.edges[:, edge] + part * self.nodes, num_nodes=size)
        scale = degree(edges[0], size).rsqrt()
        matrix = to_torch_csr_tensor(edges.flip(0), scale[edges[0]] * scale[edges[1]], size)
        hidden = torch.relu(spmm(matrix, self.weights["table"].repeat(len(present), 1)))
        return spmm(matrix, hidden).view(len(present), self.nodes, -1)

    def forward(self, present: Tensor, noise: Tensor, kl_weight: float) -> Tensor:
        w, truth = self.weights, self.adjacency(present)
        features = self.dense_gcn(truth) if self.mode == "dense" else self.sparse_gcn(present)
        hidden = torch.relu(features @ w["embed"] @ w["hidden"] + w["hidden_bias"])
        mean = hidden @ w["mean"] + w["mean_bias"]
        log_deviation = (features @ w["log_deviation"] + (w["deviation_bias"] - 4)).clamp(max=1)
        deviation = log_deviation.exp()
        kl = (0.5 * (mean**2 + deviation**2 - 1) - log_deviation).sum()

        def layer(name: str, x: Tensor) -> Tensor:
            return nn.functional.linear(x, w[f"decoder_{name}_kernel"].T, w[f"decoder_{name}_bias"])

        hidden = torch.relu(layer("hidden", torch.addcmul(mean, noise, deviation)))
        logits = layer("source", hidden) @ layer("target", hidden).mT + w["decoder_bias"]
        count = (present & (self.edges[0] != self.edges[1])).sum(1).view(-1, 1, 1)
        others = self.nodes * (self.nodes - 1) - count
        weight = torch.where(truth > 0, 0.5 / count.clamp(min=1), 0.5 / others.clamp(min=1))
        weight.diagonal(dim1=1, dim2=2).zero_()
        error = nn.functional.binary_cross_entropy_with_logits(
            logits, truth, weight, reduction="sum"
        )
        return (error + kl_weight * kl) / len(present)


def torch_layout(params: Mapping[str, Any]) -> dict[str, Tensor]:
    """Flax parameters (or their gradients) under `TorchGraphVae`'s names."""
    arrays = {**params["encoder"], "decoder_bias": params["decoder"]["bias"]}
    for name in ("hidden", "source", "target"):
        arrays |= {f"decoder_{name}_{k}": v for k, v in params["decoder"][name].items()}
    return {name: torch.tensor(np.array(array)) for name, array in arrays.items()}
