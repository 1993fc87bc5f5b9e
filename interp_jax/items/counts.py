"""Sparse counts, such as documents by words. They have no t, and are not interpolated."""

from typing import Any

import numpy as np

from interp_jax.counts import Counts
from interp_jax.items.kind import ItemKind


class CountKind(ItemKind):
    container = (Counts,)
    primary_metric = "word_loss"
    interpolable = False

    def summary(self, x: Counts) -> dict[str, Any]:
        return {"tokens": int(x.values.sum(dtype=float))}

    def describe(self, summary: dict[str, Any]) -> str:
        return f"rows of {summary['shape'][0]:,} counts, which sum to {summary['tokens']:,}"

    def content(self, x: Counts) -> tuple[np.ndarray, ...]:
        return tuple(map(np.asarray, (x.columns, x.values, x.owners)))

    def names(self, x: Counts) -> dict[str, Any]:
        return {"columns": x.names} | ({"rows": x.row_names} if x.row_names else {})
