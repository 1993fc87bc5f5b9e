"""A plain GAN (Goodfellow et al., 2014). It has no encoder, so codes are found by inversion."""

import math
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax.lax import stop_gradient
from jaxtyping import Array, Float, PRNGKeyArray
from ml_collections import ConfigDict

from interp_jax.distributions.gaussian import standard_normal
from interp_jax.evaluation.disentanglement import code_statistics
from interp_jax.inversion import PRIOR_DRAWS, invert
from interp_jax.models.model import Model
from interp_jax.models.spec import NETWORK_SETTINGS, ModelSpec, Summary, TrainedModel
from interp_jax.nn import convolution
from interp_jax.nn.layers import dense
from interp_jax.nn.networks import Decoder, Network
from interp_jax.nn.shard import Shard, local_shard, whole_batch
from interp_jax.objectives.objective import Objective, Parts, Step, Variables, initialiser
from interp_jax.objectives.optimisers import optimiser_of
from interp_jax.pixels import Images, UnitImages, to_unit

SETTINGS = {"prior": "gaussian", "critic_rate": 1.0}
Codes = Float[Array, "batch d"]
Pair = tuple[Any, Any]  # images and their codes
CRITIC_WIDTH = 256
# The critic sees images through this much noise. Else a background that is exactly white, which a
# tanh never reaches, tells it everything.
_NOISE = 0.15
_RECOVERED_DRAWS = 200
_he = nn.initializers.he_normal()


def critic_layer(x: Float[Array, "batch n"], width: int, name: str) -> Float[Array, "batch width"]:
    return nn.leaky_relu(nn.Dense(width, dtype=x.dtype, kernel_init=_he, name=name)(x), 0.2)


class CriticFeatures(nn.Module):
    """The encoder's stack without BatchNorm, and a last feature: how much the batch varies.

    That lets the critic see a generator that makes one image only.
    """

    network: Network

    @nn.compact
    def __call__(self, x: Images, shard: Shard) -> Float[Array, "batch n"]:
        grid = self.network.centred(x)
        for level, width in enumerate(self.network.widths):
            if self.network.kind != "mlp" and max(grid.shape[1:3]) > 2:
                kernel = self.param(f"kernel{level}", _he, (3, 3, grid.shape[-1], width))
                bias = self.param(f"bias{level}", nn.initializers.zeros, (1, 1, 1, width))
                grid = convolution.down(grid, kernel.astype(grid.dtype)) + bias.astype(grid.dtype)
                grid = nn.leaky_relu(grid, 0.2)
            else:
                grid = critic_layer(grid.reshape(len(x), -1), width, f"dense{level}")[:, None, None]
        features = grid.reshape(len(x), -1)
        variance = shard.mean(jnp.square(features - shard.mean(features)[None]))
        return jnp.column_stack([features, jnp.full(len(x), jnp.sqrt(variance + 1e-6).mean())])


class Critic(nn.Module):
    network: Network

    @nn.compact
    def __call__(self, x: Images, z: Codes | None, shard: Shard) -> Float[Array, " batch"]:
        hidden = critic_layer(CriticFeatures(self.network)(x, shard), CRITIC_WIDTH, "image")
        return dense(hidden, 1, "logit")[:, 0].astype(jnp.float32)


class Gan(Model):
    """`real_logit` is the critic's output. With real images, its z is their `real_codes`."""

    network: Network
    latent_dim: int
    code_prior: str = "gaussian"
    inversion_steps: int = 100

    @property
    def latent_shape(self) -> tuple[int, ...]:
        return (self.latent_dim,)

    @property
    def prior(self) -> str:
        return self.code_prior

    def setup(self) -> None:
        self.decoder = Decoder(self.network)
        self.critic: nn.Module = Critic(self.network)

    def prior_codes(self, key: PRNGKeyArray, count: int) -> Float[Array, "count d"]:
        return PRIOR_DRAWS[self.prior](key, (count, self.latent_dim))

    def real_codes(self, x: Images, shard: Shard | None = None) -> Codes | None:
        return None

    def real_logit(self, x: Images, z: Codes | None, shard: Shard) -> Float[Array, " batch"]:
        return self.critic(x, z, shard)

    def decode(self, z: Codes, shard: Shard | None = None) -> UnitImages:
        return (jnp.tanh(self.decoder(z, shard)) + 1) / 2

    def encode(self, x: Images) -> Codes:
        def generate(z: Codes) -> Array:
            return jnp.asarray(self.clone(parent=None).apply(self.variables, z, method="decode"))

        return invert(generate, x, self.latent_dim, prior=self.prior, steps=self.inversion_steps).z

    def initialise(self, x: Images) -> Float[Array, " batch"]:
        fake = self.decode(jnp.zeros((len(x), self.latent_dim)))
        return self.real_logit(fake, self.real_codes(x), whole_batch(len(x)))


