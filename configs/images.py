"""Your own images: a folder of files named like obj3__45.png, or an .npz of x, t and group.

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
