"""The image models' losses in PyTorch, at their default settings."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor

from benchmarks.peers import interpolators
from benchmarks.peers import networks as net
from benchmarks.peers.networks import Gaussian, dense, gaussian, kl, sample
from benchmarks.peers.training import Data, Settings, choose
from benchmarks.peers.weights import Weights


def observed(data: Data, s: Settings, items: Tensor | None = None) -> Tensor:
    """Those items, or a random batch, in [0, 1]."""
    items = choose(len(data["items"]), s["train.batch_size"]) if items is None else items
    x = net.unit(data["items"][items], s["dtype"])
    return torch.bernoulli(x) if s["model.likelihood"] == "bernoulli" else x


def errors(w: Weights, s: Settings, z: Tensor, x: Tensor, side: dict | None = None) -> Tensor:
    pixels = net.render(w["decoder"], z, x.shape[1:], side)
    if s["model.likelihood"] == "bernoulli":
        terms = F.binary_cross_entropy_with_logits(2 * pixels, x, reduction="none")
    elif s["model.network"] == "subpixel":
        truth, weight = 2 * x - 1, s["model.colour_weight"]
        misses = torch.where((truth.abs() > 0.99) & (pixels * truth > 1), 0, pixels - truth)
        terms = weight * misses**2 - (weight - 1) * misses.mean(1, keepdim=True) ** 2
    else:
        terms = F.mse_loss(pixels.tanh(), 2 * x - 1, reduction="none")
    return terms.mean((1, 2, 3))


def _posterior(w: Weights, x: Tensor) -> Gaussian:
    return gaussian(w["encoder"], net.features(w["encoder"], x))


def _bound(w: Weights, s: Settings, z: Tensor, x: Tensor, nats: Tensor) -> Tensor:
    return errors(w, s, z, x).mean() + s["train.kl_weight"] * nats.mean()


def vae(w: Weights, data: Data, s: Settings) -> Tensor:
    x = observed(data, s)
    q = _posterior(w, x)
    return _bound(w, s, sample(q), x, kl(q))


def mlp_decode(w: Weights, data: Data, s: Settings) -> Tensor:
    size, rows = s["train.batch_size"], choose(len(data["lam"]), s["iat.batch_size"])
    chosen, (first, middle, last) = choose(len(data["items"]), size), data["triplets"][rows].T
    mean, log_variance = _posterior(w, observed(data, s, torch.cat([chosen, first, last])))
    q, (z1, z2) = (mean[:size], log_variance[:size]), mean[size:].chunk(2)
    guess = interpolators.normalised(z1, z2, data["lam"][rows, None])
    z = torch.cat([sample(q), net.latent_mlp(w["mlp"], z1, z2, guess)])
    both = errors(w, s, z, observed(data, s, torch.cat([chosen, middle])))
    bound = both[:size].mean() + s["train.kl_weight"] * kl(q).mean()
    return bound + s["iat.weight"] * both[size:].mean()


def _rung(w: Weights, x: Tensor) -> tuple[Gaussian, Tensor]:
    for name in ("first", "second"):
        x, norm = dense(w[name], x), w[f"{name}_norm"]
        x = F.leaky_relu(F.layer_norm(x, x.shape[1:], norm["scale"], norm["bias"], 1e-6))
    mean, log_variance = gaussian(w, x)
    return (mean, log_variance - 2.5), x


def _log_density(q: Gaussian, z: Tensor) -> Tensor:
    return -((z - q[0]) ** 2 * torch.exp(-q[1]) + q[1] + math.log(2 * math.pi)).sum(1) / 2


def hvae(w: Weights, data: Data, s: Settings) -> Tensor:
    x = observed(data, s)
    q = _posterior(w, x)
    bottom = z = sample(q)
    nats = 0
    for layer in range(s["model.layers"] - 1):
        entropy = (q[1] + math.log(2 * math.pi * math.e)).sum(1) / 2
        q = _rung(w[f"upward_{layer}"], z)[0]
        below, z = z, sample(q)
        nats = nats - entropy - _log_density(_rung(w[f"downward_{layer}"], z)[0], below)
    return _bound(w, s, bottom, x, nats + kl(q))


def lvae(w: Weights, data: Data, s: Settings) -> Tensor:
    x = observed(data, s)
    hidden = net.features(w["encoder"], x)
    evidence = [gaussian(w["encoder"], hidden)]
    for layer in range(s["model.layers"] - 1):
        found, hidden = _rung(w[f"upward_{layer}"], hidden)
        evidence.append(found)
    z, nats = sample(evidence[-1]), kl(evidence[-1])
    for layer in reversed(range(s["model.layers"] - 1)):
        p, e = _rung(w[f"downward_{layer}"], z)[0], evidence[layer]
        q = p[0].lerp(e[0], torch.sigmoid(p[1] - e[1])), -torch.logaddexp(-e[1], -p[1])
        z, nats = sample(q), nats + kl(((q[0] - p[0]) * torch.exp(-p[1] / 2), q[1] - p[1]))
    return _bound(w, s, z, x, nats)


def vlae(w: Weights, data: Data, s: Settings) -> Tensor:
    x, layers = observed(data, s), s["model.layers"]
    levels = net.descend(w["encoder"], x)
    depths = [-(-len(levels) * level // layers) for level in range(1, layers + 1)]
    heads = [
        gaussian(w["encoder"][f"Head_{k}"], net.flat(levels[depth - 1]))
        for k, depth in enumerate(depths)
    ]
    q = torch.cat([head[0] for head in heads], 1), torch.cat([head[1] for head in heads], 1)
    *shallow, deepest = sample(q).split([head[0].shape[1] for head in heads], 1)
    error = errors(w, s, deepest, x, dict(zip(depths[:-1], shallow, strict=True)))
    return error.mean() + s["train.kl_weight"] * kl(q).mean()


def dip(w: Weights, data: Data, s: Settings) -> Tensor:
    x, (off_diagonal, diagonal) = observed(data, s), s["model.dip_weights"]
    q = _posterior(w, x)
    centred = q[0] - q[0].mean(0)
    covariance = centred.T @ centred / len(x)
    variance = covariance.diagonal()
    penalty = off_diagonal * (covariance - variance.diag()).square().sum()
    return _bound(w, s, sample(q), x, kl(q) + penalty + diagonal * (variance - 1).square().sum())


def mlvae(w: Weights, data: Data, s: Settings) -> Tensor:
    """The group's size must divide the batch."""
    size, table, style = s["model.group_size"], data["groups"], s["model.style_dim"]
    founders = choose(len(data["items"]), s["train.batch_size"] // size).repeat_interleave(size)
    places = table["start"][founders] + choose(2**20, len(founders)) % table["size"][founders]
    x = observed(data, s, table["order"][places])
    mean, log_variance = _posterior(w, x)
    precision = torch.exp(-log_variance[:, :-style])
    total, weighted = (
        a.unflatten(0, (-1, size)).sum(1).repeat_interleave(size, 0)
        for a in (precision, precision * mean[:, :-style])
    )
    content, own = (weighted / total, -total.log()), (mean[:, -style:], log_variance[:, -style:])
    z = sample((torch.cat([content[0], own[0]], 1), torch.cat([content[1], own[1]], 1)))
    return _bound(w, s, z, x, kl(content) / size + kl(own))


def semi(w: Weights, data: Data, s: Settings) -> Tensor:
    size, items = s["train.batch_size"], len(data["items"])
    count = size - min(max(size * len(data["labelled"]) // items, size // 4), size - 1)
    rows = choose(len(data["labelled"]), size - count)
    labels = data["labels"][rows].to(s["dtype"])
    x = observed(data, s, torch.cat([choose(items, count), data["labelled"][rows]]))
    mean, log_variance = gaussian(w["classifier"], net.features(w["classifier"], x))
    if s["data.kind"] == "mnist":
        guesses, chances = labels.shape[1], mean[:count].softmax(1)
        y = torch.eye(guesses, dtype=s["dtype"]).repeat_interleave(count, 0)
        label_kl = (chances * (mean[:count].log_softmax(1) + math.log(guesses))).sum()
        surprise = F.cross_entropy(mean[count:], labels)
    else:
        guesses, chances, q = 1, torch.ones(count, 1), (mean[:count], log_variance[:count])
        y, label_kl = sample(q), kl(q).sum()
        spread = _log_density((mean[count:].detach(), log_variance[count:]), labels)
        surprise = ((mean[count:] - labels).square().sum(1) / 2 - spread / 100).mean()
    order = torch.cat([torch.arange(count).repeat(guesses), torch.arange(count, size)])
    y, head = torch.cat([y, labels]), w["style"]
    hidden = dense(head["features"], net.features(w["trunk"], x)[order]) + dense(head["label"], y)
    style = gaussian(head, F.leaky_relu(hidden))
    z = torch.cat([y * s["model.latent_dim"] ** 0.5, sample(style)], 1)
    terms = errors(w, s, z, x[order]) + s["train.kl_weight"] * kl(style)
    shares = torch.cat([chances.T.flatten(), torch.ones(size - count)])
    nats = label_kl / size + s["model.label_weight"] * surprise
    return (shares * terms).sum() / size + s["train.kl_weight"] * nats


def _judge(w: Weights, x: Tensor, z: Tensor | None) -> Tensor:
    def layer(w: Weights, x: Tensor) -> Tensor:
        return F.leaky_relu(dense(w, x), 0.2, inplace=True)

    stack, x = w["CriticFeatures_0"], 2 * x - 1
    for level in range(len(stack)):
        if f"kernel{level}" in stack:
            x = F.conv2d(x, stack[f"kernel{level}"], stack[f"bias{level}"].flatten(), 2, 1)
            x = F.leaky_relu(x, 0.2, inplace=True)
        elif f"dense{level}" in stack:
            x = layer(stack[f"dense{level}"], net.flat(x))
    x = net.flat(x)
    variety = (x.var(0, correction=0) + 1e-6).sqrt().mean()
    image = layer(w["image"], torch.cat([x, variety.expand(len(x), 1)], 1))
    if z is None:
        return dense(w["logit"], image)[:, 0]
    joint = layer(w["joint"], torch.cat([image, layer(w["code"], z)], 1))
    fit = (dense(w["expected_code"], image) * z).sum(1) / z.shape[1] ** 0.5
    return dense(w["logit"], joint)[:, 0] + fit


def _fixed(w: Weights) -> Weights:
    return {name: _fixed(v) if isinstance(v, dict) else v.detach() for name, v in w.items()}


def gan(w: Weights, data: Data, s: Settings) -> Tensor:
    """A BiGAN, if the weights have an encoder."""
    x = net.unit(data["items"][choose(len(data["items"]), s["train.batch_size"])], s["dtype"])
    z, paired = torch.randn(len(x), s["model.latent_dim"]), "encoder" in w
    noise = 0.15 * torch.randn_like(x.permute(0, 2, 3, 1)).permute(0, 3, 1, 2)
    real, fake, code = x + noise, net.decode(w["decoder"], z, x.shape[1:]) + noise, None
    critic, fixed, total = w["critic"], _fixed(w["critic"]), 0
    if paired:
        head = w["encoder"]["code"]
        code = net.normalised(head, dense(head["linear"], net.features(w["encoder"], x)))
        total, code = F.softplus(_judge(fixed, real, code)), code.detach()
    z = z if paired else None
    total = total + F.softplus(-_judge(critic, real, code))
    total = total + F.softplus(_judge(critic, fake.detach(), z))
    return (total + F.softplus(-_judge(fixed, fake, z))).mean()


bigan = gan
