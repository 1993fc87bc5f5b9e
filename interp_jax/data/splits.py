"""Seeded train, validation and test splits."""

import zlib

import numpy as np
from jaxtyping import Float, Shaped

from interp_jax.errors import InputError

SPLITS = ("train", "validation", "test")


def draw_split(
    t: Float[np.ndarray, " items"],
    group: Shaped[np.ndarray, " items"],
    fractions: tuple[float, ...],
    seed: int,
) -> Shaped[np.ndarray, " items"]:
    """Splits every object's views by `fractions`.

    An object's split depends on its name and its values of t alone, not on the order of the items
    or on the other objects. Views that share a t stay together, so that no test view has a twin in
    training.
    """
    if len(fractions) != 3 or min(fractions) < 0 or abs(sum(fractions) - 1) > 1e-6:
        raise InputError(f"split fractions must be three shares that sum to 1, not {fractions}")
    split = np.empty(len(t), int)
    for name, members in members_by_group(group):
        distinct, view = np.unique(t[members], return_inverse=True)
        # Half rounds up, so that ten views give the three test views that a triplet needs.
        test = int(fractions[2] * len(distinct) + 0.5)
        validation = min(int(fractions[1] * len(distinct) + 0.5), len(distinct) - test)
        labels = np.repeat([0, 1, 2], [len(distinct) - validation - test, validation, test])
        rng = np.random.default_rng([seed, zlib.crc32(name.encode(errors="replace"))])
        split[members] = rng.permutation(labels)[view]
    return np.array(SPLITS)[split]


def members_by_group(group: Shaped[np.ndarray, " items"]) -> list[tuple[str, np.ndarray]]:
    """Each group's name and the indices of its items."""
    order = np.argsort(group, kind="stable")
    names, starts = np.unique(group[order], return_index=True)
    return list(zip(names.tolist(), np.split(order, starts[1:]), strict=True))
