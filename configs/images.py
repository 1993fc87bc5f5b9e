"""Your own images: a folder, table, video or array (docs/data.md), with the paper's settings.

python -m interp_jax.main --config=configs/images.py:small --config.data.path=my_photos/
"""

from ml_collections import ConfigDict

from interp_jax.config import base, is_small


def get_config(variant: str = "") -> ConfigDict:
    config = base("images")
    if is_small(variant):
        config.data.image_size = 64
        config.train.steps = 1500
        config.sweep.iat_step_ratio = 1.0
        config.sweep.latent_weights = (10.0, 0.1)
    return config
