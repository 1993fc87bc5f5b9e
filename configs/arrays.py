"""Your own arrays, of any shape and range: signals, poses, embeddings, many-channel pictures.

    python -m interp_jax.main --config=configs/arrays.py:small --config.data.path=signals.npz

The model is a VAE with dense layers. To train it on t too, add --config.iat.loss=mlp_decode. For
items that are grids, --config.model.network=cnn needs fewer weights. See docs/arrays.md.
"""

from ml_collections import ConfigDict

from interp_jax.config import base, is_small


def get_config(variant: str = "") -> ConfigDict:
    config = base("arrays")
    config.data.kind = "arrays"
    config.model.name = "array_vae"
    config.model.network = "mlp"
    config.model.activation = "silu"
    config.model.widths = (128, 128) if is_small(variant) else (512, 256, 256)
    config.model.latent_dim = 16 if is_small(variant) else 64
    config.train.steps = 2000 if is_small(variant) else 20_000
    config.train.learning_rate = 3e-3
    config.train.adam_b2 = 0.99
    config.iat.interpolator = "linear"
    config.sweep.iat_step_ratio = 1.0
    return config
