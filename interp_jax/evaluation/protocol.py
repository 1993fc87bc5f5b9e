"""The evaluation: encode two items, interpolate, decode, and score against the item between."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from tqdm.auto import tqdm

from interp_jax.data.sequences import Sequences
from interp_jax.data.triplets import Triplets, sample_triplets
from interp_jax.errors import InputError
from interp_jax.evaluation.codes import Codes, Interpolator, Scores, encode_items
from interp_jax.evaluation.intervals import Units, estimate
from interp_jax.evaluation.judges import Judge, check_decoder, judge_for
from interp_jax.evaluation.metrics import METRICS, latent_metrics
from interp_jax.evaluation.program_memory import make_room
from interp_jax.evaluation.results import BASELINES, Results
from interp_jax.evaluation.scoreboard import RECONSTRUCTION
from interp_jax.interpolate import INTERPOLATORS
from interp_jax.objectives.elbo import ACTIVE_VARIANCE


def evaluate(
    encode: Callable[[Any], Any],
    decode: Callable[[Any], Any],
    data: Sequences,
    *,
    interpolators: Mapping[str, Interpolator] | None = None,
    triplets: int = 2000,
    split: str = "test",
    seed: int = 0,
    batch_size: int | None = None,
    progress: bool = False,
    distributed: bool = False,
) -> Results:
    """Scores every interpolator, and the no-model rows, on the same triplets.

    Args:
        encode: from a batch of images (NumPy float32 in [0, 1], channels last) to one array of
            codes. A code may have any shape; it is interpolated as one vector. For graphs it is
            passed `graphs.Snapshots`.
        decode: from a batch of codes to images, as uint8 or as floats in [0, 1], or for graphs to
            `graphs.Factors`. It gets JAX arrays if `encode` returns them, else NumPy arrays.
        data: the items.
        interpolators: name -> `f(z1, z2, lam)` on codes (batch, D) and lam (batch,). By default
            `interpolate.INTERPOLATORS`.
        triplets: how many to draw; all of them are used if there are fewer.
        split: "test", "validation", "train", or "all" for a model that never saw this data.
        seed: picks the triplets.
        batch_size: the most items passed to `encode` or `decode` at once.
        progress: whether to show a progress bar.
        distributed: whether to share the triplets out among the hosts of `jax.distributed`, which
            must then all make this call.
    """
    interpolators = INTERPOLATORS if interpolators is None else interpolators
    if not interpolators or set(interpolators) & {*BASELINES, RECONSTRUCTION}:
        taken = ", ".join([*BASELINES, RECONSTRUCTION])
        raise InputError(f"give at least one interpolator, and name none of them {taken}")
    if triplets < 1 or (batch_size is not None and batch_size < 1):
        raise InputError("triplets and batch_size must be at least 1")
    make_room()
    drawn = sample_triplets(data, split, triplets, seed)
    judge = judge_for(data, triplets, seed, batch_size, distributed)
    codes = encode_items(
        encode, decode, judge.inputs, np.append(drawn.items, judge.extra_items), judge.batches.size
    )
    check_decoder(judge, codes)

    scores = {}
    for name in tqdm(interpolators, "evaluating", unit="method", disable=not progress):
        scores[name] = _score_interpolator(judge, codes, interpolators[name], drawn)
    for name in BASELINES:
        scores[name] = judge.score_baseline(name, drawn)
    floor = judge.score_middles(lambda items: codes.decode(codes.of(items)), drawn)
    scores[RECONSTRUCTION] = floor

    units = Units.of(data.group, drawn.items)
    protocol = {"cases": "triplets", "split": split, "seed": seed}
    protocol |= {"primary_metric": judge.primary, "units": judge.notes}
    latent = _latent_use(judge, codes, drawn, units, floor)
    return Results(data.summary(), protocol, units, scores, drawn, latent)


def _score_interpolator(
    judge: Judge, codes: Codes, interpolator: Interpolator, triplets: Triplets
) -> Scores:
    def predict(batch: Triplets) -> tuple[Any, dict[str, Any]]:
        z = codes.between(interpolator, batch.items[:, ::2], batch.lam)
        return codes.decode(z), latent_metrics(z, codes.of(batch.items[:, 1]))

    return judge.score(predict, triplets)


def _latent_use(
    judge: Judge, codes: Codes, triplets: Triplets, units: Units, floor: Scores
) -> dict[str, Any]:
    """Whether the decoder makes use of the codes: what is lost when all become their mean."""
    mean = codes.table.mean(0, dtype=np.float32)
    variance = sum(np.square(code - mean) for code in codes.table) / len(codes.table)
    centre = mean.astype(codes.table.dtype)
    blind = judge.score_middles(
        lambda items: codes.decode(np.tile(centre, (len(items), 1))), triplets
    )
    own, shared = (estimate(row[judge.primary], units).mean for row in (floor, blind))
    errors = (1 - own, 1 - shared) if METRICS[judge.primary].higher_is_better else (own, shared)
    return {
        "size": codes.table.shape[1],
        "active_units": int(np.sum(variance > ACTIVE_VARIANCE)),
        "own_code": own,
        "mean_code": shared,
        # Counting active units is not enough: a wide latent can spread its signal thinly.
        "collapsed": errors[0] >= 0.9 * errors[1],
    }
