"""The ladder VAE (Sønderby et al., 2016): a pass up, then one down that corrects each prior."""

from collections.abc import Sequence

from ml_collections import ConfigDict

from interp_jax.distributions.gaussian import Gaussian
from interp_jax.distributions.posterior import Draw, Keys
from interp_jax.models import hierarchy
from interp_jax.models.cnn_vae import builder
from interp_jax.models.hierarchy import Conditional, Hierarchy, layer_sample, layered_draw, standard
from interp_jax.nn.shard import Shard
from interp_jax.objectives.elbo import Elbo, elbo
from interp_jax.objectives.objective import Objective
from interp_jax.objectives.optimisers import optimiser_of
from interp_jax.pixels import Images

# Without a warm-up, the upper layers are switched off before they become useful.
_USUAL_WARMUP = 1000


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


class Lvae(Hierarchy):
    def infer(self, x: Images, keys: Keys | None, shard: Shard | None = None) -> Draw:
        passed = [self.encoder.with_features(x, shard)]
        for rung in self.upward:
            passed.append(rung(passed[-1][1]))
        return top_down([evidence for evidence, _ in passed], self.conditional_priors, keys)


def objective(config: ConfigDict, model: Lvae) -> Objective:
    return elbo(model, Elbo.of(config, usual_warmup=_USUAL_WARMUP), optimiser_of(config))


SPEC = hierarchy.HIERARCHY._replace(build=builder(Lvae, "layers"), objective=objective)
