"""Lists of unequal length, cut into padded rows of one length so that JAX sees a fixed shape."""

import numpy as np
from jaxtyping import Int, Shaped


def bundled(
    entries: Shaped[np.ndarray, " entries"],
    lengths: Int[np.ndarray, " owners"],
    width: int,
    padding: int = 0,
    least: int = 0,
) -> tuple[Shaped[np.ndarray, "bundles width"], Int[np.ndarray, " bundles"]]:
    """The bundles, and the owner of each.

    Args:
        entries: the lists, end to end.
        lengths: the length of each owner's list.
        width: the length of a bundle.
        padding: what fills an owner's last bundle.
        least: the fewest bundles that an owner gets, even if its list is empty.
    """
    counts = np.maximum(-(-lengths // width), least)
    shifts = (np.cumsum(counts) - counts) * width - (np.cumsum(lengths) - lengths)
    bundles = np.full((counts.sum(), width), padding, entries.dtype)
    bundles.flat[np.arange(len(entries)) + np.repeat(shifts, lengths)] = entries
    return bundles, np.repeat(np.arange(len(lengths), dtype=np.int32), counts)
