"""Whether a model uses its latent: its reconstructions, beside those of the mean code."""

from typing import Any

import jax
import numpy as np

from interp_jax.data.triplets import Triplets
from interp_jax.distributions.posterior import ACTIVE_VARIANCE
from interp_jax.evaluation.codes import Codes, Scores
from interp_jax.evaluation.intervals import Units, estimate
from interp_jax.evaluation.metrics import METRICS, as_error
from interp_jax.evaluation.scorer import Items, Scorer


def latent_size(codes: Codes) -> dict[str, Any]:
    variance = sum(np.square(code - codes.mean) for code in codes.table) / len(codes.table)
    active = int(np.sum(variance > ACTIVE_VARIANCE))
    return {"size": codes.table.shape[1], "active_units": active, "integers": codes.integers}


def reconstruction(scorer: Scorer, codes: Codes, triplets: Triplets, check: bool) -> Scores:
    """This row comes first, so that its first batch can show a decoder with the wrong units."""

    def decoded(items: Items) -> Any:
        nonlocal check
        prediction = scorer.conform(codes.decode(codes.of(items)), len(items))
        if check:
            scorer.data.item_kind.check_reconstructions(prediction, scorer.data.x[items])
        check = False
        return prediction

    return scorer.score_middles(decoded, triplets)


def collapse(
    scorer: Scorer, codes: Codes, triplets: Triplets, units: Units, reconstructed: Scores
) -> dict[str, Any]:
    """What is lost when all codes become their mean.

    Counting active units is not enough, since a wide latent can spread its signal thinly.
    """
    count = scorer.batches.size if scorer.batches.padded else 1
    centres = np.tile(codes.mean.astype(codes.table.dtype), (count, 1))
    decoded = jax.device_get(scorer.conform(codes.decode(centres), count))
    blind = scorer._replace(metrics={}).score_middles(
        lambda items: jax.tree.map(lambda a: a[np.zeros_like(items)], decoded), triplets
    )
    name = scorer.data.item_kind.primary_metric
    own, shared = (estimate(row[name], units).mean for row in (reconstructed, blind))
    collapsed = as_error(own, METRICS[name]) >= 0.9 * as_error(shared, METRICS[name])
    if METRICS[name].higher_is_better:  # a score that triples from near 0 hardly moves the error
        collapsed &= own <= shared + max(0.1 * shared, 0.01)
    return {"own_code": own, "mean_code": shared, "collapsed": collapsed}
