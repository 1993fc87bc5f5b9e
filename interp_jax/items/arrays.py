"""Arrays of any shape and range: signals, embeddings, poses, pictures with many channels."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Float

from interp_jax.errors import InputError
from interp_jax.items.kind import Columns, ItemKind
from interp_jax.pixels import AnyArray, to_bytes

_TRACES = 4
# An item with fewer values than this along an axis is not worth drawing along it.
_SHORTEST_AXIS = 8

Arrays = Float[AnyArray, "batch *item"]


class ArrayKind(ItemKind):
    units = "RMSE and MAE are in the data's own units, and MSE in their square."
    drawing_note = (
        "The curves against t are the values that change most. A picture is the mean over all but "
        "the item's two longest axes."
    )

    def checked(self, x: Any) -> Float[np.ndarray, "items *item"]:
        x = np.asarray(x)
        if x.dtype.kind not in "biuf" or not x.ndim or not x.size:
            raise InputError(f"x must hold real numbers, not {x.dtype} of shape {x.shape}")
        with np.errstate(over="ignore"):
            x = np.asarray(x if x.ndim > 1 else x[:, None], np.float32)
        if not np.isfinite([x.min(), x.max()]).all():
            item = np.isfinite(x.reshape(len(x), -1)).all(1).argmin()
            raise InputError(
                f"item {item} of x has a value that is missing or too large for float32"
            )
        return x

    def compare(self, prediction: Arrays, x: Arrays) -> Columns:
        return _errors(prediction, x)

    def draw(self, prediction: Arrays, truth: Arrays, threshold: int | None) -> Columns:
        """The values that change most, against t; and whole items, as curves or as pictures."""
        prediction, shape = np.asarray(prediction), truth.shape[1:]
        flat = prediction.reshape(len(prediction), -1)
        busiest = np.argsort(-self.values(truth).var(0), kind="stable")[:_TRACES]
        places = (", ".join(map(str, np.unravel_index(index, shape))) for index in busiest)
        drawn: Columns = {
            "traces": {f"x[{at}]": flat[:, i] for at, i in zip(places, busiest, strict=True)}
        }
        longest = np.argsort(shape, kind="stable")[-2:]
        if len(shape) > 1 and shape[longest[0]] >= _SHORTEST_AXIS:
            others = tuple(1 + axis for axis in range(len(shape)) if axis not in longest)
            planes = np.asarray(truth).mean(others)
            shades = (prediction.mean(others) - planes.min()) / (np.ptp(planes) or 1)
            drawn["pictures"] = to_bytes(shades[..., None])
        elif flat.shape[1] >= _SHORTEST_AXIS:
            drawn["profiles"] = np.moveaxis(prediction, 1 + longest[-1], -1).reshape(flat.shape)
        return drawn


@jax.jit
def _errors(prediction: Arrays, truth: Arrays) -> Columns:
    gaps = (jnp.asarray(prediction, jnp.float32) - truth).reshape(len(truth), -1)
    mse = jnp.square(gaps).mean(1)
    return {"mse": mse, "rmse": jnp.sqrt(mse), "mae": jnp.abs(gaps).mean(1)}
