"""Tables 3 and 4: the four interpolation-aware losses, beside the unsupervised model.

python -m interp_jax.sweep --config=configs/shapenet.py:small --sweep=losses
"""

from ml_collections import ConfigDict


def get_sweep(config: ConfigDict) -> list[dict]:
    steps = round(config.train.steps * config.sweep.iat_step_ratio)
    weights = dict.fromkeys(("mlp_decode", "decode"), config.iat.weight)
    weights |= zip(
        ("latent", "mlp_latent"),
        config.sweep.latent_weights or [config.iat.weight] * 2,
        strict=True,
    )
    return [
        {},
        *({"iat.loss": loss, "iat.weight": w, "train.steps": steps} for loss, w in weights.items()),
    ]
