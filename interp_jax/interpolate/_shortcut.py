"""A quick formula for ordinary inputs, and a careful one that runs only if it is needed."""

from __future__ import annotations

from typing import TYPE_CHECKING

import jax

if TYPE_CHECKING:
    from collections.abc import Callable

    from jaxtyping import Array, Bool


def shortcut(
    ordinary: Bool[Array, "..."],
    quick: Callable[..., Array],
    mixed: Callable[..., Array],
    *arguments: Array,
) -> Array:
    """`mixed` must use `quick` for the ordinary inputs, so that no result depends on its batch."""
    # Without checkpoints, the branch that is taken would fill the other's residuals with zeros.
    return jax.lax.cond(ordinary.all(), *map(jax.checkpoint, (quick, mixed)), *arguments)
