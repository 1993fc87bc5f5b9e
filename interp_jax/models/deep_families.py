"""Deep exponential families (Ranganath et al., 2015): layers of latents above counts.

Lists run from the bottom layer up. The posterior is mean-field, in each variable's own family.
Every layer has one more unit that is always 1, so that no rate is ever zero.
"""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax.lax import stop_gradient
from jaxtyping import Array, Float, PRNGKeyArray
from ml_collections import ConfigDict

from interp_jax.counts import Counts
from interp_jax.distributions.families import BERNOULLI, GAMMA, NORMAL, POISSON, Family
from interp_jax.errors import InputError
from interp_jax.evaluation import documents
from interp_jax.inversion import minimise
from interp_jax.models.model import Model, halving_sizes, named_parts
from interp_jax.models.spec import ItemScores, ModelSpec, Rules, Summary, TrainedModel
from interp_jax.objectives.objective import Objective, Parts, Step, Variables
from interp_jax.objectives.optimisers import optimiser_of

SETTINGS = {"layers": 3, "latents": ("gamma",), "weights": "gamma"}

# Shapes below 1 make a gamma variable sparse.
_LATENT_SHAPE, _WEIGHT_PRIOR, _TOP_DRIVE = 0.3, (0.3, -0.3), 0.5
_SCORE_SAMPLES, _LOCAL_RATE = 4, 0.4
_SHOWN_TOPICS, _SHOWN_WORDS = 20, 10

Raw = Float[Array, "_parameters *_shape"]  # a posterior's unconstrained parameters
Local = list[Raw]


class Law(NamedTuple):
    """A family, with the natural parameters of its posterior and of its prior."""

    family: Family
    from_raw: Callable[..., tuple[Array, ...]]
    start: tuple[float, ...]
    prior: Callable[..., tuple[Any, ...]]


def _gamma(log_mean: Array, log_shape: Array) -> tuple[Array, Array]:
    shape = 0.02 + jnp.exp(jnp.minimum(log_shape, 8))
    return shape, -shape * jnp.exp(-jnp.maximum(log_mean, -20))


# A latent's prior is a function of its drive, the positive output of the layer above. The drive is
# the mean of a gamma or Poisson latent. A Bernoulli one is on if that Poisson would not be zero.
LATENTS = {
    "gamma": Law(GAMMA, _gamma, (0, 2), lambda a: (_LATENT_SHAPE, -_LATENT_SHAPE / a)),
    "poisson": Law(POISSON, lambda eta: (eta,), (-1,), lambda a: (jnp.log(a),)),
    "bernoulli": Law(
        BERNOULLI, lambda eta: (eta,), (-1,), lambda a: (a + jnp.log(-jnp.expm1(-a)),)
    ),
}
WEIGHTS = {
    "gamma": Law(GAMMA, _gamma, (-3, 2), lambda: _WEIGHT_PRIOR),
    "gaussian": Law(
        NORMAL,
        lambda mean, log_precision: (-jnp.exp(log_precision) / 2, mean * jnp.exp(log_precision)),
        (0, 5),
        lambda: (-0.5, 0.0),
    ),
}


def _start(law: Law, key: PRNGKeyArray, shape: tuple[int, ...]) -> Raw:
    raw = jnp.stack([jnp.full(shape, value, jnp.float32) for value in law.start])
    return raw.at[0].add(0.3 * jax.random.normal(key, shape))


def _with_one(z: Float[Array, "*batch units"]) -> Float[Array, "*batch more"]:
    return jnp.concatenate([z, jnp.ones_like(z[..., :1])], axis=-1)


def _advantage(gain: Float[Array, "samples rows"]) -> Float[Array, "samples rows"]:
    """Each sample's lead over the mean of the others: a baseline that adds no bias."""
    return stop_gradient(gain - gain.mean(0, keepdims=True)) * len(gain) / (len(gain) - 1)


