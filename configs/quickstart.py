"""A first run, on the bundled stand-in chairs at 64 x 64.

python -m interp_jax.main --config=configs/quickstart.py
"""

from ml_collections import ConfigDict

from interp_jax.config import base, is_small


def get_config(variant: str = "") -> ConfigDict:
    config = base("quickstart")
    config.data.kind = "chairs"
    config.data.image_size = 32 if is_small(variant) else 64
    config.train.steps = 1500
    config.train.checkpoint_every = 500
    config.sweep.iat_step_ratio = 1.0
    return config
