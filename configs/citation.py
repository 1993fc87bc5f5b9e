"""The paper's citation network: 661 papers, 8,732 citations, 200 snapshots; D = 512, 30,000 steps.

    python -m interp_jax.main --config=configs/citation.py

Without `data.path`, SNAP's two files (1.7 MB) are downloaded once into the user's cache.

Cost on two cores: about 90 minutes, extrapolated from the time of a step; `:small` takes minutes.
Score: an eIoU of about 0.49 with `slerp` after 10,000 steps, and still rising; the whole schedule
has not been run. `:small` has 0.28, the cross-fade 0.66, and the paper reports 0.56 to 0.59.
"""

from ml_collections import ConfigDict

from interp_jax.config import load_config, shipped_configs


def get_config(variant: str = "") -> ConfigDict:
    config = load_config(f"{shipped_configs() / 'graph.py'}:{variant}")
    config.name = "citation"
    config.data.kind = "citation"
    config.data.split_by = "paper"
    return config
