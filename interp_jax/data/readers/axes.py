"""Which axis of an array holds objects (G), time (T), rows (Y), columns (X) and channels (C)."""

import numpy as np

from interp_jax.errors import InputError

_ORDER = "GTZQYXC"
# No picture is this narrow, and no sequence this short, so such an axis holds channels.
_MAX_CHANNELS = 4
_ORDERED, _UNORDERED = 0.5, 0.85  # values of `_roughness`
_SAMPLE = 48


def arranged(array: np.ndarray, axes: str, name: object, pictures: bool) -> np.ndarray:
    """A view of shape (objects, times, ...), with any channels last.

    Args:
        array: what a file holds.
        axes: a letter for each axis. Arrays that are not pictures need only the leading ones.
        name: the file, for messages.
        pictures: whether the rest must be (height, width, channels).
    """
    axes = axes.upper() if pictures else axes.upper().ljust(array.ndim, "Q")
    needed, allowed = ("TYX", "GTYXC") if pictures else ("T", _ORDER)
    once = all(axes.count(letter) <= 1 for letter in allowed if letter != "Q")
    if len(axes) != array.ndim or not once or not set(needed) <= set(axes) <= set(allowed):
        raise InputError(
            f"{name} has shape {array.shape}, which does not fit the axes {axes}; set data.axes to "
            "a letter for each axis: G (objects), T (time), Y, X and C (channels)"
        )
    for letter in "GC" if pictures else "G":
        if letter not in axes:
            array, axes = array[..., None], axes + letter
    return array.transpose(sorted(range(array.ndim), key=lambda k: _ORDER.index(axes[k])))


def picture_axes(array: np.ndarray, name: object) -> str:
    """The axes of frames, or of sequences of frames, in an array that does not name them."""
    channels = array.ndim > 3 and array.shape[-1] <= _MAX_CHANNELS
    shape = array.shape[: array.ndim - channels]
    if len(shape) not in (3, 4) or min(shape[1:]) <= _MAX_CHANNELS or not shape[0]:
        raise InputError(
            f"{name} has shape {array.shape}; expected (frames, height, width) or (sequences, "
            "frames, height, width), with any channels last; for another order, set data.axes, "
            "such as TCYX"
        )
    if len(shape) == 4:
        first, second = _roughness(array, 0), _roughness(array, 1)
        swapped = 1.5 * first < second and second > _ORDERED
        if swapped and second < _UNORDERED:
            raise InputError(
                f"{name} has shape {array.shape}, and time could be its first axis or its second; "
                f"set data.axes to TGYX{'C' * channels} or GTYX{'C' * channels}"
            )
        return ("TGYX" if swapped else "GTYX") + "C" * channels
    if shape[0] == shape[1] != shape[2]:
        # A picture is about as smooth down as across.
        steps = np.log([_mean_step(_sample(array), axis) + 1e-12 for axis in range(3)])
        if abs(steps[0] - steps[1]) < abs(steps[1] - steps[2]):
            raise InputError(
                f"{name} has shape {array.shape}, so time could be its first axis or its third; "
                f"set data.axes to TYX{'C' * channels} or YXT{'C' * channels}"
            )
    return "TYX" + "C" * channels


def signal_axes(array: np.ndarray, name: object) -> str:
    """The leading axes of an array of anything, found from where its values change smoothly."""
    if array.ndim < 2:
        return "T"
    first, second = _roughness(array, 0), _roughness(array, 1)
    time_second = 2 * second < first and first > _ORDERED
    if time_second == (array.ndim > 2):
        return "GT" if time_second else "T"
    raise InputError(
        f"{name} has shape {array.shape}, and its axes could be read in several ways; set "
        "data.axes to T (time first), GT (objects, then time), TG, or CT (channels, then time)"
    )


def _sample(array: np.ndarray) -> np.ndarray:
    """A block from the middle."""
    starts = [max(0, (length - _SAMPLE) // 2) for length in array.shape[:3]]
    return array[tuple(slice(start, start + _SAMPLE) for start in starts)].astype(float)


def _mean_step(sample: np.ndarray, axis: int) -> float:
    return float(np.square(np.diff(sample, axis=axis)).mean()) if sample.shape[axis] > 1 else 0.0


def _roughness(array: np.ndarray, axis: int) -> float:
    """Von Neumann's ratio: about 1 if the order along `axis` means nothing, and less if it does."""
    # Runs along the first two axes, at places spread over all the others.
    spread = (slice(None, None, -(-length // 16)) for length in array.shape[2:])
    sample = array[(slice(4 * _SAMPLE), slice(4 * _SAMPLE), *spread)].astype(float)
    variance = sample.var(axis, ddof=1).mean() if sample.shape[axis] > 1 else 0
    return _mean_step(sample, axis) / (2 * variance) if variance else 1.0
