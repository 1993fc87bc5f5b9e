"""Vector arithmetic, scored against true images: analogies and attribute swaps.

Both predict an object at t2 from the same object at t1. An analogy takes the change from one other
object; a swap, from the attribute vectors of all training items. Both need objects that share
values of t, which here may also be mere labels, such as the numbers of facial expressions.
"""

import itertools
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from jaxtyping import Int

from interp_jax import vectors
from interp_jax.data.sequences import Sequences
from interp_jax.data.splits import members_by_group
from interp_jax.errors import InputError
from interp_jax.evaluation.batches import full_precision
from interp_jax.evaluation.codes import Codes
from interp_jax.evaluation.intervals import Units
from interp_jax.evaluation.rows import RECONSTRUCTION
from interp_jax.evaluation.scoreboard import Scoreboard
from interp_jax.evaluation.scorer import Scorer

Function = Callable[[Any], Any]
Analogy = Callable[[Any, Any, Any], Any]
ANALOGIES: dict[str, Analogy] = {"plain": vectors.analogy, "matched": vectors.matched_analogy}


def sample_analogies(data: Sequences, split: str, count: int, seed: int) -> Int[np.ndarray, "n 4"]:
    """Up to `count` different rows of (A at t1, A at t2, B at t1, B at t2), all from `split`."""
    objects, rng = _views(data, split), np.random.default_rng(seed)
    found: dict[tuple[int, ...], None] = {}
    turns = itertools.cycle(rng.permutation(len(objects)))
    for index in itertools.islice(turns, 20 * count if len(objects) > 1 else 0):
        a, b = objects[(index + rng.integers(1, len(objects))) % len(objects)], objects[index]
        if len(shared := sorted(a.keys() & b.keys())) >= 2:
            t1, t2 = rng.choice(shared, 2, replace=False)
            found[a[t1], a[t2], b[t1], b[t2]] = None
        if len(found) == count:
            break
    return np.array(list(found), int).reshape(-1, 4)


def evaluate_analogies(
    encode: Function,
    decode: Function,
    data: Sequences,
    *,
    methods: Mapping[str, Analogy] = ANALOGIES,
    count: int = 500,
    split: str = "test",
    seed: int = 0,
    steer: Callable[[Any, np.ndarray], Any] | None = None,
) -> Scoreboard:
    """Scores (A at t1) : (A at t2) :: (B at t1) : ?, for each `f(a, b, c)` in `methods`.

    The analogy is that of Reed et al. (2015), "Deep Visual Analogy-Making".

    Args:
        encode: as for `evaluate`.
        decode: as for `evaluate`.
        data: images or arrays of objects that share values of t.
        methods: name -> `f(a, b, c)` on flat codes.
        count: the most cases to draw.
        split: where all four items of a case come from.
        seed: picks the cases.
        steer: `f(c, items)` for one more row: B's code, moved to the t of those items.

    >>> t, group = np.tile(np.arange(12), 2), np.repeat([0, 1], 12)
    >>> data = Sequences(t + 10 * group, t, group, kind="arrays")
    >>> evaluate_analogies(np.copy, np.copy, data, split="all").mean("plain", "mse").mean
    0.0
    """
    cases = sample_analogies(data, split, count, seed)
    scorer, codes = _prepare(encode, decode, data, cases, cases, split)

    def of_cases(analogy: Analogy) -> Function:
        return lambda batch: analogy(*(codes.of(items) for items in batch.T[:3]))

    rows = {name: of_cases(analogy) for name, analogy in methods.items()}
    if steer:
        rows["steered"] = lambda batch: steer(codes.of(batch[:, 2]), batch[:, 1])
    return _score(scorer, codes, rows, cases, {"cases": "analogies", "split": split})


