"""The Flax modules that all models build on."""

import itertools
from typing import Any

import flax.linen as nn
import jax
from jaxtyping import Array, Float, PRNGKeyArray

from interp_jax.distributions.posterior import Draw, Keys, draw_from
from interp_jax.nn.shard import Shard


class Model(nn.Module):
    """A subclass has `latent_shape`, `encode(x)` and `decode(z)`.

    It may also have `between(z1, z2, lam)`, an interpolator of its own, and `infer(x, keys, shard)`
    with `error(z, x, shard)`, which make it trainable by the ELBO.
    """

    @property
    def prior(self) -> str:
        """How its codes are distributed; a key of `priors.PRIORS`."""
        return "gaussian"

    @property
    def generative(self) -> bool:
        """Whether `prior_codes` draws codes like those of real items."""
        return True

    @property
    def decodes_in_range(self) -> bool:
        """Whether `decode` is sure to return the items' own scale. If not, scoring checks it."""
        return True

    @property
    def parts(self) -> dict[str, slice]:
        """Named stretches of the code's last axis, if it has any."""
        return {}

    def prior_codes(self, key: PRNGKeyArray, count: int) -> Float[Array, "count ..."]:
        return jax.random.normal(key, (count, *self.latent_shape))

    def initialise(self, x: Any) -> Any:
        """Uses every parameter, so that `init` can call it."""
        return self.decode(self.encode(x))


def halving_sizes(first: int, layers: int) -> tuple[int, ...]:
    return tuple(max(first >> layer, 1) for layer in range(layers))


def named_parts(word: str, sizes: tuple[int, ...]) -> dict[str, slice]:
    bounds = itertools.pairwise(itertools.accumulate(sizes, initial=0))
    return {f"{word} {number}": slice(*ends) for number, ends in enumerate(bounds, 1)}


class Interpolant(Model):
    """A model that is made for its paths alone. Its codes follow no prior."""

    @property
    def prior(self) -> str:
        return "none"

    @property
    def generative(self) -> bool:
        return False


class FlatVae(Model):
    """A VAE whose `posterior(x, shard)` is one distribution. An item's code is its mean."""

    def encode(self, x: Any) -> Float[Array, "batch ..."]:
        return self.posterior(x).mean

    def infer(self, x: Any, keys: Keys, shard: Shard | None = None) -> Draw:
        return draw_from(self.posterior(x, shard), keys, self.parts)
