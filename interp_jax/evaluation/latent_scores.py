"""Scores of a path that need no decoder, and that can rank different encoders."""

import functools
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from jaxtyping import Float

from interp_jax.data.sequences import Sequences
from interp_jax.data.splits import members_by_group
from interp_jax.data.triplets import Triplets
from interp_jax.evaluation.batches import Batches
from interp_jax.evaluation.codes import Codes, Interpolator, Scores
from interp_jax.evaluation.intervals import Units, estimate
from interp_jax.evaluation.rows import PIXELS

Vectors = Float[np.ndarray, "items d"]
Path = Callable[[Triplets], Any]


def latent_scores(
    data: Sequences,
    codes: Codes,
    interpolators: Mapping[str, Interpolator],
    triplets: Triplets,
    batches: Batches,
) -> dict[str, Scores]:
    """`latent_relative_error` and `t_error`, for each interpolator and two reference rows.

    "nearest" copies the nearer end's code. "pixels" takes the items themselves as their codes, and
    interpolates linearly.
    """

    def raw(items: np.ndarray) -> Vectors:
        return data.item_kind.values(data.x[items])

    def crossfade(batch: Triplets) -> Vectors:
        lam = batch.lam[:, None]
        return (1 - lam) * raw(batch.items[:, 0]) + lam * raw(batch.items[:, 2])

    paths: dict[str, Path] = {
        name: functools.partial(codes.between, rule) for name, rule in interpolators.items()
    }
    paths["nearest"] = lambda batch: codes.of(batch.nearer)
    batches = batches._replace(distributed=False, padded=True)
    scores = _scores(data, _table_of(codes), paths, triplets, batches)
    return scores | _scores(
        data, raw, {PIXELS: crossfade}, triplets, batches._replace(padded=False)
    )


def _table_of(codes: Codes) -> Callable[[np.ndarray], Vectors]:
    return lambda items: codes.table[np.searchsorted(codes.items, items)].astype(np.float32)


def _scores(
    data: Sequences,
    vectors: Callable[[np.ndarray], Vectors],
    paths: Mapping[str, Path],
    triplets: Triplets,
    batches: Batches,
) -> dict[str, Scores]:
    scores: dict[str, Scores] = {name: {} for name in paths}
    for _, rows in members_by_group(data.group[triplets.items[:, 0]]):
        own = triplets.take(rows)
        items = np.unique(own.items)
        measure = _measure(data, items, vectors(items))
        for name, path in paths.items():
            found = batches.over(functools.partial(measure, path), own)
            for metric, values in found.items():
                scores[name].setdefault(metric, np.empty(len(triplets.items)))[rows] = values
    return scores


def _measure(data: Sequences, items: np.ndarray, z: Vectors) -> Callable[..., Scores]:
    """For one object, whose scored `items` have the codes `z`."""
    centre = z.mean(0, keepdims=True)
    z = z - centre
    norms = np.vecdot(z, z)

    def measure(path: Path, batch: Triplets) -> Scores:
        guess = np.asarray(path(batch), np.float32) - centre
        miss = guess - z[np.searchsorted(items, batch.items[:, 1])]
        # Codes that are all alike say no more than their mean does, and that scores 1.
        relative = np.vecdot(miss, miss) / norms.mean() if norms.any() else np.ones(len(miss))
        off = np.abs(data.t[items[(norms[None] - 2 * guess @ z.T).argmin(1)]] - batch.t[:, 1])
        if data.period:
            off = np.minimum(off % data.period, -off % data.period)
        return {"latent_relative_error": relative, "t_error": off / batch.span}

    return measure


def turning_angles(z: Float[np.ndarray, "items ..."]) -> Float[np.ndarray, " turns"]:
    """The angles in degrees between successive steps of a sequence (Henaff et al., 2019).

    Steps of length zero have no direction, and are skipped.

    >>> turning_angles(np.array([[0, 0], [1, 0], [1, 2], [1, 5]])).round().tolist()
    [90.0, 0.0]
    """
    steps = np.diff(np.reshape(z, (len(z), -1)).astype(float), axis=0)
    lengths = np.linalg.norm(steps, axis=1, keepdims=True)
    steps = (steps / np.where(lengths, lengths, 1))[lengths[:, 0] > 0]
    return np.degrees(np.arccos(np.vecdot(steps[1:], steps[:-1]).clip(-1, 1)))


def curvatures(data: Sequences, codes: Codes, triplets: Triplets, split: str) -> dict[str, Any]:
    """The mean turning angle along each object's scored items, for the codes and for the pixels."""
    items = np.unique(triplets.items)
    items = items[np.argsort(data.t[items], kind="stable")]
    tracks = data.stretch if data.in_stretches(split) else data.group
    runs = [items[own] for _, own in members_by_group(tracks[items])]

    def mean_angle(vectors: Callable[[np.ndarray], Vectors]) -> dict[str, Any] | None:
        means = [angles.mean() for run in runs if len(angles := turning_angles(vectors(run)))]
        return estimate(np.array(means), Units.apart(len(means)))._asdict() if means else None

    return {
        "codes": mean_angle(_table_of(codes)),
        PIXELS: mean_angle(lambda run: data.item_kind.values(data.x[run])),
    }