class Def(Model):
    """`latents` names each layer's family, and `weights` that of the weights between layers.

    The weights from the bottom layer to the words ("topics") are gamma, as rates must be positive.
    A code is every layer's posterior mean.
    """

    words: int
    sizes: tuple[int, ...]
    latents: tuple[str, ...]
    weights: str = "gamma"
    local_steps: int = 200

    @property
    def latent_shape(self) -> tuple[int, ...]:
        return (sum(self.sizes),)

    @property
    def prior(self) -> str:
        return "none"

    @property
    def parts(self) -> dict[str, slice]:
        return named_parts("layer", self.sizes)

    def setup(self) -> None:
        self.topics = self.param(
            "topics", nn.initializers.zeros, (2, self.words, self.sizes[0] + 1)
        )
        self.links = [
            self.param(
                f"link{layer}",
                lambda key, *shape: _start(WEIGHTS[self.weights], key, shape),
                above + 1,
                size,
            )
            for layer, (size, above) in enumerate(zip(self.sizes[:-1], self.sizes[1:], strict=True))
        ]

    def initialise(self, x: Any) -> Array:
        return self.topic_means()

    def start_local(self, key: PRNGKeyArray, rows: int) -> Local:
        keys = jax.random.split(key, len(self.sizes))
        layers = zip(self.latents, keys, self.sizes, strict=True)
        return [_start(LATENTS[name], key, (rows, size)) for name, key, size in layers]

    def topic_means(self) -> Float[Array, "words topics"]:
        """The last column is the constant unit's: the background."""
        return GAMMA.mean(_gamma(*self.topics))

    def link_means(self) -> list[Float[Array, "_above _units"]]:
        law = WEIGHTS[self.weights]
        return [law.family.mean(law.from_raw(*raw)) for raw in self.links]

    def drive(
        self, above: Float[Array, "*batch above"], link: Array
    ) -> Float[Array, "*batch units"]:
        product = _with_one(above) @ link
        return (product if self.weights == "gamma" else nn.softplus(product)) + 1e-4

    def weight_kl(self) -> Float[Array, ""]:
        laws = [WEIGHTS["gamma"], *[WEIGHTS[self.weights]] * len(self.links)]
        pairs = zip(laws, [self.topics, *self.links], strict=True)
        return jnp.stack(
            [
                law.family.kl(law.from_raw(*raw), tuple(map(jnp.asarray, law.prior()))).sum()
                for law, raw in pairs
            ]
        ).sum()

    def bound(
        self, local: Local, x: Counts, key: PRNGKeyArray, exposure: float = 1.0
    ) -> Float[Array, " rows"]:
        """An estimate of each row's ELBO, less a constant, whose gradient is an estimate too.

        `exposure` is the share of each row's tokens that `x` holds.
        """
        laws, link_law = [LATENTS[name] for name in self.latents], WEIGHTS[self.weights]
        samples = 1 if all(law.family.reparameterised for law in laws) else _SCORE_SAMPLES
        latent_keys, link_keys = jax.random.split(key, (2, len(laws)))
        q = [
            tuple(jnp.broadcast_to(eta, (samples, *eta.shape)) for eta in law.from_raw(*raw))
            for law, raw in zip(laws, local, strict=True)
        ]
        z = [
            law.family.sample(key, *eta) for law, key, eta in zip(laws, latent_keys, q, strict=True)
        ]
        links = [
            link_law.family.sample(k, *link_law.from_raw(*raw))
            for k, raw in zip(link_keys, self.links, strict=False)
        ]
        drives = [*map(self.drive, z[1:], links), jnp.asarray(_TOP_DRIVE)]
        kl = [
            law.family.kl(eta, tuple(map(jnp.asarray, law.prior(drive)))).sum(-1)
            for law, eta, drive in zip(laws, q, drives, strict=True)
        ]
        log_topics, topics = GAMMA.expected_statistics(_gamma(*self.topics))
        expected_total = _with_one(laws[0].family.mean(q[0])) @ topics.sum(0)
        # Term l is all that a sample of layer l moves, so it alone enters that layer's score.
        terms = [_log_rates(_with_one(z[0]), jnp.exp(log_topics), x), *(-k for k in kl)]
        total = jnp.stack(terms).sum(0) - exposure * expected_total
        for law, eta, sample, term in zip(laws, q, z, terms, strict=False):
            if not law.family.reparameterised:
                score = _advantage(term) * law.family.log_density(eta, sample).sum(-1)
                total += score - stop_gradient(score)
        return total.mean(0)

    def encode(self, x: Counts, exposure: float = 1.0) -> Float[Array, "rows d"]:
        """Local inference: fits new rows' own parameters, with the weights held fixed."""
        key = jax.random.key(0)

        def loss(local: Local, step: Array) -> Array:
            arguments = (self.variables, local, x, jax.random.fold_in(key, step), exposure)
            return -jnp.sum(jnp.asarray(self.clone(parent=None).apply(*arguments, method="bound")))

        start, scaling = self.start_local(key, len(x)), optax.scale_by_adam(b2=0.9)
        local = minimise(loss, start, self.local_steps, _LOCAL_RATE, scaling)
        laws = (LATENTS[name] for name in self.latents)
        return jnp.column_stack(
            [law.family.mean(law.from_raw(*raw)) for law, raw in zip(laws, local, strict=True)]
        )

    def decode(self, z: Float[Array, "rows d"]) -> Float[Array, "rows words"]:
        """Each word's expected count."""
        return _with_one(z[:, : self.sizes[0]]) @ self.topic_means().T

    def prior_codes(self, key: PRNGKeyArray, count: int) -> Float[Array, "count d"]:
        drive, links, layers = jnp.full((count, self.sizes[-1]), _TOP_DRIVE), self.link_means(), []
        for layer in reversed(range(len(self.sizes))):
            law = LATENTS[self.latents[layer]]
            layers.append(
                law.family.sample(
                    jax.random.fold_in(key, layer), *jnp.broadcast_arrays(*law.prior(drive))
                )
            )
            drive = self.drive(layers[-1], links[layer - 1]) if layer else drive
        return jnp.column_stack(layers[::-1])


