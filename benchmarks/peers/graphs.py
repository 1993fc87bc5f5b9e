"""The graph VAE in PyTorch, with a dense GCN or PyTorch Geometric's sparse one."""

import functools
from collections.abc import Callable

import torch
import torch.nn.functional as F
from torch import Tensor

from benchmarks.peers import interpolators
from benchmarks.peers.networks import Gaussian, dense, kl, latent_mlp, sample
from benchmarks.peers.training import Data, Settings, choose
from benchmarks.peers.weights import Weights

Gcn = Callable[[Tensor, Data, Tensor], Tensor]


def dense_gcn(table: Tensor, graph: Data, present: Tensor) -> Tensor:
    looped = torch.zeros(len(present), len(table), len(table))
    looped[:, graph["senders"], graph["receivers"]] = present.float()
    looped.diagonal(dim1=1, dim2=2).add_(1)
    scale = looped.sum(2).rsqrt()
    matrix = looped.mul_(scale[:, :, None]).mul_(scale[:, None, :]).mT
    return matrix @ torch.relu(matrix @ table)


@torch.compiler.disable  # it cannot trace CSR tensors
def sparse_gcn(table: Tensor, graph: Data, present: Tensor) -> Tensor:
    """The batch as one graph of its present edges alone, multiplied in CSR form."""
    from torch_geometric.utils import add_self_loops, degree, spmm, to_torch_csr_tensor

    (part, edge), nodes = present.nonzero().T, len(table)
    size = len(present) * nodes
    edges = torch.stack([graph["senders"], graph["receivers"]])[:, edge] + part * nodes
    edges, _ = add_self_loops(edges, num_nodes=size)
    scale = degree(edges[0], size).rsqrt()
    matrix = to_torch_csr_tensor(edges.flip(0), scale[edges[0]] * scale[edges[1]], size)
    hidden = torch.relu(spmm(matrix, table.repeat(len(present), 1)))
    return spmm(matrix, hidden).view(len(present), nodes, -1)


def means(w: Weights, features: Tensor) -> Tensor:
    hidden = torch.relu(features @ (w["embed"] @ w["hidden"]) + w["hidden_bias"])
    return hidden @ w["mean"] + w["mean_bias"]


def _posterior(w: Weights, features: Tensor, mean: Tensor) -> Gaussian:
    return mean, 2 * (features @ w["log_deviation"] + (w["deviation_bias"] - 4)).clamp(max=1)


def factors(w: Weights, z: Tensor) -> tuple[Tensor, Tensor]:
    hidden = dense(w["hidden"], z).relu()
    return dense(w["source"], hidden), dense(w["target"], hidden)


def entropies(logits: Tensor, graph: Data, edges: Tensor) -> tuple[Tensor, Tensor]:
    """Summed over the true `edges`, and over the other pairs, from (batch, nodes, nodes)."""
    listed = logits[:, graph["senders"], graph["receivers"]]
    absent = F.softplus(logits).sum((1, 2)) - F.softplus(logits.diagonal(dim1=1, dim2=2)).sum(1)
    return (edges * F.softplus(-listed)).sum(1), absent - (edges * F.softplus(listed)).sum(1)


def balanced(found: tuple[Tensor, Tensor], graph: Data, edges: Tensor) -> Tensor:
    count, pairs = edges.sum(1), graph["nodes"] * (graph["nodes"] - 1)
    return (found[0] / count.clamp(min=1) + found[1] / (pairs - count).clamp(min=1)) / 2


def _errors(w: Weights, z: Tensor, graph: Data, items: Tensor) -> Tensor:
    source, target = factors(w, z)
    edges = graph["present"][items] & (graph["senders"] != graph["receivers"])
    logits = torch.baddbmm(w["bias"], source, target.mT)
    return balanced(entropies(logits, graph, edges), graph, edges)


def _loss(gcn: Gcn, w: Weights, data: Data, s: Settings) -> Tensor:
    graph, size, supervised = data["items"], s["train.batch_size"], "mlp" in w
    inputs = outputs = choose(len(graph["present"]), size)
    if supervised:
        rows = choose(len(data["lam"]), s["iat.batch_size"])
        first, middle, last = data["triplets"][rows].T
        inputs, outputs = torch.cat([inputs, first, last]), torch.cat([outputs, middle])
    features = gcn(w["encoder"]["table"], graph, graph["present"][inputs])
    mean = means(w["encoder"], features)
    q = _posterior(w["encoder"], features[:size], mean[:size])
    z, nats = sample(q), s["train.kl_weight"] * kl(q).mean() / graph["nodes"] ** 2
    if not supervised:
        return _errors(w["decoder"], z, graph, outputs).mean() + nats
    z1, z2 = mean[size:].chunk(2)
    guess = interpolators.slerp(z1.flatten(1), z2.flatten(1), data["lam"][rows, None])
    z = torch.cat([z, latent_mlp(w["mlp"], z1, z2, guess.view_as(z1))])
    both = _errors(w["decoder"], z, graph, outputs)
    return both[:size].mean() + nats + s["iat.weight"] * both[size:].mean()


dense_loss = functools.partial(_loss, dense_gcn)
sparse_loss = functools.partial(_loss, sparse_gcn)
