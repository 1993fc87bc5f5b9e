"""From timed edges to snapshots: cutting a large graph down, and slicing time."""

import dataclasses
import functools
import itertools
from typing import Any

import numpy as np
import pandas as pd
from jaxtyping import Bool, Float, Int, Shaped

from interp_jax.data.readers.account import LeftOut, left_out
from interp_jax.data.readers.times import DAY, seconds_in
from interp_jax.errors import InputError
from interp_jax.graphs import Snapshots, check_size

_MAX_CELLS = 10**9  # snapshots x different edges, at one byte each
_NEARLY_ALL = 0.9


@dataclasses.dataclass(frozen=True)
class Events:
    """One row of an edge list each. Nodes are numbers into `names`."""

    senders: Int[np.ndarray, " events"]
    receivers: Int[np.ndarray, " events"]
    times: Float[np.ndarray, " events"]
    names: Shaped[np.ndarray, " nodes"]
    first_side: int = 0  # as for `Snapshots`

    @classmethod
    def of(cls, senders: pd.Series, receivers: pd.Series, times: np.ndarray) -> "Events":
        if senders.dtype != receivers.dtype:
            senders, receivers = senders.astype(str), receivers.astype(str)
        ends = senders.to_numpy(), receivers.to_numpy()
        # Small whole numbers serve as they are, which saves hashing every one.
        whole = senders.dtype.kind == "i" and len(times) and min(map(np.min, ends)) >= 0
        if whole and (highest := max(map(np.max, ends))) < 2 * len(times):
            return cls(*ends, times, np.arange(highest + 1))
        numbers, names = pd.factorize(pd.concat([senders, receivers]))
        return cls(numbers[: len(times)], numbers[len(times) :], times, np.asarray(names))

    def among(self, kept: Bool[np.ndarray, " nodes"]) -> "Events":
        rows = np.flatnonzero(kept[self.senders] & kept[self.receivers])
        return Events(
            self.senders[rows], self.receivers[rows], self.times[rows], self.names, self.first_side
        )

    @functools.cached_property
    def activity(self) -> Int[np.ndarray, " nodes"]:
        counts = np.zeros(len(self.names), np.int32)
        for ends in (self.senders, self.receivers):
            np.add.at(counts, ends, np.int32(1))
        return counts

    def leaders(self, counts: Int[np.ndarray, " nodes"], most: int) -> Int[np.ndarray, " most"]:
        """The nodes with the highest counts. Names break ties, so row order plays no part."""
        level = np.flatnonzero(counts >= max(1, np.sort(counts)[-most]))
        return level[np.lexsort((self.names[level].astype(str), -counts[level]))[:most]]


def keep_core(events: Events) -> tuple[Events, str]:
    """The paper's rule: the node that most others point to, and those others."""
    pairs = np.unique(events.senders * len(events.names) + events.receivers)
    (core,) = events.leaders(np.bincount(pairs % len(events.names), None, len(events.names)), 1)
    kept = np.zeros(len(events.names), bool)
    kept[np.append(events.senders[events.receivers == core], core)] = True
    return events.among(kept), f"node {events.names[core]} and the nodes that point to it"


def cut(events: Events, max_nodes: int, rule: str) -> tuple[Events, str]:
    """At most `max_nodes` nodes, and words for how they were chosen, if any were cut."""
    activity, rules = events.activity, []
    if np.count_nonzero(activity) > max_nodes and rule == "core":
        events, words = keep_core(events)
        activity = events.activity
        rules.append(words)
    if np.count_nonzero(activity) > max_nodes:
        kept = np.zeros(len(events.names), bool)
        kept[events.leaders(activity, max_nodes)] = True
        events = events.among(kept)
        rules.append(f"the {max_nodes:,} most active nodes")
    return events, f", cut to {', then to '.join(rules)}" if rules else ""


def lost(whole: Events, kept: Events) -> LeftOut:
    """The account of a cut."""
    nodes = np.count_nonzero(whole.activity) - np.count_nonzero(kept.activity)
    rows = len(whole.times) - len(kept.times)
    return left_out(int(nodes), "node", "cut") + left_out(rows, "row", "an end was cut")


def window_length(window: float | str, unit: float | None) -> float:
    """`data.window` in the times' own unit, which is `unit` seconds long if that is known."""
    if not isinstance(window, str):
        return window
    if unit is None:
        raise InputError(
            f"data.window is {window!r}, but the times are plain numbers of no known unit; give "
            "the window as a plain number in their unit"
        )
    return (seconds_in(window) or 0) / unit