def _log_rates(
    z: Float[Array, "samples rows topics"], topics: Float[Array, "words topics"], x: Counts
) -> Float[Array, "samples rows"]:
    """The sum of count times log rate, at the counts that are not zero.

    With the topics' geometric means this is, by Jensen's inequality, a lower bound on its
    expectation over them, so the largest matrix needs no sampling.
    """
    by_row = z.swapaxes(0, 1)

    @jax.checkpoint
    def bundle(inputs: tuple[Array, Array, Array]) -> Float[Array, " samples"]:
        columns, values, owner = inputs
        return jnp.log(by_row[owner] @ topics[columns].T + 1e-12) @ values

    sums = jax.lax.map(bundle, (x.columns, x.values, x.owners), batch_size=min(1024, len(x.owners)))
    return jax.ops.segment_sum(sums, x.owners, len(x), indices_are_sorted=True).T


def _first_topics(x: Counts, topics: int, key: PRNGKeyArray) -> Float[Array, "words topics"]:
    """Each topic starts as the mean row, tilted towards one row of its own."""
    seeds = jax.random.choice(key, len(x), (topics,), replace=topics > len(x))
    shares = (x.owners[:, None] == seeds[None]) / 4 + 1 / len(x)

    def topic(share: Float[Array, " bundles"]) -> Float[Array, " words"]:
        return jnp.zeros(len(x.names)).at[x.columns].add(x.values * share[:, None])

    return (jax.lax.map(topic, shares.T).T + 1 / len(x)) / topics


