"""The `flow` and `lookup` rows for images, in batched PyTorch. The flow itself is OpenCV's DIS."""

import concurrent.futures
import os

import cv2
import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from benchmarks.peers import networks as net
from benchmarks.peers.training import Data

# As in interp_jax.items.images, so that both sides find the same matches.
_EXACT_SEARCH, _THUMBNAIL, _SHORTLIST = 5 * 10**10, (16, 16), 16
_QUERIES = 512


def flows(x: Tensor, ends: Tensor) -> Tensor:
    """(batch, forward or back, height, width, 2), found once for each different pair of ends."""
    pairs, places = ends.unique(dim=0, return_inverse=True)

    def share(pictures: Tensor) -> list[np.ndarray]:
        search = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_MEDIUM)
        greys = ([cv2.cvtColor(end, cv2.COLOR_RGB2GRAY) for end in own] for own in pictures.numpy())
        return [np.stack([search.calc(a, b, None), search.calc(b, a, None)]) for a, b in greys]

    cv2.setNumThreads(1)
    shares = x[pairs].chunk(min(os.cpu_count() or 1, 8))
    with concurrent.futures.ThreadPoolExecutor(len(shares)) as pool:
        found = [flow for own in pool.map(share, shares) for flow in own]
    return torch.from_numpy(np.stack(found))[places]


def warped(first: Tensor, last: Tensor, flows: Tensor, lam: Tensor) -> Tensor:
    """Super SloMo's warp of two batches of square images."""
    forward, back = flows.unbind(1)
    axis = torch.linspace(-1, 1, first.shape[1])
    grid = torch.stack(torch.meshgrid(axis, axis, indexing="xy"), -1)

    def sampled(image: Tensor, shift: Tensor) -> Tensor:
        places = grid + shift * (2 / (len(axis) - 1))
        return F.grid_sample(net.unit(image), places, padding_mode="border", align_corners=True)

    start = sampled(first, lam * lam * back - (1 - lam) * lam * forward)
    return start.lerp(sampled(last, (1 - lam) ** 2 * forward - lam * (1 - lam) * back), lam)


def _nearest(queries: Tensor, candidates: Tensor, count: int) -> Tensor:
    queries, candidates = (own.flatten(1) / 255 - 0.5 for own in (queries, candidates))
    norms = candidates.square().sum(1)
    gaps = (torch.addmm(norms, own, candidates.T, alpha=-2) for own in queries.split(_QUERIES))
    return torch.cat([own.topk(count, largest=False).indices for own in gaps])


def _matches(x: Tensor, queries: Tensor, candidates: Tensor) -> Tensor:
    """The place among `candidates` of the image that is closest to each query."""
    if len(queries) * len(candidates) * x[0].numel() <= _EXACT_SEARCH:
        return _nearest(x[queries], x[candidates], 1)[:, 0]
    pixels, items = x.numpy(), candidates.numpy()

    def small(own: Tensor) -> Tensor:
        resized = [cv2.resize(pixels[i], _THUMBNAIL, interpolation=cv2.INTER_AREA) for i in own]
        return torch.from_numpy(np.stack(resized))

    shortlists = _nearest(small(queries.numpy()), small(items), _SHORTLIST).tolist()
    return torch.tensor(
        [
            min(own, key=lambda k: cv2.norm(pixels[query], pixels[items[k]], cv2.NORM_L2SQR))
            for query, own in zip(queries.tolist(), shortlists, strict=True)
        ]
    )


def looked_up(data: Data, items: Tensor, lam: Tensor) -> tuple[Tensor, Tensor]:
    """The same triplets with training items as their ends, and the weight that blends those."""
    train, (ends, places) = data["train"], items[:, ::2].unique(return_inverse=True)
    matches = _matches(data["x"], ends, train.flatten())[places]
    first, last = data["t"][train.flatten()[matches]].split(1, dim=1)
    t, track = first + lam * (last - first), train[matches[:, 0] // train.shape[1]]
    after = torch.searchsorted(data["t"][track], t).clamp(1, train.shape[1] - 1)
    before, after = track.gather(1, after - 1), track.gather(1, after)
    weight = (t - data["t"][before]) / (data["t"][after] - data["t"][before])
    return torch.cat([before, items[:, 1:2], after], 1), weight.float()
