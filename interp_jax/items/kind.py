"""What the rest of the package asks of a kind of item."""

from collections.abc import Callable, Mapping
from types import MappingProxyType
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int, Shaped

from interp_jax.errors import InputError
from interp_jax.items.similarity import nearest_rows
from interp_jax.pixels import AnyArray

Weights = Float[AnyArray, " batch"]
Indices = Int[np.ndarray, " items"]
# name -> an array with a row for each item of a batch
Columns = dict[str, Any]


class ItemKind:
    """Stateless. `x` is always a batch of items as `Sequences` holds them.

    A *prediction* is what `conform` and `blend` return. The defaults suit items that are plain
    arrays of numbers, so a new kind overrides only what differs.
    """

    # The types that imply this kind. A kind of plain arrays has none.
    container: tuple[type, ...] = ()
    primary_metric = "mse"
    # A sentence on the metrics, shown under every table.
    units = ""
    # More no-model rows, each a function `f(first, last, lam)` that returns a prediction.
    baselines: Mapping[str, Callable[[Any, Any, Any], Any]] = MappingProxyType({})
    # Whether a prediction needs a threshold, picked on validation data by `threshold_curves`.
    thresholded = False
    # Whether an item is a picture that can be shown as it is.
    viewable = False
    # Whether there is a score for interpolating such items. If not, they take no t.
    interpolable = True
    # The lowest and highest value of `inputs`, if they are fixed.
    value_range: tuple[float, float] | None = None
    # A sentence on how to read what `draw` returns.
    drawing_note = ""
    # What to try when the items do not change along t.
    advice_if_constant = "check the data and its t"
    # What Mi et al. (2021) found on such items, for `gather` to test: the best interpolator, and
    # the number of labelled items past which more add little.
    best_in_paper: str | None = None
    enough_labels_in_paper: int | None = None

    @property
    def dense(self) -> bool:
        """Whether items, and what a decoder returns, are plain arrays."""
        return not self.container

    # Holding the data

    def checked(self, x: Any) -> Any:
        """`x` as it will be held, or an `InputError` that says what is wrong with it."""
        return x

    def summary(self, x: Any) -> dict[str, Any]:
        """More entries for `Sequences.summary`."""
        return {}

    def describe(self, summary: dict[str, Any]) -> str:
        """The words that follow the number of items."""
        shape, groups = " x ".join(map(str, summary["shape"])), summary["groups"]
        noun = summary.get("kind", "images")
        return f"{noun} of {shape}, {groups:,} object{'s' * (groups != 1)}"

    def content(self, x: Any) -> tuple[np.ndarray, ...]:
        """The arrays that identify the data."""
        return (x,)

    def names(self, x: Any) -> dict[str, Any]:
        """The user's names for the parts of an item, which the work directory keeps."""
        return {}

    # Feeding a model

    def blank(self, summary: dict[str, Any], count: int) -> Any:
        """Empty items of the data's shape, on which to try a model before training."""
        return np.zeros((count, *summary["shape"]), np.float32)

    def batch_size(self, x: Any, room: int) -> int:
        """A batch whose scratch memory a CPU's allocator can keep, times `room`."""
        return int(np.clip(room * 492_000 // x[0].size, 4, 500))

    def inputs(self, x: Any) -> Any:
        """What `encode` is passed. It works under jit too."""
        return x

    def values(self, x: Any) -> Float[np.ndarray, "batch values"]:
        """Each item as one vector."""
        return np.reshape(self.inputs(x), (len(x), -1))

    def ordering_features(self, x: Any) -> list[Float[np.ndarray, "items _n"]]:
        """Descriptions in which neighbours in t lie close, for `train.t=recovered`."""
        return [self.values(x) - self.values(x[:1])]

    def error(self, decoded: Any, x: Any) -> Float[Array, " batch"]:
        """A differentiable loss for training."""
        return jnp.square(decoded - self.inputs(x)).reshape(len(x), -1).mean(1)

    # Predicting and scoring

    def conform(self, decoded: Any, x: Any, count: int) -> Any:
        """What someone's function returned for `count` items, as a prediction."""
        array, expected = one_array(decoded, "decode"), (count, *x.shape[1:])
        if expected not in (array.shape, (*array.shape, 1)):
            hint = ", with channels last" * self.viewable
            raise InputError(f"decode returned shape {array.shape}; expected {expected}{hint}")
        return array.reshape(expected)

    def check_reconstructions(self, prediction: Any, x: Any) -> None:
        """Refuses a decoder whose reconstructions of `x` show that it uses other units."""

    def blend(self, first: Any, last: Any, lam: Weights) -> Any:
        """The prediction (1 - lam) first + lam last."""
        return _blend(self.inputs, first, last, lam)

    def as_prediction(self, x: Any) -> Any:
        """The prediction that is exactly `x`."""
        return self.blend(x, x, np.zeros(len(x), np.float32))

    def blend_batch_size(self, x: Any) -> int | None:
        """A larger batch size for blends, if they take less memory than what a decoder returns."""
        return None

    def most_similar(
        self, x: Any, queries: Indices, candidates: Indices, count: int
    ) -> Int[np.ndarray, "queries count"]:
        """For each query, the closest candidates by the primary metric, the closest first."""
        # Any common offset is taken out, as it would swamp the differences in float32.
        origin = self.values(x[candidates[:1]])
        return nearest_rows(
            lambda items: self.values(x[items]) - origin, queries, candidates, count
        )

    def compare(self, prediction: Any, x: Any) -> Columns:
        """All that `scores` needs to know of a prediction of `x`."""
        raise NotImplementedError

    def threshold_curves(self, compared: Columns, x: Any) -> Float[Array, "batch thresholds"]:
        """If `thresholded`: the primary metric at each threshold, where higher is better."""
        raise NotImplementedError

    def threshold_value(self, threshold: int) -> float:
        """If `thresholded`: what that place in the curves stands for."""
        raise NotImplementedError

    def scores(
        self, compared: Columns, x: Any, triplets: Int[np.ndarray, "batch 3"], threshold: int | None
    ) -> Columns:
        """Each triplet's metrics. Here `x` holds all items."""
        return compared

    def as_floats(self, prediction: Any, x: Any) -> Float[np.ndarray, "batch ..."]:
        """A prediction in the form that a user's metric gets."""
        return np.array(prediction, np.float32)

    # Drawing

    def draw(self, prediction: Any, truth: Any, threshold: int | None) -> Columns:
        """What the report shows of the frames of a path whose true items are `truth`.

        It draws whichever of these it is given: "pictures", uint8 images; "profiles", a curve for
        each frame; and "traces", a dict of numbers for each frame, to plot against t.
        """
        return {}


@jax.jit(static_argnums=0)
def _blend(inputs: Callable[[Any], Array], first: Any, last: Any, lam: Weights) -> Array:
    lam = jnp.expand_dims(lam, range(1, first.ndim))
    return (1 - lam) * inputs(first) + lam * inputs(last)


def owned(output: Any) -> Shaped[AnyArray, "..."]:
    """A JAX array as it is, and all else as a NumPy copy, even a bfloat16 tensor on a GPU.

    Scoring runs one batch behind, so it must not read a buffer that the next call writes again.
    """
    if hasattr(output, "detach"):
        tensor = output.detach().cpu()
        output = (tensor.float() if tensor.is_floating_point() else tensor).numpy()
    return output if isinstance(output, jax.Array) else np.array(output)


def one_array(output: Any, name: str) -> Shaped[AnyArray, "..."]:
    """What someone's function `name` returned."""
    if not hasattr(output, "shape"):
        raise InputError(f"{name} returned a {type(output).__name__}, not one array")
    return owned(output)
