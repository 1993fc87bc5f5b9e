"""The choice between the two kinds of item that can be scored.

A judge gives the protocol:

- `inputs(items)`: what `encode` is passed.
- `nearest(triplets)`, `crossfade(triplets)`: the no-model predictions.
- `conform`, `check_reconstructions`: what `decode` returned, checked.
- `score(predict, triplets)`: each triplet's metrics. It may first tune itself to `predict` on
  triplets of its own, made of `extra_items`.
- `score_middles(predict, triplets)`: the same, from a function of the middles, each passed once.
- `score_baseline(name, triplets)`: the same, for "nearest" or "crossfade".
- `primary`, the metric that ranks; `notes`.
- `batches`: how the work is divided.
"""

import jax
import numpy as np

from interp_jax.counts import Counts
from interp_jax.data.sequences import Sequences
from interp_jax.data.triplets import sample_triplets
from interp_jax.errors import InputError
from interp_jax.evaluation.codes import Batches, Codes
from interp_jax.evaluation.graphs import GraphJudge
from interp_jax.evaluation.images import ImageJudge
from interp_jax.graphs import Snapshots

Judge = ImageJudge | GraphJudge
_THRESHOLD_TRIPLETS = 200


def judge_for(
    data: Sequences,
    triplets: int,
    seed: int,
    batch_size: int | None = None,
    distributed: bool = False,
) -> Judge:
    """By default a batch's scratch memory is small enough for a CPU's allocator to keep.

    On an accelerator a batch is 50 times as large.
    """
    if isinstance(data.x, Counts):
        raise InputError("this needs images or graphs, and the data is counts")
    room = 1 if jax.default_backend() == "cpu" else 50
    if isinstance(data.x, Snapshots):
        validation = sample_triplets(data, "validation", min(triplets, _THRESHOLD_TRIPLETS), seed)
        size = int(np.clip(room * 2700 // data.x.nodes, 1, 100))
        return GraphJudge(data.x, Batches(batch_size or size, distributed), validation)
    size = int(np.clip(room * 164_000 // (data.x.shape[1] * data.x.shape[2]), 4, 500))
    return ImageJudge(data.x, Batches(batch_size or size, distributed))


def check_decoder(judge: Judge, codes: Codes) -> None:
    """Refuses outputs of the wrong shape or range, on one batch spread over the encoded items."""
    probe = codes.items[np.linspace(0, len(codes.items) - 1, judge.batches.size).astype(int)]
    judge.check_reconstructions(codes.decode(codes.of(probe)), len(probe))
