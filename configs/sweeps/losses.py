"""Tables 3 and 4: the four interpolation-aware losses, beside the unsupervised model."""

from ml_collections import ConfigDict


def get_sweep(config: ConfigDict) -> list[dict]:
    steps = round(config.train.steps * config.sweep.iat_step_ratio)
    losses = ("mlp_decode", "decode", "latent", "mlp_latent")
    return [{}, *({"iat.loss": loss, "train.steps": steps} for loss in losses)]
