"""Recovering t without labels, from which items of an object are neighbours."""

import numpy as np
from jaxtyping import Float, Int

from interp_jax.data.sequences import Sequences
from interp_jax.data.splits import members_by_group
from interp_jax.errors import InputError

MAX_VIEWS = 5000
_STARTS = 16

Distances = Float[np.ndarray, "views views"]
Features = Float[np.ndarray, "views features"]
Order = Int[np.ndarray, " views"]


def with_recovered_t(data: Sequences, items: Int[np.ndarray, " items"]) -> Sequences:
    """Those items alone, with t from 0 to 1 along the shortest path through each object's.

    The path is a loop if the data has a period. The data's own t is not read.
    """
    x, group, t = data.x[items], data.group[items], np.zeros(len(items))
    for name, views in members_by_group(group):
        if len(views) > MAX_VIEWS:
            raise InputError(
                f"train.t=recovered takes {MAX_VIEWS:,} items an object; {name!r} has more"
            )
        # The first features measure t. Any others only help to find the order.
        distances, *others = map(_distances, data.item_kind.ordering_features(x[views]))
        cost = distances + sum(d * distances.mean() / (d.mean() or 1) for d in others)
        order = shortest_path(cost, closed=bool(data.period))
        steps = distances[np.roll(order, 1), order]
        length = steps.sum() - (0 if data.period else steps[0])
        t[views[order]] = (np.cumsum(steps) - steps[0]) / (length or 1)
    period = 1.0 if data.period else None
    return Sequences(x, t, group, np.full(len(t), "train"), period=period, kind=data.kind)


def _distances(features: Features) -> Distances:
    products = (features @ features.T).astype(np.float64)
    return np.sqrt(np.maximum(np.add.outer(*[products.diagonal()] * 2) - products - products.T, 0))


def shortest_path(distances: Distances, closed: bool) -> Order:
    """A short tour: the best of some greedy ones, each improved until no reversal shortens it."""
    # An open path is a loop through one more stop, which is no distance from any other.
    d = distances if closed else np.pad(distances, (0, 1))
    starts = np.unique(
        np.linspace(0, len(distances) - 1, _STARTS if len(d) < 500 else 1).astype(int)
    )
    tours = [_untangled(d, _greedy(distances, start, len(d))) for start in starts]
    tour = min(tours, key=lambda tour: d[tour, np.roll(tour, 1)].sum())
    return tour if closed else np.roll(tour, -tour.argmax())[1:]


def _greedy(distances: Distances, start: int, stops: int) -> Order:
    tour, left = [start], np.ones(len(distances), bool)
    while len(tour) < len(distances):
        left[tour[-1]] = False
        tour.append(int(np.where(left, distances[tour[-1]], np.inf).argmin()))
    return np.array([*tour, *range(len(tour), stops)])


def _untangled(d: Distances, tour: Order) -> Order:
    improved = True
    while improved:
        improved = False
        for i in range(len(tour) - 2):
            a, b, later, after = tour[i], tour[i + 1], tour[i + 2 :], np.roll(tour, -1)[i + 2 :]
            gains = d[a, b] + d[later, after] - d[a, later] - d[b, after]
            if gains.max() > 1e-9:
                stop = i + 3 + gains.argmax()
                tour[i + 1 : stop], improved = tour[i + 1 : stop][::-1], True
    return tour
