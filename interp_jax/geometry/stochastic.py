"""The expected metric of a decoder with Gaussian noise, J_mean^T J_mean + J_dev^T J_dev.

That is the plain metric of a decoder that returns both its mean and its deviation. If the deviation
grows away from the training codes, leaving them is a long way, and geodesics stay near the data.
"""

import warnings
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, PRNGKeyArray
from scipy.cluster.vq import kmeans2
from scipy.spatial.distance import cdist

from interp_jax.errors import InputError
from interp_jax.geometry._batching import as_closure, as_codes, compiled
from interp_jax.geometry._guards import ratio
from interp_jax.geometry._spaces import Decoder
from interp_jax.interpolate._codes import Codes, as_array

_FITTING_ITERATIONS = 100
# Outputs that are predicted exactly would get infinite precision. This is the least deviation
# fitted, as a share of the residuals' overall size.
_LEAST_DEVIATION = 0.1


class RbfDeviation(NamedTuple):
    """A deviation whose precision is a non-negative mix of Gaussian bumps, over a floor."""

    centres: Float[Array, "centres dim"]
    widths: Float[Array, " centres"]
    weights: Float[Array, "centres data"]
    floor: Float[Array, ""]

    def __call__(self, z: Float[Array, "batch dim"]) -> Float[Array, "batch data"]:
        return jax.lax.rsqrt(_bumps(self.centres, self.widths, z) @ self.weights + self.floor)


def stochastic_decoder(mean: Decoder, deviation: Decoder) -> Decoder:
    """A decoder whose metric is the expected metric of mean(z) + deviation(z) * noise.

    Args:
        mean, deviation: Two functions of a batch of codes. `fit_rbf_deviation` makes a deviation.

    >>> from interp_jax.geometry import norm
    >>> norm(stochastic_decoder(lambda z: 3 * z, lambda z: 4 * z), [1], [1]).item()
    5.0

    References:
        Arvanitidis, Hansen and Hauberg, Latent Space Oddity: on the Curvature of Deep Generative
        Models, 2017.
    """
    return jax.tree_util.Partial(_both, as_closure(mean), as_closure(deviation))


def fit_rbf_deviation(
    key: PRNGKeyArray,
    codes: Codes,
    residuals: Codes,
    *,
    centres: int = 32,
    width: float = 1.0,
    far_ratio: float = 100.0,
) -> RbfDeviation:
    """Fits the deviation by maximum likelihood, on k-means centres of the training codes.

    Args:
        key: Seeds k-means.
        codes: The training codes, (N, D).
        residuals: Each training item less its decoded code, (N, ...).
        centres: The number of bumps.
        width: A bump's width, in units of its cluster's radius or the distance to the nearest
            other centre, whichever is greater.
        far_ratio: The deviation far from all codes, in units of the root mean square residual.

    >>> codes, residuals = [[0], [1], [2], [3]], [[1], [-1], [1], [-1]]
    >>> deviation = fit_rbf_deviation(jax.random.key(0), codes, residuals, centres=2)
    >>> deviation(jnp.array([[1.5], [50.0]])).round().tolist()
    [[1.0], [100.0]]

    References:
        Arvanitidis, Hansen and Hauberg, Latent Space Oddity: on the Curvature of Deep Generative
        Models, 2017.
    """
    (codes,) = as_codes(codes)
    residuals = jnp.asarray(as_array(residuals), codes.dtype)
    if codes.ndim != 2 or residuals.shape[:1] != codes.shape[:1]:
        raise InputError(
            f"Need codes (N, D) and residuals (N, ...), not {codes.shape} and {residuals.shape}."
        )
    if not (jnp.isfinite(codes).all() and jnp.isfinite(residuals).all() and residuals.any()):
        raise InputError("Codes and residuals must be finite, and some residual must not be 0.")
    if width <= 0 or far_ratio <= 1:
        raise InputError(f"Need width > 0 and far_ratio > 1, not {width} and {far_ratio}.")
    means, radii = (jnp.asarray(x, codes.dtype) for x in _clusters(key, np.asarray(codes), centres))
    return _fit_weights(means, width * radii, codes, residuals.reshape(len(codes), -1), far_ratio)


def _both(mean: Decoder, deviation: Decoder, z: Float[Array, "batch dim"]) -> tuple[Any, Any]:
    return mean(z), deviation(z)


def _bumps(
    centres: Float[Array, "centres dim"],
    widths: Float[Array, " centres"],
    z: Float[Array, "batch dim"],
) -> Float[Array, "batch centres"]:
    return jnp.exp(-jnp.sum((z[:, None] - centres[None]) ** 2, axis=-1) / (2 * widths[None] ** 2))


def _clusters(
    key: PRNGKeyArray, codes: Float[np.ndarray, "items dim"], count: int
) -> tuple[Float[np.ndarray, "centres dim"], Float[np.ndarray, " centres"]]:
    """k-means centres, each with a radius that reaches its members and its nearest neighbour."""
    distinct = len(np.unique(codes, axis=0))
    if not 2 <= count <= distinct:
        raise InputError(f"centres must be from 2 to the {distinct} distinct codes, not {count}.")
    rng = np.random.default_rng(int(jax.random.bits(key)))
    with warnings.catch_warnings(action="ignore"):  # a cluster that empties is dropped below
        centres, labels = kmeans2(codes.astype(np.float64), count, minit="++", seed=rng)
    used, labels = np.unique(labels, return_inverse=True)
    centres = centres[used]
    spread = np.bincount(labels, np.sum((codes - centres[labels]) ** 2, -1)) / np.bincount(labels)
    return centres, np.maximum(np.sqrt(spread), np.sort(cdist(centres, centres))[:, 1])


@compiled()
def _fit_weights(
    centres: Float[Array, "centres dim"],
    widths: Float[Array, " centres"],
    codes: Float[Array, "items dim"],
    residuals: Float[Array, "items data"],
    far_ratio: float | Array,
) -> RbfDeviation:
    """Maximum likelihood by multiplicative updates, which keep the weights non-negative."""
    bumps = _bumps(centres, widths, codes)
    variance = jnp.mean(residuals**2)
    floor = 1 / (far_ratio**2 * variance)
    observed = bumps.T @ jnp.maximum(residuals**2, _LEAST_DEVIATION**2 * variance)

    def update(_: int, weights: Float[Array, "centres data"]) -> Float[Array, "centres data"]:
        return weights * ratio(bumps.T @ (1 / (bumps @ weights + floor)), observed, 0)

    weights = jax.lax.fori_loop(0, _FITTING_ITERATIONS, update, jnp.ones_like(observed) / variance)
    return RbfDeviation(centres, widths, weights, floor)
