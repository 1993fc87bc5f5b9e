"""The two sources of a metric, a decoder and a metric function, behind the same operations.

A space works on one point or one path; callers `vmap` it.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax.scipy.sparse.linalg import cg
from jaxtyping import Array, Float

from interp_jax.errors import InputError
from interp_jax.geometry._batching import Closure, as_closure
from interp_jax.geometry._guards import ratio, root

Decoder = Callable[[Float[Array, "batch dim"]], Any]
Metric = Callable[[Float[Array, "... dim"]], Float[Array, "... dim dim"]]
Vector = Float[Array, " dim"]

_PROJECTION_ITERATIONS = 12


class Pullback(NamedTuple):
    """The metric J^T J of a decoder. Only `tensor` forms a matrix."""

    decode: Closure

    def embed(self, points: Float[Array, "points dim"]) -> Float[Array, "points data"]:
        """Everything that the decoder returns, as one vector for each point."""
        parts = jax.tree.leaves(self.decode(points))
        for part in parts:
            if part.shape[:1] != points.shape[:1] or not jnp.issubdtype(part.dtype, jnp.floating):
                raise InputError(
                    f"decode must map a batch of codes to a batch of floats, but for shape "
                    f"{points.shape} it returned {part.dtype} of shape {part.shape}."
                )
        flat = [part.reshape(len(points), math.prod(part.shape[1:])) for part in parts]
        return jnp.concatenate(flat, axis=1).astype(points.dtype)

    def squared_steps(
        self, points: Float[Array, "points dim"], embedded: Float[Array, "points data"]
    ) -> Float[Array, " points-1"]:
        """The squared length of each segment of a path."""
        # Equal points can decode a rounding error apart when they were in different batches.
        moved = jnp.any(points[1:] != points[:-1], axis=-1)
        return jnp.where(moved, jnp.sum(jnp.diff(embedded, axis=0) ** 2, axis=-1), 0)

    def tensor(self, z: Vector) -> Float[Array, "dim dim"]:
        jacobian = jax.jacfwd(self._embed_one)(z)
        return jacobian.T @ jacobian

    def product(self, z: Vector, v: Vector) -> Vector:
        push = self._linearised(z)
        return _transposed(push, z)(push(v))

    def squared_norm(self, z: Vector, v: Vector) -> Float[Array, ""]:
        return jnp.sum(self._linearised(z)(v) ** 2)

    def carry(self, start: Vector, end: Vector, v: Vector, damping: float | Array) -> Vector:
        """One step of parallel transport: J v may change only at right angles to the manifold.

        This projects on the mean of the two tangent spaces and restores the length. Projecting on
        the next one alone shrinks the part of v that bends, an error of first order in the step.
        """
        push_start, push_end = self._linearised(start), self._linearised(end)

        def push(w: Vector) -> Float[Array, " data"]:
            return (push_start(w) + push_end(w)) / 2

        pull = _transposed(push, v)

        def drift(w: Vector) -> Vector:
            return pull(push_start(w) - push_end(w))

        # A pulled-back vector leans towards the metric's largest eigenvalues: take its scale.
        probe = drift(v)
        size = root(probe @ probe)
        scale = jnp.sum(push(ratio(probe, size, 0)) ** 2)

        def refine(_: int, change: Vector) -> Vector:
            # Solving for the change in v, with damping, leaves alone what the decoder cannot see.
            # Both sides are scaled to about 1, so that their squares stay in range.
            guess = change * ratio(scale, size, 0)
            scaled, _ = cg(
                lambda w: ratio(pull(push(w)), scale, 0) + damping * w,
                ratio(drift(v + change / 2), size, 0) + damping * guess,
                x0=guess,
                tol=1e-4,
                maxiter=_PROJECTION_ITERATIONS,
            )
            return scaled * ratio(size, scale, 0)

        # The change depends on v halfway through the step, which the first pass estimates.
        moved = v + jax.lax.fori_loop(0, 2, refine, jnp.zeros_like(v))
        return moved * root(ratio(jnp.sum(push_start(v) ** 2), jnp.sum(push_end(moved) ** 2), 1))

    def _embed_one(self, z: Vector) -> Float[Array, " data"]:
        return self.embed(z[None])[0]

    def _linearised(self, z: Vector) -> Callable[[Vector], Float[Array, " data"]]:
        """Products with J, all sharing one pass through the decoder."""
        return jax.linearize(self._embed_one, z)[1]


def _transposed(
    push: Callable[[Vector], Float[Array, " data"]], like: Vector
) -> Callable[[Float[Array, " data"]], Vector]:
    pull = jax.linear_transpose(push, like)
    return lambda u: pull(u)[0]


class Field(NamedTuple):
    """A metric given as a smooth function of the point."""

    metric: Closure

    def embed(self, points: Float[Array, "points dim"]) -> Float[Array, "points dim dim"]:
        return jax.vmap(self.tensor)(points)

    def squared_steps(
        self, points: Float[Array, "points dim"], embedded: Float[Array, "points dim dim"]
    ) -> Float[Array, " points-1"]:
        """By Simpson's rule: with the midpoint alone, paths learn to step over costly ground."""
        steps = jnp.diff(points, axis=0)
        mean = (embedded[:-1] + 4 * self.embed(points[:-1] + steps / 2) + embedded[1:]) / 6
        return jnp.einsum("ti,tij,tj->t", steps, mean, steps)

    def tensor(self, z: Vector) -> Float[Array, "dim dim"]:
        """Takes a function of one point or, failing that, of a batch."""
        square = (len(z), len(z))
        try:
            tensor = jnp.asarray(self.metric(z))
        except (IndexError, TypeError, ValueError):
            tensor = None
        if tensor is None or tensor.shape != square:
            tensor = jnp.asarray(self.metric(z[None]))
        if tensor.shape not in (square, (1, *square)):
            raise InputError(f"metric must return a {square} matrix, not shape {tensor.shape}.")
        return tensor.reshape(square).astype(z.dtype)

    def product(self, z: Vector, v: Vector) -> Vector:
        return self.tensor(z) @ v

    def squared_norm(self, z: Vector, v: Vector) -> Float[Array, ""]:
        return v @ self.product(z, v)

    def carry(self, start: Vector, end: Vector, v: Vector, damping: float | Array) -> Vector:
        """One implicit midpoint step of dv = -Gamma(v, dz), then the length restored."""
        half_turn = christoffel_at(self, (start + end) / 2) @ (end - start) / 2
        moved = jnp.linalg.solve(jnp.eye(len(v), dtype=v.dtype) + half_turn, v - half_turn @ v)
        return moved * root(ratio(self.squared_norm(start, v), self.squared_norm(end, moved), 1))


Space = Pullback | Field


def space_of(decode: Decoder | None, metric: Metric | None) -> Space:
    if decode is not None and metric is None:
        return Pullback(as_closure(decode))
    if metric is not None and decode is None:
        return Field(as_closure(metric))
    raise InputError("Give either a decoder, or None and metric=...")


def inverse_tensor(space: Space, z: Vector) -> Float[Array, "dim dim"]:
    """The pseudo-inverse, so that directions of zero length drop out."""
    return jnp.linalg.pinv(space.tensor(z), hermitian=True)


def christoffel_at(space: Space, z: Vector) -> Float[Array, "dim dim dim"]:
    """Gamma^i_jk, indexed [i, j, k]."""
    slope = jax.jacfwd(space.tensor)(z)  # [l, j, k] is the derivative of g_lj by z^k
    lowered = (slope + slope.transpose(0, 2, 1) - slope.transpose(2, 0, 1)) / 2
    return jnp.einsum("il,ljk->ijk", inverse_tensor(space, z), lowered)
