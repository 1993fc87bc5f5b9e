"""The ladder VAE: a deterministic pass up, then a pass down that corrects each layer's prior."""

from collections.abc import Sequence

import flax.linen as nn

from interp_jax.distributions.gaussian import Gaussian
from interp_jax.models.cnn_vae import gaussian_head
from interp_jax.models.hierarchy import (
    Conditional,
    Hierarchy,
    Latent,
    layer_sample,
    layered_draw,
    standard,
)
from interp_jax.models.model import Draw, Keys
from interp_jax.models.networks import Decoder, Network, descend
from interp_jax.pixels import Images
from interp_jax.shard import Shard


def top_down(
    evidence: Sequence[Gaussian], downward: Sequence[Conditional], keys: Keys | None
) -> Draw:
    """The top layer's `evidence` is its posterior. A lower one's is multiplied by its prior."""
    posteriors, priors = [evidence[-1]], [standard(evidence[-1].mean)]
    latents = [layer_sample(evidence[-1], keys, len(downward))]
    for layer in reversed(range(len(downward))):
        priors.insert(0, downward[layer](latents[0]))
        posteriors.insert(0, evidence[layer].times(priors[0]))
        latents.insert(0, layer_sample(posteriors[0], keys, layer))
    kl = [q.relative_to(p).kl_to_prior() for q, p in zip(posteriors, priors, strict=True)]
    return layered_draw(latents, posteriors, priors, kl)


class FirstRung(nn.Module):
    network: Network
    size: int
    rank: int

    @nn.compact
    def __call__(self, x: Images, shard: Shard | None) -> tuple[Gaussian, Latent]:
        features = descend(self.network, x, shard)[-1]
        return gaussian_head(features, self.size, self.rank), features


class Lvae(Hierarchy):
    def setup(self) -> None:
        self.encoder = FirstRung(self.network, self.latent_dim, self.rank)
        self.upward = self.rungs(self.sizes[1:])
        self.downward = self.rungs(self.sizes[:-1])
        self.decoder = Decoder(self.network)

    def infer(self, x: Images, keys: Keys | None, shard: Shard | None = None) -> Draw:
        passed = [self.encoder(x, shard)]
        for rung in self.upward:
            passed.append(rung(passed[-1][1]))
        return top_down([evidence for evidence, _ in passed], self.conditional_priors, keys)
