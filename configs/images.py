"""Your own images: a folder, table, video or array (docs/data.md), with a VAE that learns fast.

    python -m interp_jax.main --config=configs/images.py:small --config.data.path=my_photos/

docs/training.md says how it differs from the paper's, which is in shapenet.py.
"""

from ml_collections import ConfigDict

from interp_jax.config import base, is_small


def get_config(variant: str = "") -> ConfigDict:
    config = base("images")
    config.model.network = "subpixel"
    config.model.widths = (32, 32, 64, 64, 128)
    config.model.latent_dim = 64
    config.model.colour_weight = 4.0
    config.train.optimiser = "muon"
    config.train.learning_rate = 6e-3
    config.train.adam_b2 = 0.95
    config.train.warmup = 40
    config.train.average = True
    config.train.batch_size = 32
    config.train.steps = 5000
    config.sweep.iat_step_ratio = 1.0
    config.sweep.latent_weights = (10.0, 0.1)
    if is_small(variant):
        config.data.image_size = 64
        config.model.widths = (32, 32, 64, 64)
        config.train.steps = 1000
    return config
