"""Triplets of one object's items, from one split, with t1 < t2 < t3."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int

from interp_jax.data.sequences import Sequences
from interp_jax.data.splits import members_by_group
from interp_jax.errors import InputError


class Triplets(NamedTuple):
    """A circular t is unwrapped: 350, 0 and 10 degrees are 350, 360 and 370."""

    items: Int[np.ndarray, "triplets 3"]
    t: Float[np.ndarray, "triplets 3"]

    @property
    def span(self) -> Float[np.ndarray, " triplets"]:
        return self.t[:, 2] - self.t[:, 0]

    @property
    def lam(self) -> Float[np.ndarray, " triplets"]:
        """0 at the first item. The paper prints 1 minus this, which swaps the ends."""
        return ((self.t[:, 1] - self.t[:, 0]) / self.span).astype(np.float32)

    @property
    def nearer(self) -> Int[np.ndarray, " triplets"]:
        """The end that is closer in t to the middle item; the first, on a tie."""
        return np.where(self.lam <= 0.5, self.items[:, 0], self.items[:, 2])

    def take(self, rows: np.ndarray) -> "Triplets":
        return Triplets(self.items[rows], self.t[rows])


def sample_triplets(data: Sequences, split: str, count: int, seed: int) -> Triplets:
    """`count` different triplets, or all that there are, spread evenly over the objects.

    Within an object every triplet is equally likely. With a circular t, a triplet spans less than
    half a turn: at exactly half, nothing says which way round the object went. If the split holds
    out stretches, each triplet lies within one, and they are spread evenly over the stretches.
    """
    chosen = np.isin(np.arange(len(data)), data.indices(split))
    in_stretches = data.in_stretches(split)
    tracks = []
    for name, views in members_by_group(data.group):
        items = views[chosen[views]]
        if not len(items) and len(views) >= 3:
            continue  # kept out of this split on purpose, not for want of views
        runs = members_by_group(data.stretch[items]) if in_stretches and len(items) else ()
        own = [_Track.of(data, items[run], wraps=False) for _, run in runs]
        own = [track for track in own or [_Track.of(data, items)] if track.total]
        if not own:
            raise InputError(
                f"object {name!r} has too few views: {len(items)} of its {len(views)} are in the "
                f"{split} split, and a triplet needs 3 with different t"
                + " in a row" * in_stretches
                + " within half a turn" * bool(data.period)
            )
        tracks += own
    if not tracks:
        needs = "; holding out a stretch needs 5 values of t, or 9 with validation" * in_stretches
        raise InputError(f"the {split} split is empty, so it has no triplets{needs}")
    return _draw(tracks, count, np.random.default_rng(seed))


def labelled_items(
    data: Sequences, items: Int[np.ndarray, " items"], labels: int, seed: int | np.random.Generator
) -> Int[np.ndarray, " labelled"]:
    """Those of `items` whose t is known, when there are only `labels` such (all of them, if 0).

    Each object first gets three labels, the fewest that make a triplet. The rest are dealt to the
    objects one at a time. A larger budget keeps the labels of a smaller one.
    """
    if labels > len(items):
        raise InputError(f"iat.labels is {labels}, but there are {len(items)} training items")
    rng = np.random.default_rng(seed)
    objects = [items[rng.permutation(views)] for _, views in members_by_group(data.group[items])]
    turn = np.concatenate([np.maximum(np.arange(len(views)), 2) for views in objects])
    place = np.repeat(rng.permutation(len(objects)), [len(views) for views in objects])
    return np.concatenate(objects)[np.lexsort((place, turn))][: labels or None]


def labelled_triplets(
    data: Sequences, items: Int[np.ndarray, " items"], labels: int, count: int, seed: int
) -> Triplets:
    """Training triplets of the `labelled_items`. Objects left with no triplet are passed over."""
    rng = np.random.default_rng(seed)
    known = labelled_items(data, items, labels, rng)
    tracks = [_Track.of(data, known[views]) for _, views in members_by_group(data.group[known])]
    tracks = [track for track in tracks if track.total]
    if not tracks:
        raise InputError(f"no triplet can be made from {len(known)} labelled training items")
    return _draw(tracks, count, rng)


def _draw(tracks: list["_Track"], count: int, rng: np.random.Generator) -> Triplets:
    shares = _even_shares(np.array([min(track.total, count) for track in tracks]), count, rng)
    drawn = [track.draw(share, rng) for track, share in zip(tracks, shares, strict=True)]
    return Triplets(*map(np.concatenate, zip(*drawn, strict=True)))


class _Track(NamedTuple):
    """One object's items in order of t, and how many triplets start at each distinct t."""

    items: Int[np.ndarray, " views"]
    first: Int[np.ndarray, " distinct"]
    repeats: Int[np.ndarray, " distinct"]
    unwrapped: Float[np.ndarray, " laps"]
    starting: Int[np.ndarray, " distinct"]

    @classmethod
    def of(cls, data: Sequences, items: Int[np.ndarray, " views"], wraps: bool = True) -> "_Track":
        items = items[np.argsort(data.t[items], kind="stable")]
        t, first, repeats = np.unique(data.t[items], return_index=True, return_counts=True)
        unwrapped, reach = t, np.inf
        if data.period:
            # A hair under half, so that rounding never lets an exact half turn in.
            reach = data.period * (0.5 - 1e-12)
            unwrapped = np.concatenate([t, t + data.period]) if wraps else t
        ahead = np.searchsorted(unwrapped, t + reach) - np.arange(len(t)) - 1
        return cls(items, first, repeats, unwrapped, ahead * (ahead - 1) // 2)

    @property
    def total(self) -> int:
        return int(self.starting.sum())

    def draw(self, count: int, rng: np.random.Generator) -> Triplets:
        """Numbers the triplets and draws numbers, so that they are never all listed."""
        numbers = rng.choice(self.total, count, replace=False)
        ends = np.cumsum(self.starting)
        start = np.searchsorted(ends, numbers, side="right")
        pair = numbers - (ends - self.starting)[start]
        # Pair number far (far - 1) / 2 + near stands for the later views near < far.
        far = ((1 + np.sqrt(1 + 8 * pair)) // 2).astype(int)
        near = pair - far * (far - 1) // 2
        places = np.stack([start, start + 1 + near, start + 1 + far], axis=1)
        distinct = places % len(self.first)
        chosen = self.first[distinct] + rng.integers(self.repeats[distinct])
        return Triplets(self.items[chosen], self.unwrapped[places])


def _even_shares(
    room: Int[np.ndarray, " objects"], count: int, rng: np.random.Generator
) -> Int[np.ndarray, " objects"]:
    """Deals `count` out evenly; what an object has no room for goes to the others."""
    shares = np.zeros_like(room)
    order = np.lexsort((rng.random(len(room)), room))
    for dealt, index in enumerate(order):
        shares[index] = min(room[index], count // (len(room) - dealt))
        count -= shares[index]
    return shares
