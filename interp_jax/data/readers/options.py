"""What every reader of images is told, and what it returns."""

import re
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Int

from interp_jax.data.readers.account import LeftOut, left_out
from interp_jax.data.splits import members_by_group

# The arguments of `Sequences`. Under "watched" a reader lists every file and folder that the result
# depends on, other than a file it was given; the cache takes that entry out.
Fields = dict[str, Any]
# The group of an object that has no name but that of the file or folder which the user gave.
UNNAMED = "."


class ReadOptions(NamedTuple):
    """The `data` settings that decide what is read, which docs/data.md explains."""

    image_size: int
    max_objects: int
    max_views: int
    columns: tuple[str | int, ...]
    category: str
    crop: str
    id_case: str
    time_format: str
    axes: str
    pixel_range: tuple[float, ...]
    period: float | None

    def kept(self, t: Any, group: Any) -> Int[np.ndarray, " kept"]:
        """The items of the first `max_objects` objects, thinned to `max_views` each."""
        t = np.asarray(t)
        objects = dict(members_by_group(np.asarray(group).astype(str)))
        kept = []
        for name in sorted(objects, key=natural_order)[: self.max_objects or None]:
            views = objects[name][np.argsort(t[objects[name]], kind="stable")]
            kept.append(views[evenly(len(views), self.max_views)])
        return np.sort(np.concatenate(kept))

    def thinned(self, count: int) -> LeftOut:
        """The account of `count` items that were not kept."""
        names = [f"data.{name}" for name in ("max_objects", "max_views") if getattr(self, name)]
        return left_out(count, "item", f"past {' or '.join(names)}")


def evenly(count: int, most: int) -> Int[np.ndarray, " chosen"]:
    """At most `most` of range(count), from first to last; all of them if `most` is 0."""
    return np.linspace(0, count - 1, min(most or count, count)).round().astype(int)


def natural_order(name: str) -> list[str | int]:
    """A sort key that puts obj2 before obj10."""
    return [int(part) if i % 2 else part for i, part in enumerate(re.split(r"(\d+)", name))]
