"""The graph method that interpolates best. docs/best.md has its scores, and how it works.

    python -m interp_jax.main --config=configs/best_graph.py:small --config.data.path=edges.csv

Without `data.path`, or with the folder of SNAP's files, the data is the citation network. With no
labels, add --config.train.t=recovered.

The model is `switch` if stretches are held out, as they are by default, and `timeline` otherwise.
"""

from ml_collections import ConfigDict

from interp_jax.config import base, is_small


def get_config(variant: str = "") -> ConfigDict:
    config = base("best_graph")
    config.data.kind = "graph"
    config.model.name = "auto"
    config.model.hidden_dim = 32 if is_small(variant) else 128
    config.train.steps = 500 if is_small(variant) else 2000
    config.train.batch_size = 8
    config.train.learning_rate = 0.03
    config.train.adam_b2 = 0.99
    return config
