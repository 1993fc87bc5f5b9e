"""Which question a set of triplets asks of a model, and whether it asks anything at all."""

from typing import Any

import numpy as np

from interp_jax.data.sequences import Sequences
from interp_jax.data.splits import members_by_group
from interp_jax.data.triplets import Triplets, sample_triplets
from interp_jax.errors import InputError
from interp_jax.evaluation.scorer import Scorer

_QUESTIONS = {
    "view": "new views of known objects",
    "gap": "unseen stretches",
    "object": "unseen objects",
}
_PROBES, _MOSTLY = 100, 0.9


def scorable_triplets(data: Sequences, split: str, count: int, seed: int) -> Triplets:
    """Draws the triplets, and refuses data on which they could not tell methods apart."""
    triplets = sample_triplets(data, split, count, seed)
    Scorer.of(data, count, seed)  # there may be no triplets on which to pick a threshold
    refuse_constant(data, triplets, split)
    return triplets


def refuse_constant(data: Sequences, triplets: Triplets, split: str) -> None:
    probes = triplets.items[:: -(-len(triplets.items) // _PROBES)]
    values = (data.item_kind.values(data.x[items]) for items in probes)
    constant = np.mean([(own == own[:1]).all() for own in values])
    if constant >= _MOSTLY:
        raise InputError(
            f"there is nothing to interpolate: in {constant:.0%} of the {split} triplets all three "
            f"items are the same, so every method would be perfect; "
            + data.item_kind.advice_if_constant
        )


def question(data: Sequences, triplets: Triplets, split: str) -> dict[str, Any]:
    """The entries of `protocol` that say how far the scored items are from the training items."""
    if not len(data.indices("train")):
        return {"question": "items with no training split"}
    if split in ("train", "all"):
        return {"question": "the training items" if split == "train" else "all items"}
    steps = np.full(len(data), np.nan)
    for _, own in members_by_group(data.group):
        distinct, place = np.unique(data.t[own], return_inverse=True)
        if len(train := np.unique(place[data.split[own] == "train"])):
            train = (
                np.r_[train - len(distinct), train, train + len(distinct)] if data.period else train
            )
            after = np.searchsorted(train, place)
            sides = train[np.clip([after - 1, after], 0, len(train) - 1)]
            steps[own] = np.abs(sides - place[None]).min(0)
    middles = steps[triplets.items[:, 1]]
    near = {} if np.isnan(middles).any() else {"steps_from_training": float(np.median(middles))}
    return {"question": _QUESTIONS[data.split_by], **near}
