"""Seeded train, validation and test splits: by view, by stretch of t, or by object."""

import zlib
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int, Shaped

from interp_jax.errors import InputError

SPLITS = ("train", "validation", "test")
# As other people's files spell them.
SPLIT_NAMES = {name: name for name in SPLITS} | dict.fromkeys(("val", "valid", "dev"), SPLITS[1])
SPLITTERS = ("view", "gap", "object")
# With fewer objects than this, "auto" holds out stretches.
_FEW_OBJECTS = 4
_TRAIN, _VALIDATION, _TEST = range(3)
_REDRAWS = 100

_Times = Float[np.ndarray, " items"]
_Names = Shaped[np.ndarray, " items"]


class SplitRule(NamedTuple):
    """How a split is drawn. `Sequences` documents the fields.

    Version 1 is what work directories of format 1 were trained on, so it must never change.
    """

    by: str
    fractions: tuple[float, ...]
    seed: int
    gap_items: int
    version: int
    period: float | None


def settled(
    t: _Times | None, group: _Names, given: _Names | None, rule: SplitRule
) -> tuple[_Names, str]:
    """The `given` split or else a drawn one, and which of `SPLITTERS` describes it."""
    if rule.by == "auto":
        if t is None or rule.version == 1:
            gaps = False
        elif given is None:
            gaps = len(np.unique(group)) < _FEW_OBJECTS
        else:
            gaps = _holds_out_stretches(t, group, given)
        rule = rule._replace(by="gap" if gaps else "view")
    if t is None:  # there are then no triplets to make room for
        t, rule = np.arange(len(group)), rule._replace(version=1)
    split = _drawn(t, group, rule) if given is None else given
    if _holds_out_objects(group, split):
        return split, "object"
    return split, "gap" if rule.by == "gap" else "view"


def _drawn(t: _Times, group: _Names, rule: SplitRule) -> _Names:
    """Each item's split. The order of the items makes no difference.

    By view or gap, an object's split depends on its name and its values of t alone. Views that
    share a t stay together, so that no test view has a twin in training.
    """
    fractions = rule.fractions
    if np.shape(fractions) != (3,) or min(fractions) < 0 or abs(sum(fractions) - 1) > 1e-6:
        raise InputError(f"split fractions must be three shares that sum to 1, not {fractions}")
    if rule.by == "object":
        return np.array(SPLITS)[_by_object(group, rule)]
    objects = [
        (name, members, *np.unique(t[members], return_inverse=True))
        for name, members in members_by_group(group)
    ]
    if rule.version > 1 and fractions[_TEST] and all(len(own[2]) == 3 for own in objects):
        return np.array(SPLITS)[np.full(len(t), _TEST)]  # bare triplets have no view to spare
    split = np.empty(len(t), int)
    for name, members, distinct, view in objects:
        rng = np.random.default_rng([rule.seed, zlib.crc32(name.encode(errors="replace"))])
        split[members] = (_by_gap if rule.by == "gap" else _by_view)(distinct, rule, rng)[view]
    return np.array(SPLITS)[split]


def _by_view(t: _Times, rule: SplitRule, rng: np.random.Generator) -> Int[np.ndarray, " items"]:
    """The paper's split: an object's views are shared out at random.

    On a turntable, the few views of a split can fall so that no three lie within half a turn. Such
    a draw is made again.
    """
    labels = np.repeat([_TRAIN, _VALIDATION, _TEST], _counts(len(t), rule.fractions))
    for _ in range(_REDRAWS):
        split = rng.permutation(labels)
        held_out = (t[split == part] for part in (_VALIDATION, _TEST))
        if rule.version == 1 or not any(_too_scattered(own, rule.period) for own in held_out):
            break
    return split


def _too_scattered(t: _Times, period: float | None) -> bool:
    if not period or len(t) < 3:
        return False
    return bool(((np.roll(t, -2) - t) % period).min() >= period * (0.5 - 1e-12))


