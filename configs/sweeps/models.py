"""The leaderboard: every image model of the survey, under every interpolator that suits it."""

from ml_collections import ConfigDict


def get_sweep(config: ConfigDict) -> list[dict]:
    # As in the paper, the convolutions stop at 2 x 2 pixels.
    depth = max(3, (config.data.image_size - 1).bit_length() - 1)
    # At the paper's D = 512, a batch of 40 says nothing about DIP's covariance.
    common = {
        "model.latent_dim": min(config.model.latent_dim, 32),
        "model.widths": config.model.widths[:depth],
    }
    names = ("vae", "vmf", "hvae", "lvae", "vlae", "dip", "mlvae", "semi", "bigan", "gan")
    second_dip = {"model.name": "dip", "model.dip": "ii", "model.dip_weights": (10.0, 10.0)}
    return [common | changes for changes in (*({"model.name": name} for name in names), second_dip)]
