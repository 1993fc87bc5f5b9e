"""Table 1: the unsupervised model, under every interpolator."""

from ml_collections import ConfigDict


def get_sweep(config: ConfigDict) -> list[dict]:
    return [{}]
