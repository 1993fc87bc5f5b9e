"""A deep exponential family on counts: documents by words, or users by items.

python -m interp_jax.main --config=configs/counts.py:small --config.data.path=wikipedia/
"""

from ml_collections import ConfigDict

from interp_jax.config import base, is_small


def get_config(variant: str = "") -> ConfigDict:
    config = base("counts")
    config.data.kind = "counts"
    config.data.fractions = (0.8, 0.1, 0.1)
    config.model.name = "def"
    config.model.layers = 2
    config.model.latent_dim = 32 if is_small(variant) else 100
    config.train.steps = 300 if is_small(variant) else 3000
    config.train.learning_rate = 0.15
    config.train.adam_b2 = 0.9
    config.train.log_every = 10
    config.eval.inference_steps = 200
    return config
