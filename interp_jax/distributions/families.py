"""Exponential families of one variable: p(x) = exp(t(x) . eta - F(eta) + k(x)).

Natural parameters and statistics are tuples of arrays, and everything is elementwise.
"""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax.scipy.special import digamma, gammaln
from jaxtyping import Array, Float, PRNGKeyArray

Values = Float[Array, "*shape"]
Natural = tuple[Values, ...]


class Family(NamedTuple):
    """`sample(key, *eta)` is differentiable in eta if `reparameterised`."""

    statistics: Callable[[Values], Natural]
    log_normaliser: Callable[..., Values]
    log_carrier: Callable[[Values], Values]
    sample: Callable[..., Values]
    reparameterised: bool

    def expected_statistics(self, eta: Natural) -> Natural:
        """The gradient of the log-normaliser. In each family here, the last is the mean of x."""
        return jax.grad(lambda eta: self.log_normaliser(*eta).sum())(eta)

    def mean(self, eta: Natural) -> Values:
        return self.expected_statistics(eta)[-1]

    def log_density(self, eta: Natural, x: Values) -> Values:
        return _dot(self.statistics(x), eta) - self.log_normaliser(*eta) + self.log_carrier(x)

    def kl(self, q: Natural, p: tuple[Float[Array, "..."], ...]) -> Values:
        """KL(q || p), the Bregman divergence of the log-normaliser."""
        gaps = tuple(b - a for a, b in zip(q, p, strict=True))
        linear = _dot(self.expected_statistics(q), gaps)
        return self.log_normaliser(*p) - self.log_normaliser(*q) - linear


def _dot(a: tuple[Array, ...], b: tuple[Array, ...]) -> Array:
    first, *others = (x * y for x, y in zip(a, b, strict=True))
    return sum(others, first)


@jax.custom_jvp
def _digamma(x: Values) -> Values:
    return digamma(x)


def _trigamma(x: Values) -> Values:
    """By recurrence up to x + 6, and Stirling's series there: far quicker than `polygamma`."""
    r = 1 / (x + 6)
    tail = r + r**2 * (1 / 2 + r * (1 / 6 - r**2 * (1 / 30 - r**2 / 42)))
    return sum((1 / (x + k) ** 2 for k in range(6)), tail)


@jax.custom_jvp
def _log_gamma(x: Values) -> Values:
    return gammaln(x)


_digamma.defjvps(lambda tangent, _, x: tangent * _trigamma(x))
_log_gamma.defjvps(lambda tangent, _, x: tangent * _digamma(x))

_BOOST = 6


def _gamma(key: PRNGKeyArray, shape: Values, minus_rate: Values) -> Values:
    """Marsaglia and Tsang's sampler at a shape raised by `_BOOST`, brought down by uniform powers.

    The draws are exact. The gradient leaves out the rejection step, which at such shapes turns
    down about 0.5% of proposals. `jax.random.gamma` and its gradient, which go one element at a
    time on a CPU, would be most of a training step.
    """
    d = shape + _BOOST - 1 / 3
    fixed = jax.lax.stop_gradient(d)

    def cube(noise: Values, d: Values) -> Values:
        return (1 + noise * jax.lax.rsqrt(9 * d)) ** 3

    def attempt(state: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
        key, noise_key, test_key = jax.random.split(state[0], 3)
        noise = jnp.where(state[2], jax.random.normal(noise_key, d.shape), state[1])
        v = jnp.maximum(cube(noise, fixed), 1e-30)
        log_chance = noise**2 / 2 + fixed * (1 - v + jnp.log(v))
        return key, noise, state[2] & (jnp.log(jax.random.uniform(test_key, d.shape)) > log_chance)

    key, boost_key = jax.random.split(key)
    start = (key, jnp.zeros_like(d), jnp.ones(d.shape, bool))
    _, noise, _ = jax.lax.while_loop(lambda state: state[2].any(), attempt, start)
    drops = jax.random.exponential(boost_key, (_BOOST, *d.shape))
    drop = sum(drops[i] / (shape + i) for i in range(_BOOST))
    return d * cube(noise, d) * jnp.exp(-drop) / -minus_rate


def _normal(key: PRNGKeyArray, square: Values, linear: Values) -> Values:
    variance = -0.5 / square
    return linear * variance + jnp.sqrt(variance) * jax.random.normal(key, linear.shape)


# eta = (shape, -rate). Keeping the usual -1 in the carrier leaves small shapes their precision.
GAMMA = Family(
    lambda x: (jnp.log(x), x),
    lambda shape, minus_rate: _log_gamma(shape) - shape * jnp.log(-minus_rate),
    lambda x: -jnp.log(x),
    _gamma,
    reparameterised=True,
)
# eta = (-1 / (2 variance), mean / variance)
NORMAL = Family(
    lambda x: (x**2, x),
    lambda square, linear: -(linear**2) / (4 * square) - jnp.log(-2 * square) / 2,
    lambda x: jnp.full_like(x, -jnp.log(2 * jnp.pi) / 2),
    _normal,
    reparameterised=True,
)
# eta = (log rate,)
POISSON = Family(
    lambda x: (x,),
    jnp.exp,
    lambda x: -gammaln(x + 1),
    lambda key, eta: jax.random.poisson(key, jnp.exp(jax.lax.stop_gradient(eta))).astype(eta.dtype),
    reparameterised=False,
)
# eta = (log odds,)
BERNOULLI = Family(
    lambda x: (x,),
    jax.nn.softplus,
    jnp.zeros_like,
    lambda key, eta: jax.random.bernoulli(key, jax.nn.sigmoid(eta)).astype(eta.dtype),
    reparameterised=False,
)
