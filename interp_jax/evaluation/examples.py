"""A few whole paths, decoded beside the true frames, for the report."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float, Int

from interp_jax.data.sequences import Sequences
from interp_jax.data.triplets import Triplets
from interp_jax.evaluation.baselines import baselines
from interp_jax.evaluation.codes import Scores
from interp_jax.evaluation.scorer import Items, Scorer
from interp_jax.items.kind import Columns

TRUTH = "truth"
_COLUMNS, _FRAMES = 7, 24


class Path(NamedTuple):
    """One object's true items from one end to the other, with t unwrapped."""

    name: str
    items: Int[np.ndarray, " views"]
    t: Float[np.ndarray, " views"]

    def triplets(self, t: Float[np.ndarray, " frames"]) -> Triplets:
        """For each t, the two ends and the true item nearest to it."""
        nearest = self.items[np.abs(self.t[:, None] - t).argmin(0)]
        return Triplets(
            np.stack(np.broadcast_arrays(self.items[0], nearest, self.items[-1]), axis=1),
            np.stack(np.broadcast_arrays(self.t[0], t, self.t[-1]), axis=1),
        )

    def spread(self, count: int) -> Float[np.ndarray, " frames"]:
        """The t of up to `count` true items that lie about evenly between the ends."""
        wanted = np.linspace(self.t[0], self.t[-1], count)
        return np.unique(self.t[np.abs(self.t[:, None] - wanted).argmin(0)])


class Example(NamedTuple):
    """`rows` holds what `ItemKind.draw` made of each row's frames, which lie at `t`.

    `columns` picks the few frames that a strip shows.
    """

    name: str
    t: Float[np.ndarray, " frames"]
    columns: Int[np.ndarray, " columns"]
    rows: dict[str, Columns]


def example_paths(data: Sequences, triplets: Triplets, count: int = 3) -> list[Path]:
    """The triplet of median span of a few objects, picked without looking at any score."""
    groups = data.group[triplets.items[:, 0]]
    names = np.unique(groups)
    paths = []
    for name in names[np.unique(np.linspace(0, len(names) - 1, count).astype(int))].tolist():
        rows = np.flatnonzero(groups == name)
        row = rows[np.argsort(triplets.span[rows])[len(rows) // 2]]
        (first, _, last), (start, _, stop) = triplets.items[row], triplets.t[row]
        views = np.flatnonzero(data.group == name)
        t = start + (data.t[views] - start) % data.period if data.period else data.t[views]
        inner = np.flatnonzero((start < t) & (t < stop))
        inner = inner[np.argsort(t[inner])]
        paths.append(Path(name, np.r_[first, views[inner], last], np.r_[start, t[inner], stop]))
    return paths


def draw_example(
    scorer: Scorer,
    path: Path,
    methods: Mapping[str, Callable[[Triplets], Any]],
    labelled: Items,
    scores: Mapping[str, Scores],
) -> Example:
    """The truth, the `methods` and the no-model rows that have `scores`, at each true item's t."""
    data, kind = scorer.data, scorer.data.item_kind
    t = np.union1d(path.spread(_FRAMES), path.spread(_COLUMNS))
    frames, truth = path.triplets(t), data.x[path.items]

    no_model = baselines(data, labelled, path.items[[0, -1]])
    predictors = {TRUTH: lambda batch: kind.as_prediction(data.x[batch.items[:, 1]]), **methods}
    predictors |= {name: predict for name, predict in no_model.items() if name in scores}

    def drawn(name: str) -> Columns:
        thresholds = scores.get(name, {}).get("threshold_bin")
        threshold = None if thresholds is None else int(thresholds[0])

        def draw(batch: Triplets) -> Columns:
            prediction = scorer.conform(predictors[name](batch), len(batch.items))
            return kind.draw(prediction, truth, threshold)

        return scorer.batches._replace(distributed=False).over(draw, frames)

    columns = np.searchsorted(t, path.spread(_COLUMNS))
    return Example(path.name, t, columns, {name: drawn(name) for name in predictors})
