"""Brings codes of any shape, dtype and structure to the form that a rule takes, and back."""

from __future__ import annotations

import functools
import itertools
import math
from typing import TYPE_CHECKING, Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from interp_jax.errors import InputError
from interp_jax.interpolate import _codes
from interp_jax.interpolate._codes import Shape, as_array, as_tree
from interp_jax.versions import refuse_faulty_jaxlib

if TYPE_CHECKING:
    from collections.abc import Callable

    from jaxtyping import Array, Float

    # A rule sees flat latents of one shape and a weight of the same rank, in float32 or wider.
    Flat = Float[Array, "... dim"]
    FlatWeight = Float[Array, "... 1"]
    Rule = Callable[[Flat, Flat, FlatWeight], Flat]


def apply_rule(
    rule: Rule, z1: Any, z2: Any, lam: Any, axis: Any = -1, mean: Any = None, scale: Any = None
) -> Any:
    """The arguments are those of the public interpolators."""
    refuse_faulty_jaxlib()
    structure: Any
    starts, structure = jax.tree.flatten(as_tree(z1))
    ends, other = jax.tree.flatten(as_tree(z2))
    if other != structure or not starts:
        raise InputError(f"z1 and z2 must hold the same arrays, not {structure} and {other}.")

    def for_each_part(name: str, value: Any) -> list[Any]:
        try:
            return structure.flatten_up_to(value)
        except ValueError:
            if not jax.tree_util.all_leaves([as_tree(value)]):
                raise InputError(f"{name} must be one value, or like {structure}.") from None
            return [value] * len(starts)

    shared = type(axis) in (list, tuple) and all(map(np.isscalar, axis))
    axes = [axis] * len(starts) if shared else for_each_part("axis", axis)
    prior = None
    if mean is not None or scale is not None:
        _codes.check_scale(scale)
        given = {"mean": 0.0 if mean is None else mean, "scale": 1.0 if scale is None else scale}
        prior = {k: list(map(as_array, for_each_part(k, value))) for k, value in given.items()}
    hashable = tuple(tuple(np.atleast_1d(own).tolist()) for own in axes)
    return structure.unflatten(_apply(rule, starts, ends, as_array(lam), hashable, prior))


class _Part(NamedTuple):
    """One array of a pair of codes."""

    axes: Shape  # the latent ones, counted from the end
    shape: Shape  # that of both ends, broadcast
    dtype: np.dtype

    @classmethod
    def of(cls, z1: Array, z2: Array, axes: Shape) -> _Part:
        axes = _codes.latent_axes([z1.shape, z2.shape], axes)
        _codes.broadcast_batches(_without(z1.shape, axes), _without(z2.shape, axes))
        return cls(axes, jnp.broadcast_shapes(z1.shape, z2.shape), _codes.float_dtype(z1, z2))

    @property
    def latent_shape(self) -> Shape:
        return tuple(self.shape[axis] for axis in self.axes)

    def flatten(self, z: Array, batch: Shape) -> Flat:
        z = jnp.moveaxis(jnp.broadcast_to(z, self.shape), self.axes, range(-len(self.axes), 0))
        z = jnp.broadcast_to(z, batch + self.latent_shape).astype(jnp.result_type(z, self.dtype))
        return _codes.widen(z).reshape(*batch, math.prod(self.latent_shape))

    def unflatten(self, points: Flat) -> Array:
        points = points.astype(self.dtype).reshape(points.shape[:-1] + self.latent_shape)
        return jnp.moveaxis(points, range(-len(self.axes), 0), self.axes)


def _without(shape: Shape, axes: Shape) -> Shape:
    return tuple(size for axis, size in enumerate(shape, -len(shape)) if axis not in axes)


def _weight_of_each_pair(lam: Array, part: _Part) -> Array:
    """Reads (B, 1, 1, 1) beside codes of (B, C, H, W) as (B,).

    With one latent axis that reading would clash with (T, 1), which asks for T points on each path.
    """
    spans_the_codes = lam.ndim >= len(part.shape) and lam.ndim > len(part.axes) > 1
    if spans_the_codes and all(lam.shape[axis] == 1 for axis in part.axes):
        return jnp.squeeze(lam, part.axes)
    return lam


@functools.partial(jax.jit, static_argnames=("rule", "axes"))
def _apply(
    rule: Rule,
    starts: list[Array],
    ends: list[Array],
    lam: Array,
    axes: tuple[Shape, ...],
    prior: dict[str, list[Array]] | None,
) -> list[Array]:
    parts = list(map(_Part.of, starts, ends, axes))
    lam = _weight_of_each_pair(lam, max(parts, key=lambda part: len(part.shape)))
    batches = [_without(part.shape, part.axes) for part in parts]
    batch = _codes.broadcast_batches(*batches, lam.shape)
    # The ends do not take lam's shape, so their angle is found once however long the path.
    ends_batch = jnp.broadcast_shapes(*batches, (1,) * len(batch))

    def joined(arrays: list[Array]) -> Flat:
        flat = [part.flatten(z, ends_batch) for part, z in zip(parts, arrays, strict=True)]
        return jnp.concatenate(flat, axis=-1)

    z1, z2 = joined(starts), joined(ends)
    lam = jnp.broadcast_to(lam.astype(_codes.float_dtype(lam)), batch)[..., None].astype(z1.dtype)
    if prior is None:
        points = rule(z1, z2, lam)
    else:
        mean, scale = (
            joined(
                [_codes.like_codes(k, v, p.shape) for v, p in zip(prior[k], parts, strict=True)]
            ).astype(z1.dtype)
            for k in ("mean", "scale")
        )
        standard = rule((z1 - mean) / scale, (z2 - mean) / scale, lam)
        points = pin_ends(mean + scale * standard, z1, z2, lam)
    cuts = list(itertools.accumulate(math.prod(part.latent_shape) for part in parts[:-1]))
    pieces = jnp.split(points, cuts, axis=-1)
    return list(map(_Part.unflatten, parts, pieces))


def exact_at_ends(rule: Callable[..., Flat]) -> Callable[..., Flat]:
    """For a rule whose last arguments are z1, z2 and lam."""
    return lambda *arguments: pin_ends(rule(*arguments), *arguments[-3:])


@jax.custom_jvp
def pin_ends(points: Array, z1: Array, z2: Array, lam: Array) -> Array:
    """Removes rounding error at the ends, and keeps the path's derivative in lam there."""
    return jnp.where(lam == 0, z1, jnp.where(lam == 1, z2, points))


pin_ends.defjvp(lambda primals, tangents: (pin_ends(*primals), tangents[0]))
