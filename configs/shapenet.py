"""The paper's ShapeNet experiment: 128 x 128, D = 512, 40,000 steps of 40 images.

    python -m interp_jax.main --config=configs/shapenet.py --config.data.path=shapenet.npz

docs/rendering.md makes that file. Without `data.path` the bundled stand-in chairs are used.
"""

from ml_collections import ConfigDict

from interp_jax.config import base, is_small


def get_config(variant: str = "") -> ConfigDict:
    config = base("shapenet")
    config.data.kind = "chairs"
    if is_small(variant):
        config.data.image_size = 64
        config.train.steps = 1500
        config.sweep.iat_step_ratio = 1.0
        config.sweep.latent_weights = (10.0, 0.1)
    return config
