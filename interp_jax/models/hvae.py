"""The hierarchical VAE: inference goes bottom-up, one sampled layer from the last."""

from collections.abc import Sequence

import jax.numpy as jnp

from interp_jax.distributions.gaussian import Gaussian
from interp_jax.distributions.posterior import Draw, Keys
from interp_jax.models import hierarchy
from interp_jax.models.cnn_vae import builder
from interp_jax.models.hierarchy import Conditional, Hierarchy, layer_sample, layered_draw, standard
from interp_jax.nn.shard import Shard
from interp_jax.pixels import Images


def bottom_up(
    first: Gaussian,
    upward: Sequence[Conditional],
    downward: Sequence[Conditional],
    keys: Keys | None,
) -> Draw:
    """`first` is q(z_1 | x). `upward` holds each q(z_l+1 | z_l), and `downward` each p."""
    posteriors, latents = [first], [layer_sample(first, keys, 0)]
    for layer, conditional in enumerate(upward, 1):
        posteriors.append(conditional(latents[-1]))
        latents.append(layer_sample(posteriors[-1], keys, layer))
    priors = [prior(z) for prior, z in zip(downward, latents[1:], strict=True)]
    # A layer's prior depends on that layer's own sample, by way of the layer above. The closed form
    # of the KL would ignore that and give no bound, so only the entropy is taken exactly.
    kl = [
        -p.log_density(z) - (q.log_variance + jnp.log(2 * jnp.pi * jnp.e)).sum(1) / 2
        for z, q, p in zip(latents[:-1], posteriors[:-1], priors, strict=True)
    ]
    top = posteriors[-1]
    return layered_draw(
        latents, posteriors, [*priors, standard(top.mean)], [*kl, top.kl_to_prior()]
    )


class Hvae(Hierarchy):
    def infer(self, x: Images, keys: Keys | None, shard: Shard | None = None) -> Draw:
        upward = [lambda z, rung=rung: rung(z)[0] for rung in self.upward]
        return bottom_up(self.encoder(x, shard), upward, self.conditional_priors, keys)


SPEC = hierarchy.HIERARCHY._replace(build=builder(Hvae, "layers"))
