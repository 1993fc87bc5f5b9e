"""The metrics' names and directions, and those that compare latent codes."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Float


class Metric(NamedTuple):
    label: str
    higher_is_better: bool
    digits: int


METRICS = {
    "mse": Metric("MSE", False, 4),
    "ssim": Metric("SSIM", True, 3),
    "psnr": Metric("PSNR", True, 2),
    "eiou": Metric("eIoU", True, 3),
    "changed_accuracy": Metric("changed", True, 3),
    "average_precision": Metric("AP", True, 3),
    "bce": Metric("BCE", False, 4),
    "weighted_bce": Metric("weighted BCE", False, 3),
    "word_loss": Metric("nats a token", False, 3),
    "latent_mse": Metric("latent MSE", False, 4),
    "latent_cosine_distance": Metric("latent 1-cos", False, 3),
}


@jax.jit
def latent_metrics(
    z: Float[ArrayLike, "batch d"], truth: Float[ArrayLike, "batch d"]
) -> dict[str, Float[Array, " batch"]]:
    z, truth = jnp.asarray(z, jnp.float32), jnp.asarray(truth, jnp.float32)
    norms = jnp.linalg.norm(z, axis=1) * jnp.linalg.norm(truth, axis=1)
    # A zero code has no direction: it matches another zero, and is orthogonal to all else.
    cosine = jnp.where(norms > 0, (z * truth).sum(1) / norms, (z == truth).all(1))
    return {
        "latent_mse": jnp.square(z - truth).mean(1),
        "latent_cosine_distance": 1 - jnp.clip(cosine, -1, 1),
    }
