"""Tables 2 and 5 and Figure 2: a smaller latent (D) against a low-rank encoder (R).

python -m interp_jax.sweep --config=configs/shapenet.py:small --sweep=restriction
"""

from ml_collections import ConfigDict


def get_sweep(config: ConfigDict) -> list[dict]:
    quarters = (config.model.latent_dim // 4**power for power in range(1, 9))
    sizes = [size for size in quarters if size >= 2]
    return [{}, *({key: size} for size in sizes for key in ("model.latent_dim", "model.rank"))]
