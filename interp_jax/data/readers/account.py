"""The account of a read: what was not used, and why. Every description of the data repeats it."""

import collections
from collections.abc import Iterable
from typing import Any

LeftOut = list[dict[str, Any]]


def left_out(count: int, noun: str, reason: str) -> LeftOut:
    """An entry for `Sequences.left_out`, or none if `count` is 0. `noun` is in the singular."""
    entry = {"what": noun + "s" * (count != 1), "count": int(count), "reason": reason}
    return [entry] if count else []


def in_words(entries: LeftOut) -> list[str]:
    return ["left out {count:,} {what} ({reason})".format(**entry) for entry in entries]


def merged(entries: LeftOut) -> LeftOut:
    """One entry for each reason."""
    counts: collections.Counter[tuple[str, str]] = collections.Counter()
    for entry in entries:
        counts[entry["what"].removesuffix("s"), entry["reason"]] += entry["count"]
    return [entry for key, count in counts.items() for entry in left_out(count, *key)]


def listed(names: Iterable[object], most: int = 5) -> str:
    """The first few of `names`, for a message."""
    texts = [str(name) for name in names]
    return ", ".join(texts[:most]) + f" and {len(texts) - most:,} more" * (len(texts) > most)
