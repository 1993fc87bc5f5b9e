"""Drawing items of the same object, on the device."""

from typing import Any

import jax
import numpy as np
from jaxtyping import Array, Int, PRNGKeyArray, Shaped


def group_table(group: Shaped[np.ndarray, " items"]) -> dict[str, Int[np.ndarray, " items"]]:
    """The items in order of their group, and for each item, where its group lies in that order."""
    _, number, sizes = np.unique(group, return_inverse=True, return_counts=True)
    table = (np.argsort(number, kind="stable"), (np.cumsum(sizes) - sizes)[number], sizes[number])
    return {
        name: a.astype(np.int32) for name, a in zip(("order", "start", "size"), table, strict=True)
    }


def fellows(table: Any, items: Int[Array, " batch"], key: PRNGKeyArray) -> Int[Array, " batch"]:
    """For each of `items`, any item of its group."""
    place = jax.random.randint(key, items.shape, 0, table["size"][items])
    return table["order"][table["start"][items] + place]
