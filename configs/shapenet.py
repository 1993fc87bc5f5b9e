"""The paper's ShapeNet experiment: 128 x 128, D = 512, 40,000 steps of 40 images.

    python -m interp_jax.main --config=configs/shapenet.py --config.data.path=shapenet.npz

docs/rendering.md makes that file. Without `data.path` the bundled stand-in chairs are used.

Cost on two cores: about two hours, extrapolated from the time of a step; `:small` takes minutes.
Score: on the stand-in chairs, `:small` has an MSE of 0.153 with `linear`, and the cross-fade 0.155.
The full schedule has not been run. The paper reports 0.13 to 0.15 on ShapeNet.
"""

from ml_collections import ConfigDict

from interp_jax.config import base, is_small, load_config, shipped_configs


def get_config(variant: str = "") -> ConfigDict:
    config = (
        load_config(f"{shipped_configs() / 'images.py'}:small") if is_small(variant) else base()
    )
    config.name = "shapenet"
    config.data.kind = "chairs"
    config.data.split_by = "paper"
    return config
