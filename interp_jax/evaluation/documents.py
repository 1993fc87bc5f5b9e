"""Scoring a model of counts: it reads half of a row's tokens and predicts the rest."""

from collections.abc import Callable
from typing import Any

import numpy as np
import scipy.sparse
from jaxtyping import Float

from interp_jax.counts import Counts

SEEN = 0.5
_CELLS_AT_ONCE = 2**24


def halves(x: Counts, seed: int) -> tuple[Counts, Counts]:
    """Each token is seen or hidden by the toss of a coin."""
    whole = x.to_scipy()
    seen = whole.copy()
    seen.data = (
        np.random.default_rng(seed).binomial(whole.data.astype(int), SEEN).astype(np.float32)
    )
    return Counts.of(seen, x.names), Counts.of(whole - seen, x.names)


def negative_log_likelihood(
    rates_of: Callable[[slice], Any], hidden: Counts
) -> Float[np.ndarray, " rows"]:
    """Each row's -log probability, with words drawn in proportion to `rates_of(rows)`."""
    matrix, height, nats = hidden.to_scipy(), max(1, _CELLS_AT_ONCE // hidden.shape[1]), []
    for start in range(0, len(hidden), height):
        rows = slice(start, start + height)
        entries = scipy.sparse.coo_array(matrix[rows])
        rates = np.broadcast_to(rates_of(rows), entries.shape)
        logs = np.log(rates[entries.coords] / rates.sum(1, dtype=float)[entries.row])
        nats.append(-np.bincount(entries.row, entries.data * logs, entries.shape[0]))
    return np.concatenate(nats)


def unigram(train: Counts) -> Float[np.ndarray, " words"]:
    """Word frequencies, with one added to each count."""
    return train.to_scipy().sum(0) + 1


def perplexity(nats: Float[np.ndarray, " rows"], hidden: Counts) -> float:
    return float(np.exp(nats.sum() / hidden.values.sum(dtype=float)))
