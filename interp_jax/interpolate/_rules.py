"""The interpolators' formulas, on flat codes and a weight of the same rank."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

import jax.numpy as jnp

from interp_jax.interpolate import _arc, _cauchy
from interp_jax.interpolate._apply import exact_at_ends

if TYPE_CHECKING:
    from interp_jax.interpolate._apply import Flat, FlatWeight, Rule

# Within this angle of opposite ends, slerp leaves Shoemake's formula, which is unbounded there.
_NEAR_OPPOSITE = math.radians(10)


def _linear(z1: Flat, z2: Flat, lam: FlatWeight) -> Flat:
    return (1 - lam) * z1 + lam * z2


def _normalised(z1: Flat, z2: Flat, lam: FlatWeight) -> Flat:
    return _unit_weighted_sum(z1, z2, 1 - lam, lam)


def _unit_weighted_sum(z1: Flat, z2: Flat, weight1: FlatWeight, weight2: FlatWeight) -> Flat:
    length = jnp.hypot(weight1, weight2)
    return weight1 / length * z1 + weight2 / length * z2


def _slerp(arc: _arc.Arc, z1: Flat, z2: Flat, lam: FlatWeight) -> Flat:
    # The formula diverges as (norm2 - norm1) / (pi - angle); a smoothstep closes that gap faster.
    clearance = jnp.minimum((jnp.pi - arc.angle) / _NEAR_OPPOSITE, 1)
    gap = (arc.norm2 - arc.norm1) * (clearance**2 * (3 - 2 * clearance))
    turned = _arc.turn(arc, lam, _linear(arc.norm1, arc.norm2, lam), gap)
    return jnp.where(arc.has_zero_end, _linear(z1, z2, lam), turned)


def _normalised_slerp(arc: _arc.Arc, z1: Flat, z2: Flat, lam: FlatWeight) -> Flat:
    # At pi the formula is 0 / 0 at the ends and constant between them: not a path.
    angle = jnp.where(arc.opposite | arc.has_zero_end, 0, arc.angle)
    weight1, weight2 = (share * _arc.sinc(share * angle) for share in (1 - lam, lam))
    return _unit_weighted_sum(z1, z2, weight1, weight2)


def _spherical_cauchy_linear(arc: _arc.Arc, z1: Flat, z2: Flat, lam: FlatWeight) -> Flat:
    turned = _arc.turn(arc, lam, _cauchy.mix_chi(arc.norm1, arc.norm2, lam, arc.dim))
    return jnp.where(arc.has_zero_end, _linear(z1, z2, lam), turned)


def _turning(on_arc: _arc.ArcRule, on_line: Rule) -> Rule:
    """A code of one number has no room to turn, and follows `on_line`."""

    def rule(z1: Flat, z2: Flat, lam: FlatWeight) -> Flat:
        if z1.shape[-1] == 1:
            return on_line(z1, z2, lam)
        return _arc.follow(exact_at_ends(on_arc), z1, z2, lam)

    return rule


linear = exact_at_ends(_linear)
normalised = exact_at_ends(_normalised)
slerp = _turning(_slerp, linear)
normalised_slerp = _turning(_normalised_slerp, normalised)
cauchy_linear = exact_at_ends(_cauchy.mix_gaussian)
spherical_cauchy_linear = _turning(_spherical_cauchy_linear, cauchy_linear)


def round_blend(z1: Flat, z2: Flat, lam: FlatWeight) -> Flat:
    """Mixes directions and norms apart. Unlike slerp it has no jump at opposite ends."""
    (norm1, start, zero1), (norm2, end, zero2) = _arc.polar(z1), _arc.polar(z2)
    direction = _arc.polar(_linear(start, end, lam))[1]
    straight = zero1 | zero2 | (z1.shape[-1] == 1)
    return jnp.where(straight, _linear(z1, z2, lam), _linear(norm1, norm2, lam) * direction)
