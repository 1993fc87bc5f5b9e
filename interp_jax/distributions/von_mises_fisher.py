"""The von Mises-Fisher distribution on the unit sphere of m coordinates.

With w the cosine to the mean direction, everything is written in 1 - w, and no Bessel function is
formed, so float32 holds from kappa near 0 to 1e6 and for m in the thousands.
"""

import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Key, PRNGKeyArray

from interp_jax.distributions.posterior import split_rows

Scalar = Float[Array, ""]
_TERMS = 32
_NODES, _WEIGHTS = (np.polynomial.legendre.leggauss(32) + np.array([[1], [0]])) / 2


class VonMisesFisher(NamedTuple):
    """`mean` is the unit mean direction. "The prior" is uniform on the sphere."""

    mean: Float[Array, "batch m"]
    kappa: Float[Array, " batch"]

    def sample(self, keys: Key[Array, " batch"]) -> Float[Array, "batch m"]:
        """Exact, and differentiable in both parameters."""
        angle_keys, side_keys = split_rows(keys, 2)
        return jax.vmap(_sample)(angle_keys, side_keys, self.mean, self.kappa)

    def kl_to_prior(self) -> Float[Array, " batch"]:
        """The integral of A(kappa) - A(s) over s from 0 to kappa, where A is the mean of w."""
        m, kappa = self.mean.shape[1], self.kappa[:, None]
        reach = jnp.log1p(kappa / m)
        s = m * jnp.expm1(reach * _NODES[None])
        (a_s, gap_s), (a, gap) = mean_cosine(s, m), mean_cosine(kappa, m)
        difference = jnp.where(a < 0.5, a - a_s, gap_s - gap)
        return (difference * (s + m) * reach * _WEIGHTS[None]).sum(1)

    def log_ratio(self, z: Float[Array, "batch m"]) -> Float[Array, " batch"]:
        """The log of the density over the prior's."""
        _, gap = mean_cosine(self.kappa, self.mean.shape[1])
        return self.kl_to_prior() + self.kappa * (gap - jnp.square(z - self.mean).sum(1) / 2)


def mean_cosine(
    kappa: Float[Array, "*shape"], m: int
) -> tuple[Float[Array, "*shape"], Float[Array, "*shape"]]:
    """A = I(m/2, kappa) / I(m/2 - 1, kappa), and 1 - A, by Perron's continued fraction."""

    def deepen(tail: Array, k: Array) -> tuple[Array, None]:
        return (m + 2 * k - 1) * kappa / (m + k + 2 * kappa - tail), None

    tail, _ = jax.lax.scan(deepen, jnp.zeros_like(kappa), jnp.arange(_TERMS, 0, -1))
    return kappa / (m + kappa - tail), (m - tail) / (m + kappa - tail)


def _sample(
    angle_key: PRNGKeyArray, side_key: PRNGKeyArray, mean: Float[Array, " m"], kappa: Scalar
) -> Float[Array, " m"]:
    m = len(mean)
    angle = _follow_kappa(m, _wood(angle_key, jax.lax.stop_gradient(kappa), m), kappa)
    side = jax.random.normal(side_key, (m,))
    for _ in range(2):  # once leaves rounding error that matters when the two are nearly parallel
        side = side - (side * mean).sum() * mean
        side = side * jax.lax.rsqrt((side * side).sum() + 1e-30)
    return jnp.cos(angle) * mean + jnp.sin(angle) * side


def _wood(key: PRNGKeyArray, kappa: Scalar, m: int) -> Scalar:
    """The angle to the mean, by Wood's rejection sampler."""
    b = (m - 1) / (2 * kappa + jnp.hypot(2 * kappa, m - 1))
    mode = 2 * b / (1 + b)

    def attempt(state: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
        key, draw_key = jax.random.split(state[0])
        radius, turn, test = jax.random.uniform(draw_key, (3,), minval=1e-30)
        # Beta((m - 1) / 2, (m - 1) / 2), which is one coordinate of a uniform direction.
        radius = jnp.sqrt(-jnp.expm1(2 * jnp.log(radius) / (m - 2))) if m > 2 else 1
        beta = (1 + radius * jnp.cos(jnp.pi * turn)) / 2
        gap = 2 * b * beta / (1 - beta + b * beta)
        log_chance = kappa * (mode - gap) + (m - 1) * jnp.log1p(
            (gap - mode) * (1 - mode) / (mode * (2 - mode))
        )
        # A kappa that is not finite ends the loop, and shows in the result.
        return key, gap, jnp.log(test) > log_chance

    _, gap, _ = jax.lax.while_loop(lambda state: state[2], attempt, (key, kappa, jnp.array(True)))
    return 2 * jnp.arcsin(jnp.sqrt(jnp.minimum(gap / 2, 1)))


@functools.partial(jax.custom_jvp, nondiff_argnums=(0,))
def _follow_kappa(m: int, angle: Scalar, kappa: Scalar) -> Scalar:
    """The angle, with the derivative in kappa that keeps its quantile fixed."""
    return angle


@_follow_kappa.defjvp
def _implicit_derivative(m: int, primals: tuple, tangents: tuple) -> tuple[Scalar, Scalar]:
    angle, kappa = primals
    gap, (_, mean_gap) = 2 * jnp.sin(angle / 2) ** 2, mean_cosine(kappa, m)
    # The CDF's derivative is an integral over either tail; the nearer one has no cancellation.
    width = 10 * jax.lax.rsqrt(kappa + m)
    reach = jnp.where(gap < mean_gap, -jnp.minimum(width, angle), jnp.minimum(width, np.pi - angle))
    angles = angle + reach * _NODES
    gaps = 2 * jnp.sin(angles / 2) ** 2
    sines = jnp.maximum(jnp.sin(angles), 1e-20) / jnp.maximum(jnp.sin(angle), 1e-20)
    densities = jnp.exp(kappa * (gap - gaps) + (m - 2) * jnp.log(sines))
    return angle, reach * ((mean_gap - gaps) * densities * _WEIGHTS).sum() * tangents[1]
