"""The leaderboard: every image model of the survey, under every interpolator that suits it.

python -m interp_jax.sweep --config=configs/shapenet.py:small --sweep=models
"""

from ml_collections import ConfigDict

from interp_jax.config import base


def get_sweep(config: ConfigDict) -> list[dict]:
    # As in the paper, the convolutions go no further than 2 x 2 pixels.
    depth = max(3, (config.data.image_size - 1).bit_length() - 1)
    # At the paper's D = 512, a batch of 40 says nothing about DIP's covariance.
    common = {
        "model.latent_dim": min(config.model.latent_dim, 32),
        "model.widths": config.model.widths[:depth],
    }
    vaes = ("vae", "vmf", "hvae", "lvae", "vlae", "dip", "mlvae", "semi")
    # A GAN has no KL term, and would refuse a weight that was chosen for the VAEs.
    no_kl = {f"train.{key}": base().train[key] for key in ("kl_weight", "kl_warmup")}
    trials = [
        *({"model.name": name} for name in vaes),
        *({"model.name": name, **no_kl} for name in ("bigan", "gan")),
        {"model.name": "dip", "model.dip": "ii", "model.dip_weights": (10.0, 10.0)},
    ]
    return [common | changes for changes in trials]
