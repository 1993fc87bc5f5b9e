"""The paper's CO3D experiment: 434 chairs, 100 views each, split 60/20/20; D = 4096.

    python -m interp_jax.main --config=configs/co3d.py --config.data.path=co3d/

The paper does not list its chairs; these are the first 434 by name. See docs/data.md.

Cost on two cores: three to four hours, extrapolated from the times of similar steps, and 5.5 GB.
Score: this has not been run on CO3D. The paper reports an MSE of 0.17 to 0.27.
"""

from ml_collections import ConfigDict

from interp_jax.config import base, is_small, load_config, shipped_configs


def get_config(variant: str = "") -> ConfigDict:
    if is_small(variant):
        config = load_config(f"{shipped_configs() / 'images.py'}:small")
        config.data.max_objects = 20
        config.sweep.labels = (120, 300, 600)
        config.eval.triplets = 1000
    else:
        config = base()
        config.data.max_objects = 434
        config.model.latent_dim = 4096
        config.train.steps = 30_000
        config.train.batch_size = 100
        config.train.learning_rate = 1e-4
        config.iat.batch_size = 40
        config.sweep.labels = (2604, 6510, 13_020)
        config.sweep.iat_step_ratio = 1.0
        config.eval.triplets = 21_700
    config.name = "co3d"
    config.data.kind = "co3d"
    config.data.split_by = "paper"
    config.data.max_views = 100
    config.data.fractions = (0.6, 0.2, 0.2)
    return config
