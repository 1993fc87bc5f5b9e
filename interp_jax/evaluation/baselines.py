"""The no-model rows, which every method has to beat."""

from collections.abc import Callable
from typing import Any

import numpy as np
from jaxtyping import Float, Int

from interp_jax.data.sequences import Sequences
from interp_jax.data.splits import members_by_group
from interp_jax.data.triplets import Triplets
from interp_jax.evaluation.codes import Scores
from interp_jax.evaluation.scorer import Items, Predictor, Scorer

# One more than the three items of a triplet, none of which may be used.
_MATCHES = 4


def baselines(
    data: Sequences, labelled: Items, ends: Int[np.ndarray, "..."]
) -> dict[str, Predictor]:
    """The rows that apply to `data`, for triplets whose first and last items are among `ends`.

    `labelled` are the training items whose t is known.
    """
    kind, x = data.item_kind, data.x

    def from_ends(method: Callable[..., Any]) -> Predictor:
        return lambda batch: method(x[batch.items[:, 0]], x[batch.items[:, 2]], batch.lam)

    rows: dict[str, Predictor] = {"nearest": lambda batch: kind.as_prediction(x[batch.nearer])}
    rows |= {name: from_ends(f) for name, f in {"crossfade": kind.blend, **kind.baselines}.items()}
    if len(labelled) >= (_MATCHES if np.isin(ends, labelled).any() else 1):
        rows["lookup"] = _lookup(data, labelled, np.unique(ends))
    return rows


def score_baselines(scorer: Scorer, labelled: Items, triplets: Triplets) -> dict[str, Scores]:
    ends = [own.items[:, ::2] for own in (triplets, scorer.validation) if own is not None]
    # Triplets with the same ends become neighbours, which lets them share one optical flow.
    order = np.lexsort((triplets.items[:, 2], triplets.items[:, 0]))
    scores = {}
    for name, predict in baselines(scorer.data, labelled, np.concatenate(ends)).items():
        row = scorer.for_blends.score(predict, triplets.take(order))
        scores[name] = {metric: values[np.argsort(order)] for metric, values in row.items()}
    return scores


def _lookup(data: Sequences, labelled: Items, ends: Items) -> Predictor:
    """What remembering the training items and their t achieves.

    Each end is matched to its most similar training item, and the two matches' t are interpolated.
    The answer blends the two training items of the first match's object on either side of that t.
    The triplet's own items are never used, and their t is never read.
    """
    matches = data.item_kind.most_similar(data.x, ends, labelled, _MATCHES)
    tracks = {}
    for name, own in members_by_group(data.group[labelled]):
        items = labelled[own][np.argsort(data.t[labelled[own]], kind="stable")]
        tracks[name] = items, data.t[items]

    def predict(batch: Triplets) -> Any:
        ranked = matches[np.searchsorted(ends, batch.items[:, ::2])]
        forbidden = (ranked[..., None] == batch.items[:, None, None]).any(-1)
        first, last = np.take_along_axis(ranked, forbidden.argmin(-1)[..., None], -1)[..., 0].T
        change = data.t[last] - data.t[first]
        if data.period:
            change = (change + data.period / 2) % data.period - data.period / 2
        targets = zip(
            data.group[first], data.t[first] + batch.lam * change, batch.items, strict=True
        )
        before, after, weight = zip(
            *(_either_side(*tracks[name], t, own, data.period) for name, t, own in targets),
            strict=True,
        )
        x = data.x
        return data.item_kind.blend(
            x[np.array(before)], x[np.array(after)], np.array(weight, np.float32)
        )

    return predict


def _either_side(
    items: Items, times: Float[np.ndarray, " items"], t: float, own: Items, period: float | None
) -> tuple[int, int, float]:
    """The `items` just before and after `t`, other than `own`, and the weight of the later one.

    Past the end of an open sequence, both are its last item.
    """
    place = int(np.searchsorted(times, t % period if period else t, side="right"))

    def next_free(index: int, step: int) -> int | None:
        while period or 0 <= index < len(items):
            if items[index % len(items)] not in own.tolist():
                return index % len(items)
            index += step
        return None

    sides = [
        index for index in (next_free(place - 1, -1), next_free(place, 1)) if index is not None
    ]
    behind, ahead = t - times[sides[0]], times[sides[-1]] - t
    behind, ahead = (behind % period, ahead % period) if period else (behind, ahead)
    weight = behind / (behind + ahead) if sides[0] != sides[-1] and behind + ahead else 0.0
    return items[sides[0]], items[sides[-1]], weight
