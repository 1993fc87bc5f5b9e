"""The Riemannian geometry that a decoder gives its latent space.

Functions take a batched JAX decoder first, or None and `metric=G`. The last axis of every code and
vector is the latent; leading axes broadcast.
"""

from interp_jax.geometry.curvature import (
    christoffel_symbols,
    ricci_tensor,
    riemann_tensor,
    scalar_curvature,
)
from interp_jax.geometry.geodesics import Geodesic, Solution, distance, geodesic
from interp_jax.geometry.interpolators import (
    geodesic_interpolator,
    point_along,
    realism_interpolator,
)
from interp_jax.geometry.measures import (
    energy,
    inner_product,
    length,
    log_volume_element,
    metric_product,
    metric_tensor,
    norm,
    volume_element,
)
from interp_jax.geometry.realism import log_realism_index, realism_index, realism_path
from interp_jax.geometry.stochastic import RbfDeviation, fit_rbf_deviation, stochastic_decoder
from interp_jax.geometry.transport import exp_map, geodesic_analogy, log_map, parallel_transport

__all__ = [
    "Geodesic",
    "RbfDeviation",
    "Solution",
    "christoffel_symbols",
    "distance",
    "energy",
    "exp_map",
    "fit_rbf_deviation",
    "geodesic",
    "geodesic_analogy",
    "geodesic_interpolator",
    "inner_product",
    "length",
    "log_map",
    "log_realism_index",
    "log_volume_element",
    "metric_product",
    "metric_tensor",
    "norm",
    "parallel_transport",
    "point_along",
    "realism_index",
    "realism_interpolator",
    "realism_path",
    "ricci_tensor",
    "riemann_tensor",
    "scalar_curvature",
    "stochastic_decoder",
    "volume_element",
]
