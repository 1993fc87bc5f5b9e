"""MNIST, or any pair of IDX files like it: binarised, with dense networks and the exact ELBO.

python -m interp_jax.main --config=configs/mnist.py:small --config.data.path=mnist/

Add --config.model.name=lvae, or any other image model.
"""

from ml_collections import ConfigDict

from interp_jax.config import base, is_small


def get_config(variant: str = "") -> ConfigDict:
    config = base("mnist")
    config.data.kind = "mnist"
    config.data.fractions = (0.8, 0.1, 0.1)
    config.model.network = "mlp"
    config.model.widths = (256, 128)
    config.model.latent_dim = 32
    config.model.likelihood = "bernoulli"
    config.train.kl_weight = 1 / 28**2  # the error is a mean over pixels
    config.train.batch_size = 64
    config.train.learning_rate = 1e-3
    config.train.steps = 5000 if is_small(variant) else 100_000
    config.train.checkpoint_every = 5000
    config.eval.samples = 100 if is_small(variant) else 500
    return config
