"""Content plus pose: a code on which t acts as a rotation, for objects seen in training."""

from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, PRNGKeyArray
from ml_collections import ConfigDict

from interp_jax.data.sequences import Sequences
from interp_jax.models.model import Interpolant
from interp_jax.models.spec import NETWORK_SETTINGS, Items, ModelSpec, Rules, Summary
from interp_jax.nn.layers import Hidden, dense
from interp_jax.nn.networks import Decoder, Network
from interp_jax.nn.shard import Shard, local_shard
from interp_jax.objectives.objective import Objective, Parts, Step, objective_of
from interp_jax.objectives.optimisers import optimiser_of
from interp_jax.objectives.sampling import group_table, same_group, t_fractions
from interp_jax.pixels import Images, UnitImages, clipped_error

# A t that is not circular covers less than half a turn, so the short way round is the right one.
OPEN_ARC = 0.8 * np.pi
_MARGIN = 0.1 * OPEN_ARC
_THUMBNAIL, _WIDTH, _COARSE, _FINE = 16, 256, 48, 9

Codes = Float[Array, "batch d"]
Content = Float[Array, "batch content"]
Angles = Float[Array, " batch"]


class ContentEncoder(nn.Module):
    size: int

    @nn.compact
    def __call__(self, x: Float[Array, "batch h w c"], shard: Shard | None) -> Content:
        sides = (min(side, _THUMBNAIL) for side in x.shape[1:3])
        small = jax.image.resize(x, (len(x), *sides, x.shape[3]), "linear")
        hidden = Hidden(_WIDTH, "silu", name="first")(small, shard)
        hidden = Hidden(_WIDTH, "silu", name="second")(hidden, shard)
        return dense(hidden, self.size, "content").astype(jnp.float32)


class PoseModel(Interpolant):
    """The code is the content, then the cosine and sine of the pose.

    The decoder is given Fourier features of the pose, up to the order `harmonics`. The views must
    be dense enough to determine that many.
    """

    network: Network
    latent_dim: int
    circular: bool
    harmonics: int

    @property
    def latent_shape(self) -> tuple[int, ...]:
        return (self.latent_dim,)

    @property
    def parts(self) -> dict[str, slice]:
        return {"content": slice(0, -2), "pose": slice(-2, None)}

    def setup(self) -> None:
        self.encoder = ContentEncoder(self.latent_dim - 2)
        self.mixers = [Hidden(_WIDTH, "silu") for _ in range(3)]
        self.decoder = Decoder(self.network)

    def content(self, x: Images, shard: Shard | None = None) -> Content:
        return self.encoder(self.network.centred(x), shard)

    def render(
        self, content: Content, angle: Angles, shard: Shard | None = None
    ) -> Float[Array, "batch h w c"]:
        """Pixels in [-1, 1], before clipping."""
        order = np.arange(1, self.harmonics + 1, dtype=np.float32)[None]
        phases = angle[:, None] * order * (1 if self.circular else 2)
        waves = [wave(phases) / order for wave in (jnp.cos, jnp.sin)]
        hidden = jnp.concatenate([content / np.sqrt(content.shape[1]), *waves], axis=1)
        for mixer in self.mixers:
            hidden = mixer(hidden.astype(self.network.dtype), shard)
        return self.decoder(hidden, shard)

    def encode(self, x: Images) -> Codes:
        """The pose is the one that decodes closest to the image, found on two grids."""
        content, truth = self.content(x), self.network.centred(x)

        def best_of(angles: Float[Array, "tries batch"]) -> Angles:
            def error(angle: Angles) -> Angles:
                pixels: Any = self.clone(parent=None).apply(
                    self.variables, content, angle, method="render"
                )
                return jnp.square(pixels.clip(-1, 1) - truth).reshape(len(x), -1).sum(1)

            return angles[jax.lax.map(error, angles).argmin(0), jnp.arange(len(x))]

        low, high = (0, 2 * np.pi) if self.circular else (-_MARGIN, OPEN_ARC + _MARGIN)
        grid, gap = np.linspace(low, high, max(_COARSE, 2 * self.harmonics), retstep=True)
        angle = best_of(jnp.tile(grid[:, None], (1, len(x))))
        angle = best_of(angle[None] + np.linspace(-0.7, 0.7, _FINE)[:, None] * gap)
        return _code(content, angle)

    def decode(self, z: Codes) -> UnitImages:
        return (self.render(z[:, :-2], _angle(z)).clip(-1, 1) + 1) / 2

    def between(self, z1: Codes, z2: Codes, lam: Angles) -> Codes:
        """The content goes straight, and the pose turns at a constant speed."""
        turn = (_angle(z2) - _angle(z1) + np.pi) % (2 * np.pi) - np.pi
        content = z1[:, :-2] + lam[:, None] * (z2 - z1)[:, :-2]
        return _code(content, _angle(z1) + lam * turn)

    def initialise(self, x: Images) -> Float[Array, "batch h w c"]:
        return self.render(self.content(x), jnp.zeros(len(x)))


def _code(content: Content, angle: Angles) -> Codes:
    return jnp.column_stack([content, jnp.cos(angle), jnp.sin(angle)])


def _angle(z: Codes) -> Angles:
    return jnp.arctan2(z[:, -1], z[:, -2])


def objective(config: ConfigDict, model: PoseModel) -> Objective:
    """Decodes each view from its own pose and the content of any view of its object."""
    batch_size = config.train.batch_size

    def batch_loss(bound: PoseModel, data: Any, key: PRNGKeyArray, step: Step) -> Parts:
        shard, (batch_key, member_key) = local_shard(batch_size), jax.random.split(key)
        chosen = jax.random.randint(batch_key, (batch_size,), 0, len(data["items"]))
        chosen, others = map(shard.take, (chosen, same_group(data["groups"], chosen, member_key)))
        angle = data["place"][chosen] * (2 * jnp.pi if model.circular else OPEN_ARC)
        pixels = bound.render(bound.content(data["items"][others], shard), angle, shard)
        return {"loss": shard.mean(clipped_error(pixels, data["items"][chosen]))}

    return objective_of(model, batch_loss, ("loss",), optimiser_of(config), averaged=True)


def build(config: ConfigDict, summary: Summary) -> PoseModel:
    views = summary["splits"]["train"] // summary["groups"]
    network, harmonics = Network.of(config.model, summary["shape"]), int(np.clip(views // 4, 2, 64))
    return PoseModel(network, config.model.latent_dim, bool(summary["period"]), harmonics)


def poses(config: ConfigDict, data: Sequences, items: Items) -> dict[str, Any]:
    return {"place": t_fractions(data, items), "groups": group_table(data.group[items])}


def rules(config: ConfigDict) -> Rules:
    return [
        (config.model.latent_dim >= 3, "content and pose need a model.latent_dim of at least 3")
    ]


SPEC = ModelSpec(
    kinds=("images",),
    build=build,
    objective=objective,
    reads=("model.latent_dim", *NETWORK_SETTINGS, "train.batch_size"),
    rules=rules,
    training_extras=poses,
    encodes_by_search=True,
).trained_on_t()
