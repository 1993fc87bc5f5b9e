"""Which interpolators suit which distribution of codes."""

from collections.abc import Callable
from typing import Any

import jax.numpy as jnp
from jaxtyping import Array, Float

from interp_jax.errors import InputError
from interp_jax.interpolate import INTERPOLATORS, linear, slerp
from interp_jax.interpolate._apply import apply_rule, exact_at_ends

_INSIDE = 1 - 1e-6  # the map onto the Cauchy distribution is infinite at -1 and 1


def uniform_cauchy_linear(z1: Any, z2: Any, lam: Any, *, axis: Any = -1) -> Float[Array, "..."]:
    """`cauchy_linear` for a prior that is uniform on [-1, 1] in each coordinate.

    The arguments are those of `interpolate.slerp`.

    >>> z = uniform_cauchy_linear([0.0], [0.5], 0.5)
    >>> [round(x, 3) for x in z.tolist()]
    [0.295]

    References:
        Lesniak, Sieradzki and Podolak, Distribution-Interpolation Trade off in Generative Models,
        2019.
    """
    return apply_rule(_uniform_cauchy_linear, z1, z2, lam, axis)


@exact_at_ends
def _uniform_cauchy_linear(z1: Array, z2: Array, lam: Array) -> Float[Array, "... dim"]:
    z1, z2 = (jnp.tan(jnp.pi / 2 * jnp.clip(z, -_INSIDE, _INSIDE)) for z in (z1, z2))
    return 2 / jnp.pi * jnp.arctan((1 - lam) * z1 + lam * z2)


# Prior -> its description, and its interpolators.
PRIORS: dict[str, tuple[str, dict[str, Callable[..., Array]]]] = {
    "gaussian": ("a standard Gaussian prior", INTERPOLATORS),
    "sphere": ("a uniform prior on the unit sphere", {"slerp": slerp}),
    "uniform": (
        "a uniform prior on [-1, 1]",
        {"linear": linear, "cauchy_linear": uniform_cauchy_linear},
    ),
    "none": ("codes that follow no fixed prior", {"linear": linear, "slerp": slerp}),
}
_FAULTS = {"linear": "cuts through the sphere", "slerp": "can swing out of the prior's range"}


def for_prior(prior: str) -> tuple[dict[str, Callable[..., Array]], dict[str, str]]:
    """The interpolators for codes with that prior, and why each of the others is left out.

    >>> list(for_prior("sphere")[0])
    ['slerp']
    """
    if prior not in PRIORS:
        raise InputError(f"the prior cannot be {prior!r}; use {', '.join(PRIORS)}")
    words, suited = PRIORS[prior]
    reasons = {
        name: f"{_FAULTS.get(name, 'assumes a standard Gaussian prior')}, and the model has {words}"
        for name in INTERPOLATORS
        if name not in suited
    }
    return dict(suited), reasons
