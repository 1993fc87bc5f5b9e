"""Your own temporal graph: a table of source, target and time, with a graph VAE that learns fast.

    python -m interp_jax.main --config=configs/graph.py:small --config.data.path=edges.csv

docs/graphs.md says how it differs from the paper's, which is in citation.py.
"""

from ml_collections import ConfigDict

from interp_jax.config import base, is_small


def get_config(variant: str = "") -> ConfigDict:
    config = base("graph")
    config.data.kind = "edges"
    config.model.name = "gvae"
    config.model.latent_dim = config.model.hidden_dim = 128
    config.model.edge_balance = 0.3
    config.train.optimiser = "muon"
    config.train.learning_rate = 0.01
    config.train.adam_b2 = 0.95
    config.train.warmup = 40
    config.train.weight_decay = 0.05
    config.train.average = True
    config.train.kl_weight = 0.1
    config.train.batch_size = 2 if is_small(variant) else 8
    config.train.steps = 2400 if is_small(variant) else 10_000
    config.iat.interpolator = "slerp"
    config.iat.weight = 5.0
    config.iat.batch_size = 2 if is_small(variant) else 8
    config.sweep.labels = (10, 25, 50)
    config.sweep.iat_step_ratio = 1.0
    config.sweep.latent_weights = (0.5, 0.5)
    return config