def objective(config: ConfigDict, model: Def) -> Objective:
    """Fits the weights and every row's own parameters together. The loss is in nats a token.

    Every step sees all of `data["items"]`, on every device.
    """

    def init(data: Any, key: PRNGKeyArray) -> Variables:
        weight_key, topic_key, local_key = jax.random.split(key, 3)
        params = model.init(weight_key, None, method="initialise")["params"]
        means = _first_topics(data["items"], model.sizes[0] + 1, topic_key)
        params["topics"] = jnp.stack([jnp.log(means), jnp.ones_like(means)])
        local = model.start_local(local_key, len(data["items"]))
        return {"params": {**params, "local": {str(n): raw for n, raw in enumerate(local)}}}

    def loss(
        variables: Variables, data: Any, key: PRNGKeyArray, step: Step
    ) -> tuple[Parts, Variables]:
        x, local = data["items"], [raw for _, raw in sorted(variables["params"]["local"].items())]
        rows = -jnp.sum(jnp.asarray(model.apply(variables, local, x, key, method="bound")))
        weights, tokens = jnp.asarray(model.apply(variables, method="weight_kl")), x.values.sum()
        return {
            "loss": (rows + weights) / tokens,
            "rows": rows / tokens,
            "weight_kl": weights / tokens,
        }, {}

    return Objective(init, loss, ("loss", "rows", "weight_kl"), optimiser_of(config), averaged=True)


def build(config: ConfigDict, summary: Summary) -> Def:
    own = config.model
    latents = own.latents * own.layers if len(own.latents) == 1 else own.latents
    sizes = halving_sizes(own.latent_dim, own.layers)
    return Def(summary["shape"][0], sizes, latents, own.weights, config.eval.inference_steps)


def score_documents(trained: TrainedModel) -> ItemScores:
    config, model, data = trained.config, trained.model, trained.data
    seen, hidden = documents.halves(data.x[trained.items], config.seed)
    tokens = hidden.to_scipy().sum(1)
    if not tokens.any():
        raise InputError(f"the {config.eval.split} split has too few counts to score")
    encode = jax.jit(functools.partial(model.apply, method="encode", exposure=documents.SEEN))
    z = np.asarray(encode(trained.variables, seen))
    frequencies = documents.unigram(data.x[data.indices(config.train.split)])
    rates = {"model": lambda rows: trained.decode(z[rows]), "unigram": lambda _: frequencies}
    nats = {name: documents.negative_log_likelihood(f, hidden) for name, f in rates.items()}
    found = {
        "perplexity": {name: documents.perplexity(values, hidden) for name, values in nats.items()},
        "topics": _top_topics(trained, z),
    }
    kept = tokens > 0
    rows = {name: {"word_loss": values[kept] / tokens[kept]} for name, values in nats.items()}
    units = (
        "Half of each row's tokens are read and the others predicted. "
        "Here rows count equally; in the perplexity, tokens do."
    )
    return ItemScores(trained.items[kept], rows, "word_loss", units, found)


def _top_topics(trained: TrainedModel, z: Float[np.ndarray, "rows d"]) -> list[dict[str, Any]]:
    """The bottom layer's units that explain most tokens, given codes `z`, and their top words."""
    means = np.asarray(trained.model.apply(trained.variables, method="topic_means"))
    tokens = np.append(z[:, : trained.model.sizes[0]].mean(0, dtype=float), 1.0) * means.sum(0)
    return [
        {
            "share": float(tokens[unit] / tokens.sum()),
            "words": [trained.data.x.names[w] for w in np.argsort(-means[:, unit])[:_SHOWN_WORDS]],
        }
        for unit in np.argsort(-tokens[:-1])[:_SHOWN_TOPICS]
    ]


def rules(config: ConfigDict) -> Rules:
    fits = len(config.model.latents) in (1, config.model.layers)
    return [(fits, "model.latents needs one family, or one for each of model.layers")]


SPEC = ModelSpec(
    kinds=("counts",),
    build=build,
    objective=objective,
    settings=SETTINGS,
    reads=("model.latent_dim",),
    choices={"model.latents": LATENTS, "model.weights": WEIGHTS},
    ranges={"model.layers": (1, 8)},
    rules=rules,
    score_items=score_documents,
    encodes_by_search=True,
)
