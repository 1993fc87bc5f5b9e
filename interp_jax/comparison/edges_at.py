"""The graph that a run predicts at a time between two snapshots, as a list of edges."""

import json
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import scipy.sparse

from interp_jax.comparison.entries import Entry, entry_of
from interp_jax.comparison.morphing import chosen_interpolator
from interp_jax.data.description import SECONDS_IN, t_labels
from interp_jax.data.readers.times import parse_times
from interp_jax.data.sequences import Sequences
from interp_jax.data.triplets import Triplets
from interp_jax.errors import InputError
from interp_jax.evaluation.scorer import Scorer
from interp_jax.files import locate
from interp_jax.graphs import Factors, Snapshots
from interp_jax.items.graph_metrics import Prediction

_ROWS_AT_ONCE = 512


def edges_at(
    model: Any, at: Any, between: Sequence[Any] = (), *, interpolator: str | None = None
) -> pd.DataFrame:
    """The edges that a graph run predicts, with the columns source, target and probability.

    An edge is listed if its probability reaches the threshold that the run's evaluation picked on
    validation data. The nodes have the names that they have in the run's data.

    Args:
        model: a work directory, or a loaded run.
        at: a date, or a number if the data's times are numbers.
        between: two times, whose nearest snapshots are the ends. By default the ends are the
            snapshots just before and after `at`.
        interpolator: a name. By default it is the run's learned one, if it has one.

    Example:
        >>> edges_at("runs/mail", "2001-03-05").to_csv("edges.csv")  # doctest: +SKIP
    """
    entry = entry_of(model)
    if not entry.run or not isinstance((data := entry.run.read_data()).x, Snapshots):
        raise InputError("only a run that was trained on graphs has edges at a time")
    name, _ = chosen_interpolator(entry, interpolator)
    threshold, t = _threshold(entry, name), _as_t(at, data)
    ends = _ends(data, t, [_as_t(time, data) for time in between], at)
    asked = Triplets(ends[None, [0, 0, 1]], np.insert(data.t[ends], 1, t)[None])
    decoded = entry.paths(Scorer.of(data), ends)[name](asked)
    predicted = jax.tree.map(lambda part: part[0], data.item_kind.conform(decoded, data.x, 1))

    graph, blocks = data.x, []
    names = np.array(graph.names or range(graph.nodes))
    for start in range(0, graph.nodes, _ROWS_AT_ONCE):
        rows = np.arange(start, min(start + _ROWS_AT_ONCE, graph.nodes))
        chances = _chances(predicted, graph, rows)
        row, column = np.nonzero((chances >= threshold) & _possible(graph, rows))
        found = names[rows[row]], names[column], chances[row, column]
        blocks.append(
            pd.DataFrame(dict(zip(("source", "target", "probability"), found, strict=True)))
        )
    edges = pd.concat(blocks, ignore_index=True)
    first, last = t_labels(data.t[ends], data.summary())
    edges.attrs["note"] = f"{name} from {first} to {last}, at a threshold of {threshold:.3g}"
    return edges


def _chances(predicted: Prediction, graph: Snapshots, rows: np.ndarray) -> np.ndarray:
    """Those rows of the matrix of probabilities."""
    if isinstance(predicted, Factors):
        return np.asarray(jax.nn.sigmoid(predicted.logits(jnp.asarray(rows))))
    listed = (np.asarray(predicted.chances), (graph.senders, graph.receivers))
    return scipy.sparse.csr_array(listed, shape=graph.shape[1:])[rows].toarray()


def _possible(graph: Snapshots, rows: np.ndarray) -> np.ndarray:
    """Self-loops are never scored, and an undirected edge is listed once."""
    source, target = rows[:, None], np.arange(graph.nodes)[None]
    if graph.first_side:
        return (source < graph.first_side) & (target >= graph.first_side)
    return source != target if graph.directed else source < target


def _threshold(entry: Entry, interpolator: str) -> float:
    assert entry.run
    path = locate(entry.run.workdir) / "results.json"
    results = json.loads(path.read_bytes()) if path.exists() else {"thresholds": {}}
    if interpolator not in results["thresholds"] or results["run"]["step"] != entry.run.step:
        raise InputError(
            "the run's latest weights have no threshold yet; score them with "
            f"python -m interp_jax.main --workdir={entry.run.workdir} --eval_only"
        )
    return results["thresholds"][interpolator]


def _as_t(time: Any, data: Sequences) -> float:
    parsed = parse_times(pd.Series([str(time)]), "auto" if data.time_unit else "number")
    if not data.time_unit:
        return parsed.values[0]
    if not parsed.time_unit:
        raise InputError(f"the data's times are dates, such as 2024-01-31, and {time} is not one")
    seconds = parsed.values[0] * SECONDS_IN[parsed.time_unit]
    return seconds / SECONDS_IN[data.time_unit] - data.time_origin


def _ends(data: Sequences, t: float, between: list[float], at: Any) -> np.ndarray:
    if len(between) not in (0, 2):
        raise InputError(f"give two times to interpolate between, or none, not {len(between)}")
    order = np.argsort(data.t)
    after = np.clip(np.searchsorted(data.t[order], t), 1, len(order) - 1)
    nearest = [np.abs(data.t - time).argmin() for time in sorted(between)]
    ends = np.array(nearest or order[after - 1 : after + 1])
    if not data.t[ends[0]] <= t <= data.t[ends[1]] or ends[0] == ends[1]:
        limits = data.t[ends if between else order[[0, -1]]]
        raise InputError(
            "{} is not between the snapshots of {} and {}".format(
                at, *t_labels(limits, data.summary())
            )
        )
    return ends