def _by_gap(t: _Times, rule: SplitRule, rng: np.random.Generator) -> Int[np.ndarray, " items"]:
    """Stretches of consecutive items are held out, each with training items on both sides."""
    count = len(t)
    length = rule.gap_items or max(3, int(count / 8 + 0.5))
    if rule.gap_items and not 3 <= length <= count - 2:
        raise InputError(
            f"gap_items is {length}, but a stretch needs at least 3 items and a training item on "
            f"each side, and an object has {count} values of t"
        )
    room = (count - 1) // (length + 1)
    validation, test = (
        max(int(share * count / length + 0.5), int(share > 0)) for share in rule.fractions[1:]
    )
    while validation + test > room:
        validation, test = (validation - 1, test) if validation >= test else (validation, test - 1)
    # The two kinds take turns, so that each is spread over the whole range of t.
    phase = rng.random(2)
    places = [(np.arange(n) + phase[k]) / max(n, 1) for k, n in enumerate((validation, test))]
    parts = np.repeat([_VALIDATION, _TEST], (validation, test))[np.argsort(np.concatenate(places))]
    # Half of the training items are spread evenly between the stretches, and the rest at random.
    pieces, training = len(parts) + 1, count - len(parts) * length
    least = max(1, training // (2 * pieces))
    between = least + rng.multinomial(training - least * pieces, rng.dirichlet(np.ones(pieces)))
    split = np.full(count, _TRAIN)
    for number, (part, start) in enumerate(zip(parts, np.cumsum(between), strict=False)):
        split[start + number * length :][:length] = part
    return split


def _by_object(group: _Names, rule: SplitRule) -> Int[np.ndarray, " items"]:
    """Whole objects are shared out, so the test is on objects that training never saw."""
    names, objects = np.unique(group, return_inverse=True)
    if len(names) < 2:
        raise InputError("a split by object needs at least two objects, and there is one")
    # However few the objects, training and testing each get one if they have any share.
    least_train, least_test = int(rule.fractions[_TRAIN] > 0), int(rule.fractions[_TEST] > 0)
    _, validation, test = _counts(len(names), rule.fractions)
    test = min(max(test, least_test), len(names) - least_train)
    validation = min(validation, len(names) - least_train - test)
    counts = [len(names) - validation - test, validation, test]
    labels = np.repeat([_TRAIN, _VALIDATION, _TEST], counts)
    return np.random.default_rng(rule.seed).permutation(labels)[objects]


def _counts(total: int, fractions: tuple[float, ...]) -> tuple[int, int, int]:
    # Half rounds up, so that ten views give the three test views that a triplet needs.
    test = int(fractions[_TEST] * total + 0.5)
    validation = min(int(fractions[_VALIDATION] * total + 0.5), total - test)
    return total - validation - test, validation, test


def _holds_out_objects(group: _Names, split: _Names) -> bool:
    """Whether there are training items and others, and no object has both."""
    training = split == "train"
    apart = not set(group[training].tolist()) & set(group[~training].tolist())
    return apart and 0 < training.sum() < len(split)


def stretches(t: _Times, group: _Names, split: _Names) -> Int[np.ndarray, " items"]:
    """Numbers the runs of an object's consecutive items that are in one split."""
    order = np.lexsort((t, group))
    starts = (group[order][1:] != group[order][:-1]) | (split[order][1:] != split[order][:-1])
    numbers = np.empty(len(t), int)
    numbers[order] = np.r_[0, np.cumsum(starts)]
    return numbers


def _holds_out_stretches(t: _Times, group: _Names, split: _Names) -> bool:
    """Whether a given split has training items, and all others come in runs of three or more."""
    runs = np.unique(stretches(t, group, split)[split != "train"], return_counts=True)[1]
    return bool(len(runs) and runs.min() >= 3 and (split == "train").any())


def members_by_group(group: Shaped[np.ndarray, " items"]) -> list[tuple[str, np.ndarray]]:
    """Each group's name and the indices of its items."""
    order = np.argsort(group, kind="stable")
    names, starts = np.unique(group[order], return_index=True)
    return list(zip(names.tolist(), np.split(order, starts[1:]), strict=True))
