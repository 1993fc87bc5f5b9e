"""From timed edges to snapshots: cutting a large graph down, and slicing time."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from jaxtyping import Bool, Float, Int, Shaped

from interp_jax.errors import InputError
from interp_jax.graphs import Snapshots, check_size

_MAX_CELLS = 10**9  # snapshots x different edges, at one byte each


class Events(NamedTuple):
    """One row of an edge list each. Nodes are numbers into `names`."""

    senders: Int[np.ndarray, " events"]
    receivers: Int[np.ndarray, " events"]
    times: Float[np.ndarray, " events"]
    names: Shaped[np.ndarray, " nodes"]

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
        return Events(self.senders[rows], self.receivers[rows], self.times[rows], self.names)

    def activity(self) -> Int[np.ndarray, " nodes"]:
        sent, received = (np.bincount(ends, minlength=len(self.names)) for ends in self[:2])
        return sent + received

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
    """At most `max_nodes` nodes, and words for what was cut, if anything was."""
    activity, rules = events.activity(), []
    whole = (int(np.count_nonzero(activity)), len(events.times))
    if whole[0] > max_nodes and rule == "core":
        events, words = keep_core(events)
        activity = events.activity()
        rules.append(words)
    if np.count_nonzero(activity) > max_nodes:
        kept = np.zeros(len(events.names), bool)
        kept[events.leaders(activity, max_nodes)] = True
        events = events.among(kept)
        rules.append(f"the {max_nodes:,} most active nodes")
    return events, f", cut to {', then to '.join(rules)} {lost(*whole, events)}" if rules else ""


def lost(nodes: int, rows: int, kept: Events) -> str:
    left, gone = np.count_nonzero(kept.activity()), rows - len(kept.times)
    return f"(dropping {nodes - left:,} of {nodes:,} nodes and {gone:,} of {rows:,} rows)"


def sliced(
    events: Events,
    snapshots: int,
    window: float,
    dates: bool,
    source: str,
    span: tuple[float, float] | None = None,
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
    number, nodes = _in_order_of_appearance(events)
    edge, pairs = pd.factorize(number[events.senders] * nodes + number[events.receivers], sort=True)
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
    if dates:
        source += f", t in days from {np.datetime64(int(np.floor(start)), 'D')}"
        t -= np.floor(start)
    return {"x": present, "pairs": pairs, "nodes": nodes, "t": t, "source": source}


def with_snapshots(fields: dict[str, Any]) -> dict[str, Any]:
    """From what `sliced` returns to the arguments of `Sequences`."""
    nodes = fields["nodes"]
    senders, receivers = np.divmod(fields["pairs"], nodes)
    x = Snapshots.of(senders, receivers, fields["x"], nodes)
    return {"x": x, "t": fields["t"], "source": fields["source"]}


def _in_order_of_appearance(events: Events) -> tuple[Int[np.ndarray, " names"], int]:
    """New numbers for the nodes that have edges, and how many those are."""
    born = np.full(len(events.names), np.inf)
    for ends in events[:2]:
        np.minimum.at(born, ends, events.times)
    used = np.flatnonzero(born < np.inf)
    number = np.zeros(len(born), int)
    number[used[np.lexsort((events.names[used].astype(str), born[used]))]] = np.arange(len(used))
    return number, len(used)
