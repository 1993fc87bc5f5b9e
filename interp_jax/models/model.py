"""What the job asks of a model."""

import itertools
from typing import Any, NamedTuple

import flax.linen as nn
import jax
from jaxtyping import Array, Float, Key, PRNGKeyArray

from interp_jax.nn.shard import Shard

Keys = Key[Array, " batch"]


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
    def parts(self) -> dict[str, slice]:
        """Named stretches of the code's last axis, if it has any."""
        return {}

    def prior_codes(self, key: PRNGKeyArray, count: int) -> Float[Array, "count ..."]:
        return jax.random.normal(key, (count, *self.latent_shape))

    def exercise(self, x: Any) -> Any:
        """Uses every parameter, so that `init` can call it."""
        return self.decode(self.encode(x))


class Draw(NamedTuple):
    """One draw from a posterior. The tuples have an entry for each part of the latent."""

    z: Float[Array, "batch ..."]  # what `error` takes
    log_ratio: Float[Array, " batch"]  # log q(z | x) - log p(z)
    kl: tuple[Float[Array, " batch"], ...]  # together, that ratio's mean, or an unbiased estimate
    means: tuple[Float[Array, "batch ..."], ...]


def draw_from(posterior: Any, keys: Keys, parts: dict[str, slice] | None = None) -> Draw:
    """`parts`, if given, split a diagonal Gaussian's KL."""
    z = posterior.sample(keys)
    pieces = [jax.tree.map(lambda a, p=p: a[:, p], posterior) for p in (parts or {}).values()]
    kl, means = zip(*((q.kl_to_prior(), q.mean) for q in pieces or [posterior]), strict=True)
    return Draw(z, posterior.log_ratio(z), kl, means)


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
