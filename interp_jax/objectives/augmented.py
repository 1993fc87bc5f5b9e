"""Training `WarpModel` on triplets that are made to look like those of other objects."""

from typing import Any

import jax
import jax.numpy as jnp
import optax
from jaxtyping import Array, Float, Int, Key, PRNGKeyArray, Shaped

from interp_jax.models.warp import WarpModel
from interp_jax.nn.shard import local_shard, split_rows
from interp_jax.objectives.objective import Objective, Parts, Step, objective_of
from interp_jax.pixels import clipped_error, to_unit


def _stretched(key: PRNGKeyArray, length: int, bend: float) -> Int[Array, " length"]:
    """Which rows or columns to take, for a random zoom and, by `bend`, an uneven stretch."""
    zoom, shift, wave, phase = jax.random.uniform(key, (4,), minval=-1)
    place = jnp.linspace(-1, 1, length)
    place = place * 1.4**zoom + bend * (shift + wave * jnp.sin(3 * (place + phase)))
    return jnp.rint((place.clip(-1, 1) + 1) / 2 * (length - 1)).astype(int)


def disguised(
    keys: Key[Array, " 5"], views: Shaped[Array, "views h w c"]
) -> Float[Array, "views h w c"]:
    """Stretches, mirrors and recolours all of the views alike."""
    _, height, width, channels = views.shape
    columns = _stretched(keys[0], width, 0.0)
    columns = jnp.where(jax.random.bernoulli(keys[1]), columns, columns[::-1])
    stretched = views[:, _stretched(keys[2], height, 0.15)][:, :, columns]
    views = jnp.asarray(to_unit(stretched))[..., jax.random.permutation(keys[3], channels)]
    # This curve leaves black and white, the usual backgrounds, as they are.
    bend = jax.random.uniform(keys[4], minval=-0.9, maxval=0.9)
    return views + bend * views * (1 - views)


def warp_objective(
    model: WarpModel, batch_size: int, optimiser: optax.GradientTransformation
) -> Objective:
    """`data` holds "items", "triplets" of indices into them, and their "lam"."""

    def batch_loss(bound: WarpModel, data: Any, key: PRNGKeyArray, step: Step) -> Parts:
        shard, (batch_key, disguise_key) = local_shard(batch_size), jax.random.split(key)
        rows = shard.choose(batch_key, len(data["lam"]))
        views = jax.vmap(disguised)(
            split_rows(shard.keys(disguise_key), 5).T, data["items"][data["triplets"][rows]]
        )
        first, middle, last = jnp.unstack(views, axis=1)
        z1, z2 = bound.encode(first), jax.lax.stop_gradient(bound.encode(last))
        # The codes are shaped by reconstruction alone, which spares the warp's costly gradient.
        z = bound.between(jax.lax.stop_gradient(z1), z2, data["lam"][rows], shard)
        error = shard.mean(clipped_error(bound.render(z1), first))
        miss = shard.mean(clipped_error(bound.render(z), middle))
        return {"loss": error + miss, "reconstruction": error, "interpolation": miss}

    parts = ("loss", "reconstruction", "interpolation")
    return objective_of(model, batch_loss, parts, optimiser, averaged=True)
