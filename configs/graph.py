"""Your own temporal graph: a table of source, target and time, with the paper's graph settings.

python -m interp_jax.main --config=configs/graph.py:small --config.data.path=edges.csv
"""

from ml_collections import ConfigDict

from interp_jax.config import base, is_small


def get_config(variant: str = "") -> ConfigDict:
    config = base("graph")
    config.data.kind = "edges"
    config.model.name = "gvae"
    config.train.steps = 30_000
    config.train.batch_size = 10
    config.train.kl_weight = 1.0
    # Nodes with many incoming edges cause spikes in the gradient.
    config.train.max_gradient_norm = 0.5
    config.train.adam_b2 = 0.99
    config.iat.interpolator = "slerp"
    config.iat.weight = 5.0
    config.sweep.labels = (10, 25, 50)
    config.sweep.iat_step_ratio = 50_000 / 30_000
    if is_small(variant):
        config.model.latent_dim = config.model.hidden_dim = 64
        config.train.steps = 2000
        config.train.learning_rate = 5e-3
        config.train.kl_weight = 0.1
        config.iat.batch_size = 10
        config.sweep.iat_step_ratio = 1.0
        config.sweep.latent_weights = (0.5, 0.5)
    return config
