"""Decoders and metrics whose geometry is known in closed form."""

import itertools

import jax
import jax.numpy as jnp
import numpy as np


def sphere(z):
    """The unit sphere, from (colatitude, longitude)."""
    xp = np if isinstance(z, np.ndarray) else jnp
    theta, phi = z[..., 0], z[..., 1]
    return xp.stack([xp.sin(theta) * xp.cos(phi), xp.sin(theta) * xp.sin(phi), xp.cos(theta)], -1)


def sphere_metric(z):
    return jnp.diag(jnp.stack([1.0, jnp.sin(z[0]) ** 2]))


def sphere_velocity(z, v):
    """A coordinate velocity as a vector in space."""
    z, v = np.float64(z), np.float64(v)
    return (sphere(z + 1e-6 * v) - sphere(z - 1e-6 * v)) / 2e-6


def half_plane(z):
    """The hyperbolic plane."""
    return jnp.eye(2) / z[1] ** 2


def identity(z):
    return z


def _times(matrix, z):
    return z @ matrix


def linear(matrix):
    return jax.tree_util.Partial(_times, jnp.asarray(matrix, jnp.float32))


def _network(activation, layers, z):
    for matrix, bias in layers[:-1]:
        z = activation(z @ matrix + bias[None])
    return z @ layers[-1][0]


def network(sizes, activation=jnp.tanh, seed=0):
    rng = np.random.default_rng(seed)
    layers = [
        (np.float32(rng.normal(size=(m, n)) * (2 / m) ** 0.5), np.float32(rng.normal(size=n)) / 4)
        for m, n in itertools.pairwise(sizes)
    ]
    return jax.tree_util.Partial(_network, activation, jax.device_put(layers))


def normal(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape).astype(np.float32)


# The sphere both ways, as (decode, metric).
SPHERES = {"decoder": (sphere, None), "metric": (None, sphere_metric)}