def refuse_unchanging(
    present: Bool[np.ndarray, "snapshots edges"],
    events: Events,
    window: float | str,
    unit: float | None,
) -> None:
    """Every method is perfect on snapshots that are nearly all empty or alike."""
    count, empty = len(present), int((~present.any(1)).sum())
    if window and empty >= _NEARLY_ALL * count:
        units = {1.0: " seconds", DAY: " days"}.get(unit or 0, " units")
        length = window if isinstance(window, str) else f"{window:g}{units}"
        step = np.ptp(events.times) / (count - 1)
        raise InputError(
            f"{empty} of {count} snapshots are empty, because data.window is {length} and they are "
            f"{step:,.6g}{units} apart; lengthen it" + ", with a unit such as 90d" * bool(unit)
        )
    changes = np.flatnonzero([(a != b).any() for a, b in itertools.pairwise(present)])
    alike = np.diff([-1, *changes, count - 1]).max()
    # A handful of times can give no more than a handful of different snapshots.
    if alike >= _NEARLY_ALL * count and len(np.unique(events.times)) > 5:
        fix = "shorten data.window" if window else "if edges come and go, set data.window"
        raise InputError(
            f"{alike} of {count} snapshots in a row are the same, because hardly any edge is new "
            f"in that time; {fix}, or remove the rows of the quiet period"
        )


def sliced(
    events: Events,
    snapshots: int,
    window: float,
    dates: bool,
    source: str,
    span: tuple[float, float] | None = None,
    directed: bool = True,
) -> dict[str, Any]:
    """Evenly spaced snapshots over `span` (or all the events), as plain arrays that can be cached.

    A snapshot holds the edges seen up to its time: all of them, or those of the last `window`.
    """
    if not len(events.times):
        raise InputError(f"no edges are left in {source}; raise data.max_nodes")
    start, stop = span or (events.times.min(), events.times.max())
    if start == stop:
        raise InputError(f"every edge of {source} has the same time, so nothing changes")
    t = np.linspace(start, stop, snapshots)
    order = _in_order_of_appearance(events)
    nodes, number = len(order), np.zeros(len(events.names), int)
    number[order] = np.arange(nodes)
    ends = number[events.senders], number[events.receivers]
    senders, receivers = ends if directed else (np.minimum(*ends), np.maximum(*ends))
    edge, pairs = pd.factorize(senders * nodes + receivers, sort=True)
    check_size(nodes, len(pairs))
    if snapshots * len(pairs) > _MAX_CELLS:
        raise InputError(f"snapshots x edges is over {_MAX_CELLS:,}; lower data.snapshots")

    if window:
        present = np.zeros((snapshots, len(pairs)), bool)
        latest = np.full(len(pairs), -np.inf)
        arrivals = pd.Series(edge).groupby(np.searchsorted(t, events.times)).indices
        for index, now in enumerate(t):
            rows = arrivals.get(index, [])
            np.maximum.at(latest, edge[rows], events.times[rows])
            present[index] = latest > now - window
    else:
        born = np.full(len(pairs), np.inf)
        np.minimum.at(born, edge, events.times)
        present = born[None] <= t[:, None]

    source += f", in a sliding window of {window:g}" if window else ", cumulative"
    origin = float(np.floor(start)) if dates else 0.0
    if dates:
        source += f", t in days from {np.datetime64(int(origin), 'D')}"
    return {
        "x": present,
        "t": t - origin,
        "time_origin": origin,
        "source": source,
        "pairs": pairs,
        "names": list(map(str, events.names[order])),
        "directed": directed,
        "first_side": int((order < events.first_side).sum()),
    }


def with_snapshots(fields: dict[str, Any]) -> dict[str, Any]:
    """From what `sliced` returns to the arguments of `Sequences`."""
    fields = dict(fields)
    graph = {name: fields.pop(name) for name in ("names", "directed", "first_side")}
    nodes = len(graph["names"])
    senders, receivers = np.divmod(fields.pop("pairs"), nodes)
    return fields | {"x": Snapshots.of(senders, receivers, fields["x"], nodes, **graph)}


def _in_order_of_appearance(events: Events) -> Int[np.ndarray, " nodes"]:
    """The nodes that have edges. In a bipartite graph, those of the first side come first."""
    born = np.full(len(events.names), np.inf)
    for ends in (events.senders, events.receivers):
        np.minimum.at(born, ends, events.times)
    used = np.flatnonzero(born < np.inf)
    return used[np.lexsort((events.names[used].astype(str), born[used], used >= events.first_side))]
