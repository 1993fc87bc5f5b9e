"""A GAN's two players as one loss: each is held fixed in the other's term."""

from typing import Any

import jax
import optax
from jax.lax import stop_gradient
from jaxtyping import Array, Float, PRNGKeyArray

from interp_jax.distributions.gaussian import standard_normal
from interp_jax.models.gan import Gan
from interp_jax.nn.shard import local_shard
from interp_jax.objectives.objective import Objective, Parts, Step, Variables, initialiser
from interp_jax.pixels import to_unit

Pair = tuple[Any, Any]  # images and their codes
# The critic sees images through this much noise. Else a background that is exactly white, which a
# tanh never reaches, tells it everything.
_NOISE = 0.15


def adversarial(
    model: Any,
    batch_size: int,
    makers: optax.GradientTransformation,
    critic: optax.GradientTransformation,
) -> Objective:
    """Both players step at once, on the non-saturating loss. `makers` trains all but the critic."""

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

        def surprise(variables: Variables, pair: Any, sign: int) -> Float[Array, ""]:
            return shard.mean(
                jax.nn.softplus(-sign * model.apply(variables, *pair, shard, method="judge"))
            )

        fixed = stop_gradient(variables)
        judging = surprise(variables, stop_gradient(real), 1)
        judging += surprise(variables, stop_gradient(fake), -1)
        fooling = surprise(fixed, fake, 1) + (0 if real[1] is None else surprise(fixed, real, -1))
        return {"loss": judging + fooling, "critic": judging, "generator": fooling}, statistics

    optimiser = optax.partition(
        {"makers": makers, "critic": critic},
        lambda params: {name: "critic" if name == "critic" else "makers" for name in params},
    )
    return Objective(
        initialiser(model), loss, ("loss", "critic", "generator"), optimiser, averaged=True
    )
