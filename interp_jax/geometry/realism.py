"""The realism index, P(p(X) <= p(z)) under a prior p, and the path that keeps it high."""

import math
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from interp_jax.errors import InputError
from interp_jax.geometry._batching import as_closure, as_codes
from interp_jax.geometry._spaces import Decoder
from interp_jax.geometry.geodesics import Geodesic, geodesic
from interp_jax.interpolate import _chi
from interp_jax.interpolate._codes import Codes

LogIndex = Callable[[Float[Array, "*batch dim"]], Float[Array, "*batch"]]


def log_realism_index(z: Codes) -> Float[Array, "*batch"]:
    """log(1 - chi2cdf(|z|^2, D)), for a standard Gaussian prior; accurate far into the tail.

    Args:
        z: The codes, (..., D).

    >>> round(log_realism_index([30, 40]).item())
    -1250

    References:
        Struski et al., Feature-Based Interpolation and Geodesics in the Latent Spaces of Generative
        Models, 2023.
    """
    return _gaussian_log_index(*as_codes(z))


def realism_index(z: Codes) -> Float[Array, "*batch"]:
    """The chance that a draw from the standard Gaussian is less likely than z.

    Args:
        z: The codes, (..., D).

    >>> round(realism_index([1, 1]).item(), 3)
    0.368

    References:
        Struski et al., Feature-Based Interpolation and Geodesics in the Latent Spaces of Generative
        Models, 2023.
    """
    return jnp.exp(log_realism_index(z))


def realism_path(
    decode: Decoder | None,
    z1: Codes,
    z2: Codes,
    *,
    log_index: LogIndex = log_realism_index,
    ceiling: float = 0.9,
    **options: Any,
) -> Geodesic:
    """The geodesic of log(ceiling * index)^2 G. Its length and energy are in that metric.

    Args:
        decode, z1, z2, options: As for `geodesic`.
        log_index: The log of the realism index of codes (..., D), for a prior other than the
            standard Gaussian.
        ceiling: A factor below 1. The index is 1 near the origin, where without it all paths would
            tie at length 0.

    >>> realism_path(jnp.exp, [0], [1]).points.shape
    (33, 1)

    References:
        Struski et al., Feature-Based Interpolation and Geodesics in the Latent Spaces of Generative
        Models, 2023.
    """
    if not 0 < ceiling < 1:
        raise InputError(f"ceiling must lie strictly between 0 and 1, not {ceiling}.")
    cost = jax.tree_util.Partial(_cost, as_closure(log_index), math.log(ceiling))
    return geodesic(decode, z1, z2, cost=cost, **options)


def _cost(
    log_index: LogIndex, log_ceiling: float, z: Float[Array, "*batch dim"]
) -> Float[Array, "*batch"]:
    return -log_ceiling - log_index(z)


@jax.jit
def _gaussian_log_index(z: Float[Array, "*batch dim"]) -> Float[Array, "*batch"]:
    # The floor keeps the logarithm and its gradient finite at the origin.
    u = jnp.log(jnp.maximum(jnp.mean(z**2, axis=-1), jnp.finfo(z.dtype).tiny ** 0.5))
    log_tail = _chi.log_outer_tail(u, z.shape[-1])
    return jnp.where(u < 0, jnp.log1p(-jnp.exp(log_tail)), log_tail)
