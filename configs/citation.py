"""The paper's citation network: 661 papers, 8,732 citations, 200 snapshots; D = 512, 30,000 steps.

    python -m interp_jax.main --config=configs/citation.py

Without `data.path`, SNAP's two files (1.7 MB) are downloaded once into the user's cache.

Cost on two cores: about 90 minutes, extrapolated from the time of a step; `:small` takes minutes.
Score: an eIoU of about 0.49 with `slerp` after 10,000 steps, and still rising; the whole schedule
has not been run. `:small` has 0.46, the cross-fade 0.64, and the paper reports 0.56 to 0.59.
"""

from ml_collections import ConfigDict

from interp_jax.config import base, is_small, load_config, shipped_configs


def get_config(variant: str = "") -> ConfigDict:
    if is_small(variant):
        config = load_config(f"{shipped_configs() / 'graph.py'}:small")
    else:
        config = base()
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
    config.name = "citation"
    config.data.kind = "citation"
    config.data.split_by = "paper"
    return config
