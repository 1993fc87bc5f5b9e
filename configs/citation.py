"""The paper's citation network: 661 papers, 8,732 citations, 200 snapshots.

python -m interp_jax.main --config=configs/citation.py:small

Without `data.path`, SNAP's two files (1.7 MB) are downloaded once into the user's cache.
"""

from ml_collections import ConfigDict

from interp_jax.config import load_config, shipped_configs


def get_config(variant: str = "") -> ConfigDict:
    config = load_config(f"{shipped_configs() / 'graph.py'}:{variant}")
    config.name = "citation"
    config.data.kind = "citation"
    config.data.split_by = "paper"
    return config
