"""What several objectives need to know of their items: each one's object, and its place in t."""

from typing import Any

import jax
import numpy as np
from jaxtyping import Array, Float, Int, PRNGKeyArray, Shaped

from interp_jax.data.sequences import Sequences
from interp_jax.data.splits import members_by_group


def group_table(group: Shaped[np.ndarray, " items"]) -> dict[str, Int[np.ndarray, " items"]]:
    """The items in order of their group, and for each item, where its group lies in that order."""
    _, number, sizes = np.unique(group, return_inverse=True, return_counts=True)
    table = (np.argsort(number, kind="stable"), (np.cumsum(sizes) - sizes)[number], sizes[number])
    return {
        name: a.astype(np.int32) for name, a in zip(("order", "start", "size"), table, strict=True)
    }


def same_group(table: Any, items: Int[Array, " batch"], key: PRNGKeyArray) -> Int[Array, " batch"]:
    """For each of `items`, any item of its group."""
    place = jax.random.randint(key, items.shape, 0, table["size"][items])
    return table["order"][table["start"][items] + place]


def t_fractions(data: Sequences, items: Int[np.ndarray, " items"]) -> Float[np.ndarray, " items"]:
    """Each item's share of a turn, or of the stretch of t that its object's items cover."""
    place = data.t[items] / (data.period or 1)
    for _, own in [] if data.period else members_by_group(data.group[items]):
        place[own] = (place[own] - place[own].min()) / (np.ptp(place[own]) or 1)
    return place.astype(np.float32)
