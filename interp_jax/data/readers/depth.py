"""Pixels of more than 8 bits, which are brought to 8 by one scale for a whole data set."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Shaped, UInt8

from interp_jax.errors import InputError
from interp_jax.pixels import to_bytes

Scale = tuple[float, float]  # the values that become black and white

_SENSOR_BITS = (8, 10, 12, 14, 16)
_FEW_LEVELS, _TOO_FEW_LEVELS = 64, 8
_BULK = 0.995
_SAMPLE = 2**16


class Pixels(NamedTuple):
    """An upright picture with the file's own values."""

    values: Shaped[np.ndarray, "height width channels"]
    opacity: Float[np.ndarray, "height width"] | None = None


class Extent(NamedTuple):
    low: float
    bulk: float  # all but the brightest few values are below it
    high: float
    whole: bool


def is_deep(dtype: np.dtype) -> bool:
    return dtype not in (np.uint8, np.bool_)


def extent(values: np.ndarray, name: object) -> Extent:
    if values.dtype.kind not in "iuf" or not np.isfinite([values.min(), values.max()]).all():
        raise InputError(f"{name} has pixels that are not finite, real numbers")
    sample = values.flat[:: values.size // _SAMPLE | 1]
    bulk = np.quantile(sample, _BULK, method="lower")
    return Extent(float(values.min()), float(bulk), float(values.max()), values.dtype.kind != "f")


def common_scale(
    extents: Iterable[Extent], chosen: Sequence[float] = ()
) -> tuple[Scale | None, list[str]]:
    """The scale, if there are any deep pixels, and a note that states it.

    It is the sensor's whole range if that keeps enough levels apart, and otherwise the data's own.
    """
    columns = list(zip(*extents, strict=True))
    if not columns:
        return None, []
    low, bulk, high, whole = min(columns[0]), max(columns[1]), max(columns[2]), all(columns[3])
    tops = [2**bits - 1 for bits in _SENSOR_BITS] if whole else [1]
    top = next((top for top in tops if low > -1e-3 and high < top + 1e-3), None)
    if chosen:
        scale = chosen[0], chosen[1]
    elif top and (low == high or 256 * (high - low) >= _FEW_LEVELS * top):
        scale = 0, top
    else:
        scale = (low, high) if low < high else (low - 1, high)
    if not chosen and 0 < 256 * (bulk - low) < _TOO_FEW_LEVELS * (scale[1] - scale[0]):
        raise InputError(
            f"a few pixels reach {high:g}, and beside them the rest, from {low:g} to {bulk:g}, "
            f"would all be black; set data.pixel_range={low:g},{bulk:g} to clip those few, or "
            f"{low:g},{high:g} to keep them"
        )
    return scale, [
        f"pixels of over 8 bits scaled from {scale[0]:g} (black) to {scale[1]:g} (white)"
    ]


def eight_bits(values: np.ndarray, scale: Scale) -> UInt8[np.ndarray, "..."]:
    if not is_deep(values.dtype):
        return to_bytes(values)
    if scale == (0, 65535) and values.shape[-1] == 3 and values.dtype.kind == "u":
        return (values >> 8).astype(np.uint8)  # as Pillow and browsers show 16-bit colour
    return to_bytes((values.astype(np.float64) - scale[0]) / (scale[1] - scale[0]))
