"""Whether the numbers that stand for t are the degrees of a full turn."""

import numpy as np
from jaxtyping import Float, Shaped

from interp_jax.data.splits import members_by_group
from interp_jax.errors import InputError
from interp_jax.pixels import ByteImages

_OBJECTS = 8


def goes_round(t: Float[np.ndarray, " items"]) -> bool:
    """Whether these degrees make a full turn: the step from last to first is like the others."""
    angles = np.unique(t)
    extent = angles[-1] - angles[0]
    if not (angles[0] >= -180 and angles[-1] <= 360 and 180 < extent <= 360):
        return False
    return bool(360 - extent <= 1.5 * np.diff(angles).max())


def turntable_period(
    all_t: Float[np.ndarray, " all"],
    x: ByteImages,
    t: Float[np.ndarray, " items"],
    group: Shaped[np.ndarray, " items"],
) -> float | None:
    """360 if numbers of no stated unit, which might be days, prove to be a turntable's degrees.

    `all_t` also holds the t of any pictures that were not kept.
    """
    angles = np.unique(all_t % 360)
    # A turntable's views are spread all round, and the days of a study crowd at its start.
    if not goes_round(all_t) or abs(np.exp(1j * np.radians(angles)).mean()) > 0.3:
        return None
    steps = np.diff(np.unique(all_t))
    turn = 360 / np.median(steps)
    divides = abs(turn - round(turn)) < 0.01
    if not divides and np.ptp(steps) == 0:
        return None
    objects = [items[np.argsort(t[items])] for _, items in members_by_group(group)[:_OBJECTS]]
    if np.mean([_comes_back(x[items]) for items in objects]) >= 0.5:
        return 360.0
    if divides:
        raise InputError(
            f"t runs from {t.min():g} to {t.max():g} like the degrees of a full turn, but the last "
            "pictures are far from the first; set data.period to 360 for degrees, or else to 0"
        )
    return None


def _comes_back(views: ByteImages) -> bool:
    """Whether the step from the last view to the first is like the steps between the others."""
    small = views[:, :: -(-views.shape[1] // 32), :: -(-views.shape[2] // 32)].astype(np.float32)
    steps = abs(small - np.roll(small, 1, 0)).mean((1, 2, 3))
    return bool(steps[0] <= 2 * steps[1:].max(initial=0))
