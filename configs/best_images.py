"""The image method that interpolates best. docs/best.md has its scores, and how it works.

    python -m interp_jax.main --config=configs/best_images.py:small --config.data.path=my_photos/

Without `data.path` the bundled stand-in chairs are used. With no labels, add
--config.train.t=recovered; for objects never seen in training, --config.data.split_by=object.

The model is `motion` if stretches are held out, as for a video, `warp` if whole objects are, and
`pose` otherwise. Only `pose` reads `model.latent_dim`, and `warp` does not read `model.widths`.
"""

from ml_collections import ConfigDict

from interp_jax.config import base, is_small


def get_config(variant: str = "") -> ConfigDict:
    config = base("best_images")
    config.data.kind = "chairs"
    config.model.name = "auto"
    config.model.latent_dim = 34
    config.model.widths = (16, 32, 64, 128, 256)
    config.train.batch_size = 32
    config.train.learning_rate = 3e-3
    config.train.adam_b2 = 0.99
    if is_small(variant):
        config.data.image_size = 64
        config.model.widths = (16, 32, 64, 128)
        config.train.steps = 2500
    return config
