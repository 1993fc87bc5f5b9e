"""The metrics' names and directions, and those that compare latent codes."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Float


class Metric(NamedTuple):
    label: str
    higher_is_better: bool
    digits: int
    # Whether a model can be set against a no-model row by it.
    decisive: bool = True


METRICS = {
    "mse": Metric("MSE", False, 4),
    "rmse": Metric("RMSE", False, 3),
    "mae": Metric("MAE", False, 3),
    "ssim": Metric("SSIM", True, 3),
    "psnr": Metric("PSNR", True, 2),
    "lpips": Metric("LPIPS", False, 3),
    "eiou": Metric("eIoU", True, 3),
    "changed_accuracy": Metric("changed", True, 3),
    "average_precision": Metric("AP", True, 3),
    "bce": Metric("BCE", False, 4, decisive=False),
    "weighted_bce": Metric("weighted BCE", False, 3, decisive=False),
    "word_loss": Metric("nats a token", False, 3),
    "path_length": Metric("path length", False, 3),
    "path_variance": Metric("path variance", False, 5),
    "smoothness": Metric("smoothness", True, 3),
    "latent_relative_error": Metric("relative error", False, 3),
    "t_error": Metric("t error", False, 3),
    "latent_mse": Metric("latent MSE", False, 4, decisive=False),
    "latent_cosine_distance": Metric("latent 1-cos", False, 3, decisive=False),
}


def metric_in(results: dict[str, Any], name: str) -> Metric:
    """A built-in metric, or one of the user's own that `results` describes."""
    own = results.get("own_metrics", {})
    return Metric(**own[name]) if name in own else METRICS[name]


def as_error(score: Any, metric: Metric) -> Any:
    """For a primary metric. Those for which higher is better reach 1 at best."""
    return 1 - score if metric.higher_is_better else score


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
