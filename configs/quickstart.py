"""A first run, on the bundled stand-in chairs at 64 x 64.

    python -m interp_jax.main --config=configs/quickstart.py

It is images.py:small with the paper's `mlp_decode` loss, which teaches the model each view's angle.
"""

from ml_collections import ConfigDict

from interp_jax.config import is_small, load_config, shipped_configs


def get_config(variant: str = "") -> ConfigDict:
    config = load_config(f"{shipped_configs() / 'images.py'}:small")
    config.name = "quickstart"
    config.data.kind = "chairs"
    config.data.image_size = 32 if is_small(variant) else 64
    config.train.steps = 560
    config.train.validate_every = 0
    # Without it, every interpolator fades one view into the other.
    config.iat.loss = "auto"
    config.iat.weight = 0.5
    config.iat.batch_size = 12
    return config
