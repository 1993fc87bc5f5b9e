"""Figure 3: mlp_decode, by the number of training items that have a t (0 means all).

python -m interp_jax.sweep --config=configs/shapenet.py:small --sweep=labels
"""

from ml_collections import ConfigDict


def get_sweep(config: ConfigDict) -> list[dict]:
    steps = round(config.train.steps * config.sweep.iat_step_ratio)
    supervised = {"iat.loss": "mlp_decode", "train.steps": steps}
    return [{}, *({**supervised, "iat.labels": labels} for labels in (0, *config.sweep.labels))]
