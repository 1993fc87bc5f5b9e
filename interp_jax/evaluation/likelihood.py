"""A variational model's importance-sampled likelihood, and how much it uses each part."""

import functools
import math
from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, PRNGKeyArray

from interp_jax.pixels import Images


def pixel_variance(model: Any, kl_weight: float) -> float:
    """The variance of a Gaussian pixel, in [-1, 1], at which the training loss is the ELBO."""
    return kl_weight * math.prod(model.network.image_shape) / 2


def importance_estimate(log_weights: Float[Array, "samples batch"]) -> Float[Array, " batch"]:
    """Of log p(x), from log p(x, z) - log q(z | x). Its mean is a lower bound."""
    return jax.nn.logsumexp(log_weights, axis=0) - math.log(len(log_weights))


@functools.partial(jax.jit, static_argnums=(0, 1, 2))
def bounds(
    model: Any,
    kl_weight: float,
    samples: int,
    variables: dict[str, Any],
    x: Images,
    key: PRNGKeyArray,
) -> dict[str, Float[Array, "batch ..."]]:
    """Each item's "log_likelihood" and "elbo" in nats, and each part's "kl"."""
    values, variance = x[0].size, pixel_variance(model, kl_weight)

    def weigh(bound: Any, keys: Array) -> tuple[Array, Array]:
        draw = bound.infer(x, keys)
        nats = values * bound.error(draw.z, x)
        if model.likelihood == "gaussian":
            nats = nats / (2 * variance) + values / 2 * math.log(2 * math.pi * variance)
        return -nats - draw.log_ratio, jnp.column_stack(draw.kl)

    keys = jax.random.split(key, (samples, len(x)))
    log_weights, kl = jax.lax.map(lambda keys: model.apply(variables, keys, method=weigh), keys)
    return {
        "log_likelihood": importance_estimate(log_weights),
        "elbo": log_weights.mean(0),
        "kl": kl.mean(0),
    }
