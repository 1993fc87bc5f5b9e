"""The paper's ShapeNet experiment: 128 x 128, D = 512, 40,000 steps of 40 images.

    python -m interp_jax.main --config=configs/shapenet.py --config.data.path=shapenet.npz

docs/rendering.md makes that file. Without `data.path` the bundled stand-in chairs are used.
"""

from ml_collections import ConfigDict

from interp_jax.config import load_config, shipped_configs


def get_config(variant: str = "") -> ConfigDict:
    config = load_config(f"{shipped_configs() / 'images.py'}:{variant}")
    config.name = "shapenet"
    config.data.kind = "chairs"
    config.data.split_by = "paper"
    return config
