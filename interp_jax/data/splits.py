"""Seeded train, validation and test splits."""

import zlib

import numpy as np
from jaxtyping import Float, Shaped

from interp_jax.errors import InputError

SPLITS = ("train", "validation", "test")
# As other people's files spell them.
SPLIT_NAMES = {name: name for name in SPLITS} | dict.fromkeys(("val", "valid", "dev"), SPLITS[1])

_Times = Float[np.ndarray, " items"]
_Names = Shaped[np.ndarray, " items"]


def draw_split(
    t: _Times, group: _Names, fractions: tuple[float, ...], seed: int, by: str = "view"
) -> _Names:
    """Each item's split. The order of the items makes no difference."""
    if len(fractions) != 3 or min(fractions) < 0 or abs(sum(fractions) - 1) > 1e-6:
        raise InputError(f"split fractions must be three shares that sum to 1, not {fractions}")
    if by not in SPLITTERS:
        raise InputError(f"split_by cannot be {by!r}; use {', '.join(SPLITTERS)}")
    return np.array(SPLITS)[SPLITTERS[by](t, group, fractions, seed)]


def _by_view(t: _Times, group: _Names, fractions: tuple[float, ...], seed: int) -> np.ndarray:
    """The paper's split: every object's views are shared out.

    An object's split depends on its name and its values of t alone, not on the other objects. Views
    that share a t stay together, so that no test view has a twin in training.
    """
    split = np.empty(len(t), int)
    for name, members in members_by_group(group):
        distinct, view = np.unique(t[members], return_inverse=True)
        labels = np.repeat([0, 1, 2], _counts(len(distinct), fractions))
        rng = np.random.default_rng([seed, zlib.crc32(name.encode(errors="replace"))])
        split[members] = rng.permutation(labels)[view]
    return split


def _by_object(t: _Times, group: _Names, fractions: tuple[float, ...], seed: int) -> np.ndarray:
    """Whole objects are shared out, so the test is on objects that training never saw."""
    names, objects = np.unique(group, return_inverse=True)
    if len(names) < 2:
        raise InputError("a split by object needs at least two objects, and there is one")
    # However few the objects, training and testing each get one if they have any share.
    least_train, least_test = int(fractions[0] > 0), int(fractions[2] > 0)
    _, validation, test = _counts(len(names), fractions)
    test = min(max(test, least_test), len(names) - least_train)
    validation = min(validation, len(names) - least_train - test)
    labels = np.repeat([0, 1, 2], [len(names) - validation - test, validation, test])
    return np.random.default_rng(seed).permutation(labels)[objects]


SPLITTERS = {"view": _by_view, "object": _by_object}


def _counts(total: int, fractions: tuple[float, ...]) -> tuple[int, int, int]:
    # Half rounds up, so that ten views give the three test views that a triplet needs.
    test = int(fractions[2] * total + 0.5)
    validation = min(int(fractions[1] * total + 0.5), total - test)
    return total - validation - test, validation, test


def split_unit(group: _Names, split: _Names) -> str:
    """What a split, drawn or given, holds out: "object" if no object is on both sides of it."""
    training = split == "train"
    apart = not set(group[training].tolist()) & set(group[~training].tolist())
    return "object" if apart and 0 < training.sum() < len(split) else "view"


def members_by_group(group: Shaped[np.ndarray, " items"]) -> list[tuple[str, np.ndarray]]:
    """Each group's name and the indices of its items."""
    order = np.argsort(group, kind="stable")
    names, starts = np.unique(group[order], return_index=True)
    return list(zip(names.tolist(), np.split(order, starts[1:]), strict=True))
