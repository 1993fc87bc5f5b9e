"""Scoring a run on data that has no t, and so no triplets: item by item."""

from typing import Any

import numpy as np

from interp_jax.evaluation.rows import RECONSTRUCTION
from interp_jax.models.spec import ItemScores, TrainedModel


def reconstruction_scores(trained: TrainedModel) -> ItemScores:
    """Each item's reconstruction, beside the no-model row that is the mean training item."""
    data, items, kind = trained.data, trained.items, trained.data.item_kind
    train = data.indices(trained.config.train.split)
    mean = sum(kind.inputs(data.x[item]).astype(float) for item in train) / len(train)
    predictors = {
        RECONSTRUCTION: lambda x: trained.decode(trained.encode(x)),
        f"mean_{data.kind.removesuffix('s')}": lambda x: np.broadcast_to(np.float32(mean), x.shape),
    }

    def score(predict: Any) -> dict[str, Any]:
        return trained.batches.over(lambda i: kind.compare(predict(data.x[i]), data.x[i]), items)

    rows = {name: score(predict) for name, predict in predictors.items()}
    return ItemScores(items, rows, kind.primary_metric, kind.units)
