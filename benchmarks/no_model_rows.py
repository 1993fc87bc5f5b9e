"""What the `lookup` and `flow` rows cost: beside the quickstart's scoring, and at CO3D's size.

python -m benchmarks.no_model_rows
"""

import resource
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

import interp_jax
from benchmarks.runs import trained
from interp_jax.data.sequences import Sequences
from interp_jax.data.triplets import sample_triplets
from interp_jax.evaluation.baselines import baselines, score_baselines
from interp_jax.evaluation.scorer import Scorer
from interp_jax.experiment.scoring import encoding_once, score_run


def _seconds(work: Callable[[], Any]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def _added_seconds(data: Sequences, count: int) -> float:
    """The time of all four no-model rows, less that of the two that need no search."""
    triplets, scorer = sample_triplets(data, "test", count, 0), Scorer.of(data)
    train, rows = data.indices("train"), baselines(data, np.zeros(0, int), triplets.items)
    score_baselines(scorer, train[:4], triplets.take(np.arange(1)))  # compiles them
    plain = _seconds(lambda: [scorer.score(rows[n], triplets) for n in ("nearest", "crossfade")])
    return _seconds(lambda: score_baselines(scorer, train, triplets)) - plain


def _like_co3d() -> Sequences:
    """434 objects of 100 views at 128 x 128: shifted copies of the stand-in chairs."""
    chairs = interp_jax.load_data(image_size=128).x.reshape(20, 60, 128, 128, 3)
    x = np.empty((434, 100, 128, 128, 3), np.uint8)
    for number, own in enumerate(x):
        for start in (0, 50):
            shift = (number // 20 - 10, start // 10)
            own[start : start + 50] = np.roll(chairs[number % 20, :50], shift, (1, 2))
    group, t = np.divmod(np.arange(43_400), 100)
    return Sequences(x.reshape(-1, 128, 128, 3), t, group, fractions=(0.6, 0.2, 0.2))


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        run = trained(Path(scratch), "quickstart", {}, steps=2)
        data = run.read_data()
    whole = min(_seconds(lambda: score_run(encoding_once(run, data), data)) for _ in range(2))
    added = min(_added_seconds(data, 2000) for _ in range(2))
    print("Both use the stand-in chairs.")
    print(f"quickstart: {added:.1f} s of {whole:.1f} s, or {added / (whole - added):.0%} more")
    added = _added_seconds(_like_co3d(), 21_700)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    print(f"CO3D's size: {added:.0f} s; peak {peak:.1f} GiB, of which the images are 2.0")


if __name__ == "__main__":
    main()
