"""Christoffel symbols and curvature by automatic differentiation, for small D.

They need a smooth decoder. A piecewise linear one is flat between its creases, so these miss its
bends; geodesics and transport do not.
"""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from interp_jax.geometry._batching import at_points
from interp_jax.geometry._spaces import (
    Decoder,
    Metric,
    Space,
    Vector,
    christoffel_at,
    inverse_tensor,
    space_of,
)
from interp_jax.interpolate._codes import Codes


def christoffel_symbols(
    decode: Decoder | None, z: Codes, *, metric: Metric | None = None
) -> Float[Array, "*batch dim dim dim"]:
    """Gamma^i_jk, indexed [..., i, j, k].

    Args:
        decode, metric: The decoder, or None and a metric, as for `geodesic`.
        z: The points, (..., D).

    >>> christoffel_symbols(jnp.exp, [0]).tolist()
    [[[1.0]]]

    References:
        Chang, Latent Variable Modeling for Generative Concept Representations and Deep Generative
        Models, 2018.
    """
    return at_points(christoffel_at, space_of(decode, metric), z, derivatives=2)


def riemann_tensor(
    decode: Decoder | None, z: Codes, *, metric: Metric | None = None
) -> Float[Array, "*batch dim dim dim dim"]:
    """R^l_ijk = d_j Gamma^l_ik + Gamma^l_mj Gamma^m_ik - (j <-> k), indexed [..., l, i, j, k].

    Args:
        decode, metric: The decoder, or None and a metric, as for `geodesic`.
        z: The points, (..., D).

    >>> def half_plane(z):
    ...     return jnp.eye(2) / z[1] ** 2
    >>> riemann_tensor(None, [0, 1], metric=half_plane)[0, 1, 0, 1].item()
    -1.0

    References:
        Chang, Latent Variable Modeling for Generative Concept Representations and Deep Generative
        Models, 2018.
    """
    return at_points(_riemann, space_of(decode, metric), z, derivatives=3)


def ricci_tensor(
    decode: Decoder | None, z: Codes, *, metric: Metric | None = None
) -> Float[Array, "*batch dim dim"]:
    """R_ik = R^j_ijk.

    Args:
        decode, metric: The decoder, or None and a metric, as for `geodesic`.
        z: The points, (..., D).

    >>> def half_plane(z):
    ...     return jnp.eye(2) / z[1] ** 2
    >>> ricci_tensor(None, [0, 1], metric=half_plane).diagonal().tolist()
    [-1.0, -1.0]

    References:
        Chang, Latent Variable Modeling for Generative Concept Representations and Deep Generative
        Models, 2018.
    """
    return at_points(_ricci, space_of(decode, metric), z, derivatives=3)


def scalar_curvature(
    decode: Decoder | None, z: Codes, *, metric: Metric | None = None
) -> Float[Array, "*batch"]:
    """g^ik R_ik, which is 2 on the unit sphere.

    Args:
        decode, metric: The decoder, or None and a metric, as for `geodesic`.
        z: The points, (..., D).

    >>> def half_plane(z):
    ...     return jnp.eye(2) / z[1] ** 2
    >>> scalar_curvature(None, [0, 1], metric=half_plane).item()
    -2.0

    References:
        Chang, Latent Variable Modeling for Generative Concept Representations and Deep Generative
        Models, 2018.
    """
    return at_points(_scalar, space_of(decode, metric), z, derivatives=3)


def _riemann(space: Space, z: Vector) -> Float[Array, "dim dim dim dim"]:
    slope, gamma = jax.jacfwd(lambda z: (christoffel_at(space, z),) * 2, has_aux=True)(z)
    half = slope.swapaxes(2, 3) + jnp.einsum("lmj,mik->lijk", gamma, gamma)
    return half - half.swapaxes(2, 3)


def _ricci(space: Space, z: Vector) -> Float[Array, "dim dim"]:
    return jnp.einsum("jijk->ik", _riemann(space, z))


def _scalar(space: Space, z: Vector) -> Float[Array, ""]:
    return jnp.sum(inverse_tensor(space, z) * _ricci(space, z))