def objective(config: ConfigDict, model: Any) -> Objective:
    """Both players as one non-saturating loss: each is held fixed in the other's term."""
    batch_size = config.train.batch_size

    def make(bound: Gan, x: Any, z: Array, key: PRNGKeyArray) -> tuple[Pair, Pair]:
        shard = local_shard(batch_size)
        noise = _NOISE * standard_normal(shard.keys(key), x.shape[1:])
        return (to_unit(x) + noise, bound.real_codes(x, shard)), (bound.decode(z, shard) + noise, z)

    def loss(
        variables: Variables, data: Any, key: PRNGKeyArray, step: Step
    ) -> tuple[Parts, Variables]:
        shard, (batch_key, code_key, noise_key) = local_shard(batch_size), jax.random.split(key, 3)
        x = data["items"][shard.choose(batch_key, len(data["items"]))]
        z = shard.take(model.prior_codes(code_key, batch_size))
        (real, fake), statistics = model.apply(
            variables, x, z, noise_key, method=make, mutable="batch_stats"
        )

        def cross_entropy(variables: Variables, pair: Any, sign: int) -> Float[Array, ""]:
            return shard.mean(
                jax.nn.softplus(-sign * model.apply(variables, *pair, shard, method="real_logit"))
            )

        fixed = stop_gradient(variables)
        critic = cross_entropy(variables, stop_gradient(real), 1)
        critic += cross_entropy(variables, stop_gradient(fake), -1)
        generator = cross_entropy(fixed, fake, 1) + (
            0 if real[1] is None else cross_entropy(fixed, real, -1)
        )
        return {"loss": critic + generator, "critic": critic, "generator": generator}, statistics

    # Momentum makes two players overshoot each other.
    optimiser = optax.partition(
        {
            "generator": optimiser_of(config, 0.5),
            "critic": optimiser_of(config, 0.5, config.model.critic_rate),
        },
        lambda params: {name: "critic" if name == "critic" else "generator" for name in params},
    )
    return Objective(
        initialiser(model), loss, ("loss", "critic", "generator"), optimiser, averaged=True
    )


def build(config: ConfigDict, summary: Summary, module: type[Gan] = Gan) -> Gan:
    network, own = Network.of(config.model, summary["shape"]), config.model
    return module(network, own.latent_dim, own.prior, config.eval.inference_steps)


def diagnostics(trained: TrainedModel) -> dict[str, Any]:
    """Also encodes generated images. Chance pairs each known code with the next image's."""
    count = min(_RECOVERED_DRAWS, trained.config.eval.item_count + 1)
    z = np.asarray(trained.model.prior_codes(jax.random.key(trained.config.seed + 1), count))
    found = trained.batches.map(lambda rows: trained.encode(trained.decode(z[rows])), count)
    errors = np.square(found - z).mean(1)
    recovery = {
        "mean_error": float(errors.mean()),
        "median_error": float(np.median(errors)),
        "chance_error": float(np.square(np.roll(found, 1, axis=0) - z).mean()),
    }
    return code_statistics(trained.codes(), trained.data, trained.items) | {"recovery": recovery}


SPEC = ModelSpec(
    kinds=("images",),
    build=build,
    objective=objective,
    settings=SETTINGS,
    reads=("model.latent_dim", *NETWORK_SETTINGS, "train.batch_size"),
    choices={"model.prior": PRIOR_DRAWS},
    ranges={"model.critic_rate": (0, math.inf)},
    diagnostics=diagnostics,
    encodes_by_search=True,
)
