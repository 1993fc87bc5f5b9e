"""The graph method that interpolates best. docs/best.md has its scores, and how it works.

    python -m interp_jax.main --config=configs/best_graph.py:small

By default the data is the citation network. For an edge list of your own, add
--config.data.kind=edges --config.data.path=edges.csv. With no labels, --config.train.t=recovered.
"""

from ml_collections import ConfigDict

from interp_jax.config import base, is_small


def get_config(variant: str = "") -> ConfigDict:
    config = base("best_graph")
    config.data.kind = "citation"
    config.model.name = "timeline"
    config.model.hidden_dim = 32 if is_small(variant) else 128
    config.train.steps = 500 if is_small(variant) else 2000
    config.train.batch_size = 8
    config.train.learning_rate = 0.03
    config.train.adam_b2 = 0.99
    return config