def evaluate_swaps(
    encode: Function,
    decode: Function,
    data: Sequences,
    *,
    count: int = 500,
    split: str = "test",
    seed: int = 0,
) -> Scoreboard:
    """Scores z - v(t1) + v(t2), where v(t) is the attribute vector of t in the train split.

    The `balanced` row's vectors are taken within each object, so they do not pick up which objects
    happen to have that t in the train split (White, 2016, "Sampling Generative Networks"). The
    arguments are those of `evaluate_analogies`.

    >>> t, group = np.tile(np.arange(3), 4), np.repeat(np.arange(4), 3)
    >>> data = Sequences(t + 10 * group, t, group, kind="arrays", split_by="object")
    >>> list(evaluate_swaps(np.copy, np.copy, data).scores)
    ['plain', 'balanced', 'unchanged', 'reconstruction']
    """
    train = data.indices("train")
    known = np.unique(data.t[train])
    pairs = [
        (views[t1], views[t2])
        for views in _views(data, split)
        for t1, t2 in itertools.permutations(sorted(views.keys() & set(known)), 2)
    ]
    cases = np.random.default_rng(seed).permutation(np.array(pairs, int).reshape(-1, 2))[:count]
    scorer, codes = _prepare(encode, decode, data, cases, np.append(cases, train), split)
    z, needed = codes.of(train), np.unique(data.t[cases])

    def swap_with(balance: np.ndarray | None) -> Function:
        table = np.stack(
            [vectors.attribute_vector(z, data.t[train] == t, balance=balance) for t in needed]
        )
        return lambda batch: vectors.swap_attribute(
            codes.of(batch[:, 0]), *table[np.searchsorted(needed, data.t[batch.T])]
        )

    rows = {"plain": swap_with(None), "balanced": swap_with(data.group[train])}
    return _score(scorer, codes, rows, cases, {"cases": "swaps", "split": split})


def _views(data: Sequences, split: str) -> list[dict[float, int]]:
    """For each object, t -> its item in `split`."""
    items = data.indices(split)
    objects = (items[own] for _, own in members_by_group(data.group[items])) if len(items) else ()
    return [dict(zip(data.t[own].tolist(), own.tolist(), strict=True)) for own in objects]


def _prepare(
    encode: Function, decode: Function, data: Sequences, cases: Any, items: Any, split: str
) -> tuple[Scorer, Codes]:
    if not data.item_kind.dense or not len(cases):
        raise InputError(
            f"this needs images or arrays of objects that share values of t in the {split} split"
        )
    scorer = Scorer.of(data)
    scorer = scorer.with_batches(size=min(scorer.batches.size, len(cases)))
    with full_precision():
        codes = scorer.encoded(encode, decode, items)
    return scorer.with_batches(padded=codes.takes_jax), codes


def _score(
    scorer: Scorer,
    codes: Codes,
    rows: Mapping[str, Function],
    cases: Int[np.ndarray, "n items"],
    protocol: dict[str, str],
) -> Scoreboard:
    """A case's last two items are the one to change and the true answer."""
    data, kind = scorer.data, scorer.data.item_kind
    predictors: dict[str, Function] = {
        **{name: lambda batch, f=f: codes.decode(f(batch)) for name, f in rows.items()},
        "unchanged": lambda batch: kind.as_prediction(data.x[batch[:, -2]]),
        RECONSTRUCTION: lambda batch: codes.decode(codes.of(batch[:, -1])),
    }

    def score(predict: Function) -> dict[str, Any]:
        return scorer.batches.over(
            lambda batch: scorer.compare(predict(batch), batch[:, -1])["kind"], cases
        )

    probe = cases[: scorer.batches.size]
    with full_precision():
        decoded = scorer.conform(predictors[RECONSTRUCTION](probe), len(probe))
        kind.check_reconstructions(decoded, data.x[probe[:, -1]])
        scores = {name: score(predict) for name, predict in predictors.items()}
    protocol = protocol | {"primary_metric": kind.primary_metric, "units": kind.units}
    return Scoreboard(data.summary(), protocol, Units.of(data.group, cases), scores)
