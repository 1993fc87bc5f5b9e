"""Tails of the chi distribution, the norm of a standard Gaussian vector, in logs.

The argument is u = log(norm^2 / dim). Its density is proportional to exp(-dim / 2 * excess(u))
with excess(u) = e^u - 1 - u: log-concave, with its mode at 0. Integrating outwards from u by a
fixed rule stays accurate in float32 at any dimension, where the incomplete gamma function
underflows in the tails and loses every digit to cancellation in the bulk.
"""

from __future__ import annotations

import functools
import math
from typing import TYPE_CHECKING

import jax
import jax.numpy as jnp
import numpy as np

if TYPE_CHECKING:
    from jaxtyping import Array, Float

_NODES = 64
_DEPTH = 40.0  # the integral stops once the density has fallen by exp(-40), below float64's eps


@functools.cache
def _unit_interval_rule() -> tuple[Float[np.ndarray, " nodes"], Float[np.ndarray, " nodes"]]:
    nodes, weights = np.polynomial.legendre.leggauss(_NODES)
    return (nodes + 1) / 2, weights / 2


def _excess(u: Float[Array, "*shape"]) -> Float[Array, "*shape"]:
    return jnp.expm1(u) - u


def log_outer_tail(u: Float[Array, "*shape"], dim: int) -> Float[Array, "*shape"]:
    """log P(U <= u) where u < 0, and log P(U >= u) elsewhere."""
    half_dim = dim / 2
    lower = u < 0
    slope = jnp.expm1(u)

    # `reach` solves a quadratic lower bound on the fall of the log density.
    fall = _DEPTH / half_dim
    linear_term = 2 * jnp.abs(jax.lax.stop_gradient(slope)) - jnp.where(lower, fall, 0)
    reach = 4 * fall / (linear_term + jnp.hypot(linear_term, math.sqrt(8 * fall)))

    nodes, weights = (
        jnp.asarray(values, u.dtype).reshape((1,) * u.ndim + (-1,))
        for values in _unit_interval_rule()
    )
    step = jnp.where(lower, -reach, reach)[..., None] * nodes
    rise = slope[..., None] * jnp.expm1(step) + _excess(step)  # excess(u + step) - excess(u)
    integral = jnp.sum(weights * jnp.exp(-half_dim * rise), axis=-1)
    log_normaliser = math.lgamma(half_dim) + half_dim - half_dim * math.log(half_dim)
    return jnp.log(reach) + jnp.log(integral) - half_dim * _excess(u) - log_normaliser


def approximate_quantile(score: Float[Array, "*shape"], dim: int) -> Float[Array, "*shape"]:
    """Roughly the u that is as far into its tail as `score` is into a standard Gaussian's."""
    excess = score**2 / dim
    root = jnp.sqrt(2 * excess)
    return jnp.where(score < 0, jnp.expm1(-root) - excess, jnp.log1p(excess + jnp.log1p(root)))
