"""Scoring any source of predictions on triplets, for any kind of item."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import jax
import numpy as np
from jaxtyping import Int

from interp_jax.data.sequences import Sequences
from interp_jax.data.triplets import Triplets, sample_triplets
from interp_jax.errors import InputError
from interp_jax.evaluation.batches import Batches
from interp_jax.evaluation.codes import Codes, Interpolator, Scores, encode_items
from interp_jax.evaluation.metrics import latent_metrics
from interp_jax.items.kind import Columns, one_array

# From a batch of triplets to what was predicted for them.
Predictor = Callable[[Triplets], Any]
Items = Int[np.ndarray, " items"]
_THRESHOLD_TRIPLETS = 200


class Scorer(NamedTuple):
    """`validation` holds the triplets on which each row's threshold is picked, if it needs one."""

    data: Sequences
    batches: Batches
    validation: Triplets | None = None
    metrics: Mapping[str, Callable[[Any, Any], Any]] = {}  # the user's own
    advance: Callable[[int], Any] = lambda count: None  # is told of each batch of triplets

    @classmethod
    def of(
        cls,
        data: Sequences,
        triplets: int = 1,
        seed: int = 0,
        batches: Batches | None = None,
        metrics: Mapping[str, Callable[[Any, Any], Any]] | None = None,
    ) -> "Scorer":
        if not data.item_kind.interpolable:
            raise InputError(f"this needs items that can be interpolated, not {data.kind}")
        validation = None
        if data.item_kind.thresholded:
            count = min(triplets, _THRESHOLD_TRIPLETS)
            validation = sample_triplets(data, "validation", count, seed)
        return cls(data, batches or Batches.of(data), validation, metrics or {})

    def with_batches(self, **changes: Any) -> "Scorer":
        return self._replace(batches=self.batches._replace(**changes))

    @property
    def for_blends(self) -> "Scorer":
        """For predictions that are blends of items, of which far more may fit in a batch."""
        size = self.data.item_kind.blend_batch_size(self.data.x)
        return self.with_batches(size=size, padded=True) if size and not self.metrics else self

    def inputs(self, items: Items) -> Any:
        return self.data.item_kind.inputs(self.data.x[items])

    def from_ends(self, method: Callable[..., Any]) -> Predictor:
        """For a method `f(x1, x2, lam)`."""
        return lambda batch: method(*map(self.inputs, batch.items.T[::2]), batch.lam)

    def conform(self, decoded: Any, count: int) -> Any:
        return self.data.item_kind.conform(decoded, self.data.x, count)

    def encoded(self, encode: Callable[[Any], Any], decode: Any, items: np.ndarray) -> Codes:
        """The codes of `items`, and of those that picking a threshold needs."""
        items = items if self.validation is None else np.append(items, self.validation.items)
        return encode_items(encode, decode, self.inputs, items, self.batches.size)

    def compare(self, decoded: Any, items: Items) -> Columns:
        """A batch of predictions against the true `items`. Only "kind" needs a threshold."""
        kind, truth = self.data.item_kind, self.data.x[items]
        prediction, own = self.conform(decoded, len(items)), {}
        for name, metric in self.metrics.items():
            exact = kind.as_prediction(truth)
            values = metric(kind.as_floats(prediction, truth), kind.as_floats(exact, truth))
            own[name] = one_array(values, f"the metric {name!r}")
            if own[name].shape != items.shape:
                raise InputError(
                    f"the metric {name!r} returned shape {own[name].shape} for a batch of "
                    f"{len(items)}; it must return one number for each item"
                )
        compared = kind.compare(prediction, truth)
        if shared := sorted(own.keys() & compared.keys()):
            raise InputError(
                f"there is a metric named {shared[0]!r} already; give yours another name"
            )
        return {"kind": compared, "own": own}

    def score(self, predict: Predictor, triplets: Triplets) -> Scores:
        """Each triplet's metrics."""
        return self._scores(lambda batch: self.compare(predict(batch), batch.items[:, 1]), triplets)

    def score_interpolator(
        self, codes: Codes, interpolator: Interpolator, triplets: Triplets
    ) -> Scores:
        """The same, and how far the interpolated code is from the middle's own."""

        def compared(batch: Triplets) -> Columns:
            z, middles = codes.between(interpolator, batch), batch.items[:, 1]
            columns = self.compare(codes.decode(z), middles)
            return columns | {"own": columns["own"] | latent_metrics(z, codes.of(middles))}

        return self._scores(compared, triplets)

    def score_middles(self, predict: Callable[[Items], Any], triplets: Triplets) -> Scores:
        """For a function of the middle items alone, each of which is passed to it once."""
        both = [own.items[:, 1] for own in (triplets, self.validation) if own is not None]
        middles = np.unique(np.concatenate(both))
        table = self.batches.over(lambda items: self.compare(predict(items), items), middles)

        def compared(batch: Triplets) -> Columns:
            places = np.searchsorted(middles, batch.items[:, 1])
            return jax.tree.map(lambda values: values[places], table)

        return self.for_blends._scores(compared, triplets)

    def _scores(self, compared: Callable[[Triplets], Columns], triplets: Triplets) -> Scores:
        kind, threshold = self.data.item_kind, self._threshold(compared)

        def measure(rows: np.ndarray) -> Columns:
            batch = triplets.take(rows)
            columns = compared(batch)
            self.advance(len(np.unique(rows)))
            return (
                kind.scores(columns["kind"], self.data.x, batch.items, threshold) | columns["own"]
            )

        scores = self.batches.map(measure, len(triplets.items))
        if threshold is None:
            return scores
        constants = {"threshold": kind.threshold_value(threshold), "threshold_bin": threshold}
        return scores | {name: np.full(len(triplets.items), v) for name, v in constants.items()}

    def _threshold(self, compared: Callable[[Triplets], Columns]) -> int | None:
        """The one with the best mean score on the validation triplets; the middle one, if many."""
        if self.validation is None:
            return None

        def curves(batch: Triplets) -> Any:
            truth = self.data.x[batch.items[:, 1]]
            return self.data.item_kind.threshold_curves(compared(batch)["kind"], truth)

        curve = self.batches.over(curves, self.validation).mean(0)
        best = np.flatnonzero(curve == curve.max())
        return int(best[len(best) // 2])
