"""Paired differences between the rows of a study or a leaderboard."""

import io
from typing import NamedTuple

import numpy as np

from interp_jax.evaluation.intervals import Estimate, Units, estimate
from interp_jax.evaluation.metrics import METRICS
from interp_jax.studies.collect import Finished, Row, on_common_seeds


class Comparison(NamedTuple):
    words: str
    gain: Estimate  # in the primary metric; positive if the first row is ahead
    seeds: int


def compare(
    words: str, terms: list[tuple[float, Row]], metric: str, tests: int
) -> Comparison | None:
    """A weighted sum of rows, with an interval that is corrected for that many `tests`.

    The interval is over seeds, or with one seed over its objects or items. Rows that share no seed
    give None.
    """
    rows = on_common_seeds([row for _, row in terms])
    if any(row.runs.keys() != rows[0].runs.keys() for row in rows):
        return None
    weights = np.array([weight for weight, _ in terms])
    weights = weights if METRICS[metric].higher_is_better else -weights
    if (seeds := len(rows[0].runs)) > 1:
        values = np.array([row.means(metric) for row in rows])
        units = Units.apart(seeds)
    else:
        files = [_scores(*row.runs.values()) for row in rows]
        if not all(np.array_equal(own["items"], files[0]["items"]) for own in files):
            return None
        values = np.array(
            [own[f"{row.method}/{metric}"] for own, row in zip(files, rows, strict=True)]
        )
        blocks = next((own["blocks"] for own in files if "blocks" in own), None)
        units = Units(files[0]["object"], files[0]["items"], blocks)
    return Comparison(words, estimate(weights @ values, units, tests=tests), seeds)


def _scores(run: Finished) -> np.lib.npyio.NpzFile:
    return np.load(io.BytesIO((run.workdir / "scores.npz").read_bytes()), allow_pickle=False)
