"""Finding the codes from which a generator makes given items. It needs no encoder."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jaxtyping import Array, Float, PRNGKeyArray

from interp_jax.errors import InputError
from interp_jax.pixels import to_unit

PRIOR_DRAWS: dict[str, Callable[..., Array]] = {
    "gaussian": jax.random.normal,
    "uniform": functools.partial(jax.random.uniform, minval=-1, maxval=1),
}


class Inversion(NamedTuple):
    z: Float[Array, "batch *latent"]
    error: Float[Array, " batch"]  # the mean squared error of generate(z)


def invert(
    generate: Callable[[Array], Array],
    x: Any,
    latent_shape: int | tuple[int, ...],
    *,
    key: PRNGKeyArray | None = None,
    prior: str = "gaussian",
    penalty: float = 1e-3,
    steps: int = 200,
    learning_rate: float = 0.1,
    candidates: int = 256,
) -> Inversion:
    """Minimises each item's mean squared error by Adam, from the best of some draws of the prior.

    An item's result does not depend on the rest of its batch. Stochastic clipping is from Lipton
    and Tripathi, "Precise Recovery of Latent Vectors from Generative Adversarial Networks" (2017).

    Args:
        generate: a differentiable JAX function from a batch of codes to a batch like `x`. Pass a
            `jax.tree_util.Partial`, such as `run.decode`, to keep its weights out of the program.
        x: the items. uint8 is scaled to [0, 1].
        latent_shape: of one code.
        key: for the starting draws and the clipping.
        prior: "gaussian" adds `penalty` times the mean of z^2. With "uniform", on [-1, 1], a
            coordinate that leaves that range is drawn anew (stochastic clipping).
        penalty: see `prior`.
        steps: of gradient descent.
        learning_rate: at the start; it decays to 0.
        candidates: how many draws compete to be the start.

    Returns:
        Each item's code `z`, and the mean squared `error` of what it generates.

    Example:
        >>> found = invert(jnp.tanh, jnp.tanh(jnp.array([[0.5, -1.0]])), 2, penalty=0.0)
        >>> [round(value, 2) for value in found.z[0].tolist()]
        [0.5, -1.0]
    """
    if prior not in PRIOR_DRAWS:
        raise InputError(f"the prior cannot be {prior!r}; use {', '.join(PRIOR_DRAWS)}")
    if min(steps, candidates) < 1:
        raise InputError("steps and candidates must be at least 1")
    if not isinstance(generate, jax.tree_util.Partial):
        generate = jax.tree_util.Partial(generate)
    shape, key = (
        tuple(np.atleast_1d(latent_shape).tolist()),
        jax.random.key(0) if key is None else key,
    )
    settings = (shape, prior, steps, candidates)
    return _invert(generate, jnp.asarray(to_unit(x)), key, penalty, learning_rate, *settings)


@functools.partial(jax.jit, static_argnums=(5, 6, 7, 8))
def _invert(
    generate: Callable[[Array], Array],
    x: Array,
    key: PRNGKeyArray,
    penalty: Float[Array, ""],
    learning_rate: Float[Array, ""],
    shape: tuple[int, ...],
    prior: str,
    steps: int,
    candidates: int,
) -> Inversion:
    def flat_outputs(z: Array) -> Float[Array, "batch values"]:
        outputs = generate(z)
        if outputs.shape[1:] != x.shape[1:]:
            raise InputError(f"generate makes items of {outputs.shape[1:]}, but x is {x.shape}")
        return outputs.reshape(len(z), -1)

    def errors(z: Array) -> Float[Array, " batch"]:
        return jnp.square(flat_outputs(z) - x.reshape(len(x), -1)).mean(1)

    def loss(z: Array, step: Array) -> Float[Array, ""]:
        return errors(z).sum() + (prior == "gaussian") * penalty * (z**2).sum() / z[0].size

    start_key, clip_key = jax.random.split(key)
    pool = PRIOR_DRAWS[prior](start_key, (candidates, *shape))
    outputs = flat_outputs(pool)
    products = jnp.dot(x.reshape(len(x), -1), outputs.T, precision="highest")
    z = pool[(jnp.square(outputs).sum(1)[None] - 2 * products).argmin(1)]

    def clipped(z: Array, number: Array) -> Array:
        fresh = PRIOR_DRAWS[prior](jax.random.fold_in(clip_key, number), (1, *shape))
        # A coordinate drawn anew near the end would have no time to settle.
        return jnp.where((abs(z) > 1) & (number < steps // 2), fresh, z.clip(-1, 1))

    adam = optax.scale_by_adam(b2=0.99, eps=1e-12)
    z = minimise(loss, z, steps, learning_rate, adam, clipped if prior == "uniform" else None)
    return Inversion(z, errors(z))


def minimise(
    loss: Callable[[Any, Array], Array],
    start: Any,
    steps: int,
    learning_rate: Any,
    scaling: optax.GradientTransformation,
    project: Callable[[Any, Array], Any] | None = None,
) -> Any:
    """Descends `loss(point, step)` in one compiled loop, at a rate that falls evenly to 0.

    `scaling` turns gradients into directions, and `project(point, step)` follows every step.
    """

    def step(number: Array, carry: tuple[Any, Any]) -> tuple[Any, Any]:
        direction, state = scaling.update(jax.grad(loss)(carry[0], number), carry[1])
        rate = learning_rate * (1 - number / steps)
        point = jax.tree.map(lambda value, d: value - rate * d, carry[0], direction)
        return project(point, number) if project else point, state

    return jax.lax.fori_loop(0, steps, step, (start, scaling.init(start)))[0]
