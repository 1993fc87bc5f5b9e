"""Graphs: `Snapshots` go in, and predictions give each pair of nodes a probability."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

from interp_jax.errors import InputError
from interp_jax.graphs import Factors, Snapshots
from interp_jax.items.adjacency import balancing_weights
from interp_jax.items.graph_loss import weighted_bce
from interp_jax.items.graph_metrics import (
    BINS,
    SUREST,
    EdgeChances,
    Prediction,
    Tally,
    bin_probability,
    edge_maps,
    eiou_curves,
    graph_metrics,
    tally,
)
from interp_jax.items.kind import Columns, Indices, ItemKind, Weights, owned
from interp_jax.items.similarity import Matrix, nearest_rows
from interp_jax.pixels import to_bytes

_PICTURE_SIDE = 128


class GraphKind(ItemKind):
    container = (Snapshots,)
    primary_metric = "eiou"
    units = (
        "eIoU is the intersection over the union of the predicted and the true edges. Each row's "
        "threshold is the one with the best eIoU on validation triplets. 'Changed' is the accuracy "
        "on the edges that differ between the two ends. For BCE, the no-model rows' probabilities "
        f"stay {SUREST:g} away from 0 and 1."
    )
    thresholded = True
    best_in_paper = "slerp"
    enough_labels_in_paper = 25
    drawing_note = (
        "Each picture is an adjacency matrix at its row's threshold: sources run down and targets "
        "across, in order of first appearance."
    )
    advice_if_constant = (
        "the snapshots are empty or alike there; check the times, and set a longer data.window "
        "(it takes a unit, as in 90d) or fewer data.snapshots"
    )

    def summary(self, x: Snapshots) -> dict[str, Any]:
        return {
            "nodes": x.nodes,
            "edges": len(x.senders) if x.directed else int(np.sum(x.senders <= x.receivers)),
            "directed": x.directed,
            "first_side": x.first_side,
        }

    def describe(self, summary: dict[str, Any]) -> str:
        first, nodes = summary.get("first_side"), summary["nodes"]
        sides = f"{first:,} + {nodes - first:,}" if first else f"{nodes:,}"
        edges = "edges" if summary.get("directed", True) else "undirected edges"
        return f"snapshots of {sides} nodes and {summary['edges']:,} {edges}"

    def names(self, x: Snapshots) -> dict[str, Any]:
        return {"nodes": x.names} if x.names else {}

    def blank(self, summary: dict[str, Any], count: int) -> Snapshots:
        senders, receivers = np.divmod(np.arange(summary["edges"]), summary["nodes"])
        return Snapshots.of(senders, receivers, np.zeros((count, len(senders))), summary["nodes"])

    def content(self, x: Snapshots) -> tuple[np.ndarray, ...]:
        return tuple(map(np.asarray, (x.senders, x.receivers, x.present)))

    def batch_size(self, x: Snapshots, room: int) -> int:
        return int(np.clip(room * 2700 // x.nodes, 1, 100))

    def values(self, x: Snapshots) -> Float[np.ndarray, "batch edges"]:
        return np.asarray(x.scored, np.float32)

    def ordering_features(self, x: Snapshots) -> list[Float[np.ndarray, "items _n"]]:
        return [np.asarray(x.present, np.float32)]

    def error(self, decoded: Factors, x: Snapshots) -> Float[Array, " batch"]:
        """The cross-entropy, with edges and all other pairs given equal weight."""
        return weighted_bce(balancing_weights, self.conform(decoded, x, len(x)), x)

    def conform(self, decoded: Any, x: Snapshots, count: int) -> Any:
        if isinstance(decoded, EdgeChances):
            return decoded
        expected = f"(source, target, bias), with two factors of shape ({count}, {x.nodes}, k)"
        if not isinstance(decoded, tuple | list) or len(decoded) != 3:
            raise InputError(f"decode returned a {type(decoded).__name__}; expected {expected}")
        source, target, bias = (jnp.asarray(owned(part), jnp.float32) for part in decoded)
        if source.shape != target.shape or source.shape[:-1] != (count, x.nodes):
            raise InputError(f"decode returned {source.shape}, {target.shape}; expected {expected}")
        return Factors(source, target, bias if bias.shape == (count,) else jnp.full(count, bias))

    def blend(self, first: Snapshots, last: Snapshots, lam: Weights) -> EdgeChances:
        lam = lam[:, None]
        return EdgeChances(jnp.asarray((1 - lam) * first.present + lam * last.present))

    def blend_batch_size(self, x: Snapshots) -> int:
        return int(np.clip(2**19 // len(x.senders), 1, 64))

    def most_similar(
        self, x: Snapshots, queries: Indices, candidates: Indices, count: int
    ) -> Int[np.ndarray, "queries count"]:
        return nearest_rows(lambda i: self.values(x[i]), queries, candidates, count, _eiou_loss)

    def compare(self, prediction: Prediction, x: Snapshots) -> Columns:
        return tally(prediction, x)._asdict()

    def threshold_curves(self, compared: Columns, x: Snapshots) -> Float[Array, "batch bins"]:
        return eiou_curves(Tally(**compared), x)

    def scores(
        self, compared: Columns, x: Snapshots, triplets: Int[np.ndarray, "batch 3"], threshold: Any
    ) -> Columns:
        first, middle, last = (x[items] for items in triplets.T)
        return graph_metrics(Tally(**compared), middle, first.scored != last.scored, threshold)

    def threshold_value(self, threshold: int) -> float:
        return bin_probability(threshold)

    def as_floats(self, prediction: Prediction, x: Snapshots) -> Float[np.ndarray, "batch n n"]:
        """Whole matrices of probabilities, with zeros on the diagonal."""
        if isinstance(prediction, Factors):
            logits = jax.vmap(lambda one: one.logits(jnp.arange(x.nodes)))(prediction)
            matrices = np.array(jax.nn.sigmoid(logits))
        else:
            matrices = np.zeros((len(prediction.chances), x.nodes, x.nodes), np.float32)
            matrices[:, x.senders, x.receivers] = prediction.chances
        matrices[:, np.eye(x.nodes, dtype=bool)] = 0
        return matrices

    def draw(self, prediction: Prediction, truth: Snapshots, threshold: int | None) -> Columns:
        """Adjacency matrices, darker where a cell holds more edges, and the number of edges."""
        side = min(_PICTURE_SIDE, truth.nodes)
        threshold = BINS // 2 if threshold is None else threshold
        counts = np.asarray(edge_maps(prediction, truth, threshold, side))
        density = np.minimum(counts / (truth.nodes / side) ** 2, 1)
        shades = to_bytes(1 - density[..., None] ** 0.4)
        framed = np.pad(shades, [(0,), (1,), (1,), (0,)], constant_values=200)
        return {"pictures": framed, "traces": {"edges": counts.sum((1, 2))}}


def _eiou_loss(shared: Matrix, first_edges: np.ndarray, second_edges: np.ndarray) -> Matrix:
    union = first_edges + second_edges - shared
    return (union - shared) / np.maximum(union, 1)
