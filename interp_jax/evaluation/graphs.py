"""Scoring predictions of graphs."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Int

from interp_jax.data.triplets import Triplets
from interp_jax.errors import InputError
from interp_jax.evaluation.codes import Batches, from_torch
from interp_jax.evaluation.graph_metrics import (
    SUREST,
    EdgeChances,
    Prediction,
    bin_probability,
    eiou_curves,
    graph_metrics,
)
from interp_jax.graphs import Factors, Snapshots


class GraphJudge(NamedTuple):
    """All that the protocol needs to know about graphs."""

    x: Snapshots
    batches: Batches
    validation: Triplets  # on which each row's threshold is picked
    primary: str = "eiou"
    uses_ends: bool = True
    notes: str = (
        "Each row's threshold is the one with the best eIoU on validation triplets. 'Changed' is "
        "the accuracy on the edges that differ between the two ends. For BCE, the no-model rows' "
        f"probabilities stay {SUREST:g} away from 0 and 1."
    )

    @property
    def extra_items(self) -> Int[np.ndarray, " items"]:
        return self.validation.items.ravel()

    def inputs(self, items: Int[np.ndarray, " batch"]) -> Snapshots:
        return self.x[items]

    def nearest(self, triplets: Triplets) -> EdgeChances:
        return EdgeChances(jnp.asarray(self.x.present[triplets.nearer], jnp.float32))

    def crossfade(self, triplets: Triplets) -> EdgeChances:
        first, last = (self.x.present[triplets.items[:, end]] for end in (0, 2))
        lam = triplets.lam[:, None]
        return EdgeChances(jnp.asarray((1 - lam) * first + lam * last))

    def conform(self, decoded: Any, count: int) -> Prediction:
        if isinstance(decoded, EdgeChances):
            return decoded
        expected = f"(source, target, bias), with two factors of shape ({count}, {self.x.nodes}, k)"
        if not isinstance(decoded, tuple | list) or len(decoded) != 3:
            raise InputError(f"decode returned a {type(decoded).__name__}; expected {expected}")
        source, target, bias = (jnp.asarray(from_torch(part), jnp.float32) for part in decoded)
        if source.shape != target.shape or source.shape[:-1] != (count, self.x.nodes):
            raise InputError(f"decode returned {source.shape}, {target.shape}; expected {expected}")
        return Factors(source, target, bias if bias.shape == (count,) else jnp.full(count, bias))

    def check_reconstructions(self, decoded: Any, count: int) -> None:
        self.conform(decoded, count)

    def threshold(self, predict: Callable[[Triplets], Any]) -> int:
        """The bin with the best mean eIoU on the validation triplets; the middle one, if many."""

        def curves(rows: np.ndarray) -> dict[str, Any]:
            batch = self.validation.take(rows)
            predicted = self.conform(predict(batch), len(rows))
            return {"eiou": eiou_curves(predicted, self.x[batch.items[:, 1]])}

        curve = self.batches.map(curves, len(self.validation.items))["eiou"].mean(0)
        best = np.flatnonzero(curve == curve.max())
        return int(best[len(best) // 2])

    def measure_for(self, predict: Callable[[Triplets], Any]) -> Callable[[Any, Triplets], Any]:
        threshold = self.threshold(predict)
        probability = bin_probability(threshold)

        def measure(decoded: Any, batch: Triplets) -> dict[str, Any]:
            first, middle, last = (self.x[items] for items in batch.items.T)
            predicted = self.conform(decoded, len(middle))
            scores = graph_metrics(predicted, middle, first.scored != last.scored, threshold)
            constants = {"threshold": probability, "threshold_bin": threshold}
            return scores | {name: np.full(len(middle), v) for name, v in constants.items()}

        return measure
