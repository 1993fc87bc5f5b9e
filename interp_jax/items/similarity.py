"""Exact nearest neighbours, a block at a time, so that memory does not grow with the data."""

from collections.abc import Callable

import numpy as np
from jaxtyping import Float, Int

_VALUES_AT_ONCE, _ROWS_AT_ONCE = 2**24, 2048

Matrix = Float[np.ndarray, "queries candidates"]


def squared_distance(products: Matrix, first_norms: np.ndarray, second_norms: np.ndarray) -> Matrix:
    return first_norms + second_norms - 2 * products


def nearest_rows(
    vectors: Callable[[np.ndarray], Float[np.ndarray, "items values"]],
    queries: Int[np.ndarray, " queries"],
    candidates: Int[np.ndarray, " candidates"],
    count: int,
    distance: Callable[[Matrix, np.ndarray, np.ndarray], Matrix] = squared_distance,
) -> Int[np.ndarray, "queries count"]:
    """Up to `count` candidates for each query, the nearest first.

    `distance` gets the dot products of the items' `vectors`, and both sides' squared norms.
    """
    size = int(np.clip(_VALUES_AT_ONCE // vectors(queries[:1]).size, 1, _ROWS_AT_ONCE))
    count, found = min(count, len(candidates)), []
    for start in range(0, len(queries), size):
        a = vectors(queries[start : start + size])
        gaps, items = np.empty((len(a), 0), np.float32), np.empty((len(a), 0), int)
        for offset in range(0, len(candidates), size):
            block = candidates[offset : offset + size]
            b = vectors(block)
            new = distance(a @ b.T, np.vecdot(a, a)[:, None], np.vecdot(b, b)[None])
            gaps = np.hstack([gaps, new])
            items = np.hstack([items, np.broadcast_to(block, new.shape)])
            kept = np.argpartition(gaps, min(count, gaps.shape[1]) - 1)[:, :count]
            gaps, items = (np.take_along_axis(table, kept, 1) for table in (gaps, items))
        found.append(np.take_along_axis(items, np.lexsort((items, gaps)), 1))
    return np.concatenate(found)
