"""Table 1: the unsupervised model, under every interpolator.

python -m interp_jax.sweep --config=configs/shapenet.py:small --sweep=interpolators
"""

from ml_collections import ConfigDict


def get_sweep(config: ConfigDict) -> list[dict]:
    return [{}]
