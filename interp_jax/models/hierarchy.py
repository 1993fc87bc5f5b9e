"""The generative model that the hierarchical and the ladder VAE share, and their bounds.

Lists run from the bottom layer, which the decoder reads, to the top. An item's code holds each
layer's latent in standard deviations from its conditional prior. So the codes have a standard
Gaussian prior, and an upper part of a code moves everything below it.
"""

from collections.abc import Callable, Sequence

import flax.linen as nn
import jax.numpy as jnp
from jaxtyping import Array, Float

from interp_jax.distributions.gaussian import Gaussian
from interp_jax.distributions.posterior import Draw, Keys, split_rows
from interp_jax.models.cnn_vae import IMAGE_VAE, CnnVae, Codes, gaussian_head
from interp_jax.models.model import halving_sizes, named_parts
from interp_jax.nn.layers import ACTIVATIONS, dense
from interp_jax.nn.shard import Shard
from interp_jax.pixels import Images

SETTINGS = {"layers": 3}

Latent = Float[Array, "batch _size"]
Conditional = Callable[[Latent], Gaussian]


def layer_sample(q: Gaussian, keys: Keys | None, layer: int) -> Latent:
    """Without keys, the mean."""
    return q.mean if keys is None else q.sample(split_rows(keys, layer + 1)[layer])


def standard(like: Latent) -> Gaussian:
    return Gaussian(jnp.zeros_like(like), jnp.zeros_like(like))


def layered_draw(
    latents: Sequence[Latent],
    posteriors: Sequence[Gaussian],
    priors: Sequence[Gaussian],
    kl: Sequence[Array],
) -> Draw:
    layers = list(zip(latents, posteriors, priors, strict=True))
    ratios = jnp.stack([q.log_density(z) - p.log_density(z) for z, q, p in layers])
    return Draw(
        latents[0], ratios.sum(0), tuple(kl), tuple(p.standardised(q.mean) for _, q, p in layers)
    )


class Rung(nn.Module):
    """Two dense layers to a Gaussian. It returns their features too."""

    size: int
    activation: str

    @nn.compact
    def __call__(self, x: Latent) -> tuple[Gaussian, Latent]:
        for name in ("first", "second"):
            x = dense(x, min(max(4 * self.size, 64), 512), name)
            x = ACTIVATIONS[self.activation](nn.LayerNorm(name=f"{name}_norm")(x))
        mean, log_variance = gaussian_head(x, self.size)
        # A layer that starts out as mere noise is dropped before it can become of use.
        return Gaussian(mean, log_variance - 2.5), x


class Hierarchy(CnnVae):
    """Each layer is half the size of the one below. Without keys, `infer` takes the means."""

    layers: int = 3

    @property
    def sizes(self) -> tuple[int, ...]:
        return halving_sizes(self.latent_dim, self.layers)

    @property
    def latent_shape(self) -> tuple[int, ...]:
        return (sum(self.sizes),)

    @property
    def parts(self) -> dict[str, slice]:
        return named_parts("layer", self.sizes)

    def setup(self) -> None:
        super().setup()
        self.upward = [Rung(size, self.network.activation) for size in self.sizes[1:]]
        self.downward = [Rung(size, self.network.activation) for size in self.sizes[:-1]]

    @property
    def conditional_priors(self) -> list[Conditional]:
        """Entry l gives p(z_l | z_l+1)."""
        return [lambda z, rung=rung: rung(z)[0] for rung in self.downward]  # type: ignore[misc]

    def encode(self, x: Images) -> Codes:
        return jnp.concatenate(self.infer(x, None).means, axis=1)

    def from_code(self, code: Codes) -> Latent:
        *lower, z = (code[:, part] for part in self.parts.values())
        for noise, prior in zip(lower[::-1], self.conditional_priors[::-1], strict=True):
            z = prior(z).at(noise)
        return z

    def infer(self, x: Images, keys: Keys | None, shard: Shard | None = None) -> Draw:
        raise NotImplementedError


HIERARCHY = IMAGE_VAE._replace(settings=SETTINGS, ranges={"model.layers": (1, 8)})
