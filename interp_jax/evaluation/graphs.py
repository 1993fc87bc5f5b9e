"""Scoring predictions of graphs."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Int

from interp_jax.data.triplets import Triplets
from interp_jax.errors import InputError
from interp_jax.evaluation.codes import Batches, Predictor, Scores, owned
from interp_jax.graphs import Factors, Snapshots
from interp_jax.items.graph_metrics import (
    SUREST,
    EdgeChances,
    Prediction,
    Tally,
    bin_probability,
    eiou_curves,
    graph_metrics,
    tally,
)


class GraphJudge(NamedTuple):
    """All that the protocol needs to know about graphs."""

    x: Snapshots
    batches: Batches
    validation: Triplets  # on which each row's threshold is picked
    primary: str = "eiou"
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

    def conform(self, decoded: Any, count: int) -> Prediction | Tally:
        if isinstance(decoded, EdgeChances | Tally):
            return decoded
        expected = f"(source, target, bias), with two factors of shape ({count}, {self.x.nodes}, k)"
        if not isinstance(decoded, tuple | list) or len(decoded) != 3:
            raise InputError(f"decode returned a {type(decoded).__name__}; expected {expected}")
        source, target, bias = (jnp.asarray(owned(part), jnp.float32) for part in decoded)
        if source.shape != target.shape or source.shape[:-1] != (count, self.x.nodes):
            raise InputError(f"decode returned {source.shape}, {target.shape}; expected {expected}")
        return Factors(source, target, bias if bias.shape == (count,) else jnp.full(count, bias))

    def check_reconstructions(self, decoded: Any, count: int) -> None:
        self.conform(decoded, count)

    def threshold(self, predict: Predictor) -> int:
        """The bin with the best mean eIoU on the validation triplets; the middle one, if many."""

        def curves(rows: np.ndarray) -> dict[str, Any]:
            batch = self.validation.take(rows)
            predicted = self.conform(predict(batch)[0], len(rows))
            return {"eiou": eiou_curves(predicted, self.x[batch.items[:, 1]])}

        curve = self.batches.map(curves, len(self.validation.items))["eiou"].mean(0)
        best = np.flatnonzero(curve == curve.max())
        return int(best[len(best) // 2])

    def score(self, predict: Predictor, triplets: Triplets) -> Scores:
        threshold = self.threshold(predict)

        def measure(rows: np.ndarray) -> dict[str, Any]:
            batch = triplets.take(rows)
            first, middle, last = (self.x[items] for items in batch.items.T)
            decoded, more = predict(batch)
            changed = first.scored != last.scored
            return (
                graph_metrics(self.conform(decoded, len(rows)), middle, changed, threshold) | more
            )

        scores = self.batches.map(measure, len(triplets.items))
        constants = {"threshold": bin_probability(threshold), "threshold_bin": threshold}
        return scores | {name: np.full(len(triplets.items), v) for name, v in constants.items()}

    def score_middles(self, predict: Callable[[np.ndarray], Any], triplets: Triplets) -> Scores:
        middles = np.union1d(triplets.items[:, 1], self.validation.items[:, 1])

        def count(rows: np.ndarray) -> dict[str, Any]:
            decoded = self.conform(predict(middles[rows]), len(rows))
            return tally(decoded, self.x[middles[rows]])._asdict()

        counts = self.batches.map(count, len(middles))

        def look_up(batch: Triplets) -> tuple[Tally, dict[str, Any]]:
            places = np.searchsorted(middles, batch.items[:, 1])
            return Tally(**{name: values[places] for name, values in counts.items()}), {}

        return self.light.score(look_up, triplets)

    def score_baseline(self, name: str, triplets: Triplets) -> Scores:
        return self.light.score(lambda batch: (getattr(self, name)(batch), {}), triplets)

    @property
    def light(self) -> "GraphJudge":
        """For predictions that hold a number an edge, of which far more fit in a batch."""
        size = int(np.clip(2**19 // len(self.x.senders), 1, 64))
        return self._replace(batches=self.batches._replace(size=size))
