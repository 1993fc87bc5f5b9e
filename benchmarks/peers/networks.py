"""The image networks in PyTorch, as functions of their weights. Images are NCHW, channels last."""

import itertools

import torch
import torch.nn.functional as F
from torch import Tensor

from benchmarks.peers.weights import Weights

Gaussian = tuple[Tensor, Tensor]  # the mean and the log of the variance


def unit(x: Tensor, dtype: torch.dtype = torch.float32) -> Tensor:
    """From NHWC bytes."""
    return x.permute(0, 3, 1, 2).to(dtype) / 255


def flat(x: Tensor) -> Tensor:
    return x.permute(0, 2, 3, 1).flatten(1) if x.ndim == 4 else x


def grid(x: Tensor, shape: tuple[int, ...]) -> Tensor:
    """The inverse of `flat`, for a `shape` of channels, height and width."""
    return x.view(-1, *shape[1:], shape[0]).permute(0, 3, 1, 2)


def dense(w: Weights, x: Tensor) -> Tensor:
    return F.linear(x, w["kernel"], w.get("bias"))


def normalised(w: Weights, x: Tensor) -> Tensor:
    if "norm" not in w:
        return x
    n = w["norm"]
    return F.batch_norm(x, n["mean"], n["variance"], n["scale"], n["bias"], training=True)


def activated(w: Weights, x: Tensor) -> Tensor:
    return F.leaky_relu(normalised(w, x), inplace=True)


def _numbered(w: Weights, word: str) -> list[Weights]:
    names = itertools.takewhile(w.__contains__, (f"{word}{level}" for level in range(len(w))))
    return [w[name] for name in names]


def descend(w: Weights, x: Tensor) -> list[Tensor]:
    """The features after each layer, from pixels in [0, 1]."""
    levels = [2 * x - 1]
    for layer in _numbered(w, "down"):
        if "linear" in layer:
            x = dense(layer["linear"], flat(levels[-1]))
        else:
            x = F.conv2d(levels[-1], layer["kernel"], layer.get("bias"), 2, 1)
        levels.append(activated(layer, x))
    return levels[1:]


def features(w: Weights, x: Tensor) -> Tensor:
    return flat(descend(w, x)[-1])


def gaussian(w: Weights, x: Tensor) -> Gaussian:
    return dense(w["mean"], x), dense(w["log_variance"], x)


def render(
    w: Weights, z: Tensor, shape: tuple[int, ...], side: dict[int, Tensor] | None = None
) -> Tensor:
    """Images of `shape`, before their tanh."""
    layers, convolutional = _numbered(w, "up"), "kernel" in w["project"]
    sizes = [[-(-n // 2**level) for n in shape[1:]] for level in range(len(layers) + 1)]
    if convolutional:
        x = grid(dense(w["project"], z), (len(layers[-1]["kernel"]), *sizes[-1]))
    else:
        x = activated(w["project"], dense(w["project"]["linear"], z))
    last_is_dense = "pixel_kernel" not in layers[0]
    for level in reversed(range(int(last_is_dense), len(layers))):
        layer = layers[level]
        if convolutional:
            padding = [1 - n % 2 for n in sizes[level]]
            x = F.conv_transpose2d(x, layer["kernel"], layer.get("bias"), 2, 1, padding)
        else:
            x = dense(layer["linear"], x)
        x = activated(layer, x)
        if side and level in side:
            joined = dense(w[f"side{level}"], side[level])
            x = x + (grid(joined, x.shape[1:]) if convolutional else joined)
    if not last_is_dense:
        return F.conv2d(x, layers[0]["pixel_kernel"], layers[0]["pixel_bias"], padding=1)
    if convolutional:  # 2 x 2 pixels from each cell
        cells = dense(layers[0], x.permute(0, 2, 3, 1)).unflatten(3, (2, -1)).transpose(2, 3)
        pixels = cells.reshape(len(x), 2 * x.shape[2], -1, shape[0])
        return pixels[:, : shape[1], : shape[2]].permute(0, 3, 1, 2)
    return grid(dense(layers[0], x), shape)


def decode(w: Weights, z: Tensor, shape: tuple[int, ...]) -> Tensor:
    """Pixels in [0, 1]."""
    return torch.sigmoid(2 * render(w, z, shape))


def latent_mlp(w: Weights, z1: Tensor, z2: Tensor, guess: Tensor) -> Tensor:
    hidden = dense(w["first"], torch.cat([z1, z2, guess], -1)).relu()
    return dense(w["last"], dense(w["second"], hidden).relu())


def sample(q: Gaussian) -> Tensor:
    return torch.addcmul(q[0], torch.randn_like(q[0]), torch.exp(q[1] / 2))


def kl(q: Gaussian) -> Tensor:
    """To the standard normal, for each row."""
    return (q[0] ** 2 + q[1].exp() - 1 - q[1]).flatten(1).sum(1) / 2
