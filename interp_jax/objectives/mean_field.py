"""Training a deep exponential family: the weights and every row's own parameters together."""

from typing import Any

import jax
import jax.numpy as jnp
import optax
from jaxtyping import Array, Float, PRNGKeyArray

from interp_jax.counts import Counts
from interp_jax.models.deep_families import Def
from interp_jax.objectives.objective import Objective, Parts, Step, Variables


def _first_topics(x: Counts, topics: int, key: PRNGKeyArray) -> Float[Array, "words topics"]:
    """Each topic starts as the mean row, tilted towards one row of its own."""
    seeds = jax.random.choice(key, len(x), (topics,), replace=topics > len(x))
    shares = (x.owners[:, None] == seeds[None]) / 4 + 1 / len(x)

    def topic(share: Float[Array, " bundles"]) -> Float[Array, " words"]:
        return jnp.zeros(len(x.names)).at[x.columns].add(x.values * share[:, None])

    return (jax.lax.map(topic, shares.T).T + 1 / len(x)) / topics


def mean_field(model: Def, optimiser: optax.GradientTransformation) -> Objective:
    """Every step sees all of `data["items"]`, on every device. The loss is in nats a token."""

    def init(data: Any, key: PRNGKeyArray) -> Variables:
        weight_key, topic_key, local_key = jax.random.split(key, 3)
        params = model.init(weight_key, None, method="exercise")["params"]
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

    return Objective(init, loss, ("loss", "rows", "weight_kl"), optimiser, averaged=True)
