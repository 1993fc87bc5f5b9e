"""The evaluation in batched PyTorch. Each item is encoded, and reconstructed, once."""

import functools
import math
from collections.abc import Callable
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from benchmarks.peers import graphs as graph_vae
from benchmarks.peers import interpolators, no_model
from benchmarks.peers import networks as net
from benchmarks.peers.training import Data, tensors
from benchmarks.peers.weights import Weights, for_inference, to_torch
from benchmarks.worker import Entrant

Scores = dict[str, Tensor]
_IMAGES, _GRAPHS = 40, 2  # in a batch: the fastest sizes
_BINS, _BINS_PER_LOGIT, _SUREST = 8192, 128, math.log(9999)


def _mapped(function: Callable[..., Scores], size: int, *columns: Tensor) -> Scores:
    """In batches of one size, so that nothing is compiled twice."""
    count = len(columns[0])
    batches = torch.arange(-(-count // size) * size).clamp(max=count - 1).split(size)
    parts = [function(*(column[rows] for column in columns)) for rows in batches]
    return {name: torch.cat([part[name] for part in parts])[:count] for name in parts[0]}


def _latent_metrics(z: Tensor, truth: Tensor) -> Scores:
    norms = torch.linalg.vector_norm(z, dim=1) * torch.linalg.vector_norm(truth, dim=1)
    cosine = torch.linalg.vecdot(z, truth) / norms
    return {"latent_mse": (z - truth).square().mean(1), "latent_cosine_distance": 1 - cosine}


def _entrant(evaluate: Callable[[int | None], dict[str, Scores]]) -> Entrant:
    def answer(rows: dict[str, Scores]) -> dict[str, Any]:
        return {f"{row}/{k}": v.numpy() for row, own in rows.items() for k, v in own.items()}

    torch.set_grad_enabled(False)
    return Entrant(lambda: evaluate(None), answer, lambda: evaluate(60))


def _window(length: int) -> Tensor:
    offset = torch.arange(length)[:, None] - torch.arange(length - 10) - 5
    weights = torch.exp(-0.5 * (offset / 1.5) ** 2) * (offset.abs() <= 5)
    return weights / weights.sum(0)


def _image_metrics(window: Tensor, predicted: Tensor, truth: Tensor) -> Scores:
    """SSIM's window is two matrix products, which is faster than grouped convolutions."""
    a, b = predicted.contiguous(), net.unit(truth).contiguous()
    error = (a - b).square().mean((1, 2, 3))
    mean_a, mean_b, squares, product = (
        window.T @ (x @ window) for x in (a, b, a * a + b * b, a * b)
    )
    cross, power = mean_a * mean_b, mean_a**2 + mean_b**2
    ssim = (2 * cross + 1e-4) * (2 * (product - cross) + 9e-4)
    ssim = ssim / ((power + 1e-4) * (squares - power + 9e-4))
    psnr = (-10 * error.log10()).clamp(max=60)
    return {"mse": 4 * error, "psnr": psnr, "ssim": ssim.mean((1, 2, 3))}


def images(
    variables: Weights, data: Data, drawn: Data, names: list[str], compiled: bool
) -> Entrant:
    """`data` has the pixels `x`, each item's `t`, and a row of `train` items for each object."""
    w, data, test = for_inference(to_torch(variables)), tensors(data), tensors(drawn["test"])
    x = data["x"]
    fast = torch.compile if compiled else lambda function: function
    metrics = fast(functools.partial(_image_metrics, _window(x.shape[1])))
    decode = fast(lambda z: net.decode(w["decoder"], z, (x.shape[3], *x.shape[1:3])))
    warp = fast(no_model.warped)
    encode = fast(
        lambda x: net.dense(w["encoder"]["mean"], net.features(w["encoder"], net.unit(x)))
    )

    def evaluate(count: int | None) -> dict[str, Scores]:
        items, lam = test["items"][:count], test["lam"][:count, None]
        used, places = items.unique(return_inverse=True)
        table = _mapped(lambda own: {"z": encode(x[own])}, _IMAGES, used)["z"]

        def between(name: str, trios: Tensor, lam: Tensor) -> Scores:
            first, middle, last = table[trios.T]
            z = getattr(interpolators, name)(first, last, lam)
            return metrics(decode(z), x[used[trios[:, 1]]]) | _latent_metrics(z, middle)

        def faded(trios: Tensor, lam: Tensor) -> Scores:
            first, middle, last = x[trios.T]
            return metrics(net.unit(first).lerp(net.unit(last), lam[..., None, None]), middle)

        def flowed(trios: Tensor, lam: Tensor) -> Scores:
            first, middle, last = x[trios.T]
            flows = no_model.flows(x, trios[:, ::2])
            return metrics(warp(first, last, flows, lam[..., None, None]), middle)

        def decoded(z: Tensor, own: Tensor) -> Scores:
            return metrics(decode(z), x[own])

        rows = {
            name: _mapped(functools.partial(between, name), _IMAGES, places, lam) for name in names
        }
        rows["crossfade"] = _mapped(faded, _IMAGES, items, lam)
        rows["nearest"] = _mapped(faded, _IMAGES, items, (lam > 0.5).float())
        rows["lookup"] = _mapped(faded, _IMAGES, *no_model.looked_up(data, items, lam))
        # Triplets with the same ends become neighbours, and share their flow.
        order = (items[:, 0] * len(x) + items[:, 2]).argsort()
        by_flow = _mapped(flowed, _IMAGES, items[order], lam[order])
        rows["flow"] = {name: own[order.argsort()] for name, own in by_flow.items()}
        middles, spread = places[:, 1].unique(return_inverse=True)
        floor = _mapped(decoded, _IMAGES, table[middles], used[middles])
        blind = decode(table.mean(0).repeat(_IMAGES, 1))
        _mapped(lambda own: metrics(blind, x[own]), _IMAGES, used[middles])
        return rows | {"reconstruction": {name: own[spread] for name, own in floor.items()}}

    return _entrant(evaluate)


def _to_bin(logits: Tensor) -> Tensor:
    return ((logits * _BINS_PER_LOGIT).floor() + _BINS // 2).clamp(0, _BINS - 1).int()


def _histograms(bins: Tensor) -> Tensor:
    """Bin number `_BINS` is not counted."""
    return torch.stack([own.flatten().bincount(minlength=_BINS + 1)[:_BINS] for own in bins])


def _summarise(w: Weights, graph: Data, z: Tensor, edges: Tensor) -> tuple[Tensor, ...]:
    source, target = graph_vae.factors(w, z.view(len(z), graph["nodes"], -1))
    logits = torch.baddbmm(w["bias"], source, target.mT)
    bins = _to_bin(logits)
    bins.diagonal(dim1=1, dim2=2).fill_(_BINS)
    return bins, *graph_vae.entropies(logits, graph, edges)


def _tally(graph: Data, edges: Tensor, pairs: Tensor, listed: Tensor, *entropies: Tensor) -> Scores:
    """From the histogram of all pairs and the bins of the listed edges."""
    found = _histograms(listed.where(edges, _BINS))
    hits, claims = (counts.flip(1).cumsum(1).flip(1) for counts in (found, pairs))
    count = edges.sum(1)
    union = claims + count[:, None] - hits
    precision = (found * hits / claims.clamp(min=1)).sum(1) / count
    return {
        "curve": (hits / union).where(union > 0, 1),
        "listed": listed,
        "average_precision": precision.where(count > 0, 1),
        "bce": sum(entropies) / (graph["nodes"] * (graph["nodes"] - 1)),
        "weighted_bce": graph_vae.balanced(entropies, graph, edges),
    }


def graphs(variables: Weights, x: Data, drawn: Data, names: list[str], compiled: bool) -> Entrant:
    w, graph, drawn = for_inference(to_torch(variables)), tensors(x), tensors(drawn)
    scored = graph["present"] & (graph["senders"] != graph["receivers"])
    unlisted = graph["nodes"] * (graph["nodes"] - 1) - scored.shape[1]
    fast = torch.compile if compiled else lambda function: function
    summarise = fast(functools.partial(_summarise, w["decoder"], graph))
    rules, latent_metrics = (
        {k: fast(getattr(interpolators, k)) for k in names},
        fast(_latent_metrics),
    )

    def encode(items: Tensor) -> Scores:
        features = graph_vae.sparse_gcn(w["encoder"]["table"], graph, graph["present"][items])
        return {"z": graph_vae.means(w["encoder"], features).flatten(1)}

    def decoded(z: Tensor, middles: Tensor) -> Scores:
        bins, *entropies = summarise(z, scored[middles])
        listed = bins[:, graph["senders"], graph["receivers"]]
        return _tally(graph, scored[middles], _histograms(bins), listed, *entropies)

    def faded(trios: Tensor, lam: Tensor) -> Scores:
        """Every pair that is not listed has the lowest logit, so no matrix is needed."""
        first, edges, last = scored[trios.T]
        logits = first.float().lerp(last.float(), lam).logit(1e-4)
        pairs = _histograms(listed := _to_bin(logits))
        pairs[:, _to_bin(torch.tensor(-_SUREST))] += unlisted
        absent = (~edges * F.softplus(logits)).sum(1) + unlisted * math.log1p(math.exp(-_SUREST))
        return _tally(graph, edges, pairs, listed, (edges * F.softplus(-logits)).sum(1), absent)

    def row(tally: Callable[..., Scores], size: int, count: int | None) -> Scores:
        def columns(split: str) -> tuple[Tensor, Tensor]:
            return drawn[split]["items"][:count], drawn[split]["lam"][:count, None]

        def score(trios: Tensor, lam: Tensor) -> Scores:
            found, (first, edges, last) = tally(trios, lam), scored[trios.T]
            wrong = ((found.pop("listed") >= threshold) != edges) & (first != last)
            accuracy = 1 - wrong.sum(1) / (first != last).sum(1).clamp(min=1)
            return {"eiou": found.pop("curve")[:, threshold], "changed_accuracy": accuracy, **found}

        curve = _mapped(tally, size, *columns("validation"))["curve"].mean(0)
        best = (curve == curve.max()).nonzero()[:, 0]
        threshold = best[len(best) // 2]
        return _mapped(score, size, *columns("test"))

    def evaluate(count: int | None) -> dict[str, Scores]:
        used = torch.cat([own["items"][:count] for own in drawn.values()]).unique()
        table = _mapped(encode, _GRAPHS, used)["z"]

        def between(name: str, trios: Tensor, lam: Tensor) -> Scores:
            first, middle, last = table[torch.searchsorted(used, trios).T]
            z = rules[name](first, last, lam)
            return decoded(z, trios[:, 1]) | latent_metrics(z, middle)

        def remembered(codes: Tensor) -> Callable[..., Scores]:
            found = _mapped(decoded, _GRAPHS, codes, used)
            return lambda trios, _: {
                name: own[torch.searchsorted(used, trios[:, 1].contiguous())]
                for name, own in found.items()
            }

        rows = {name: row(functools.partial(between, name), _GRAPHS, count) for name in names}
        rows["crossfade"] = row(faded, 64, count)
        rows["nearest"] = row(lambda trios, lam: faded(trios, (lam > 0.5).float()), 64, count)
        row(remembered(table.mean(0).expand_as(table)), 64, count)
        return rows | {"reconstruction": row(remembered(table), 64, count)}

    return _entrant(evaluate)
