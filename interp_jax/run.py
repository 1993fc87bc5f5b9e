"""A trained model, loaded from its work directory."""

import functools
from collections.abc import Callable
from os import PathLike
from typing import Any, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float
from ml_collections import ConfigDict

from interp_jax import recipe
from interp_jax.data.readers import read_data
from interp_jax.data.sequences import Sequences
from interp_jax.errors import InputError
from interp_jax.interpolate import INTERPOLATORS
from interp_jax.objectives.iat import Supervision
from interp_jax.objectives.objective import Variables
from interp_jax.training import checkpoints
from interp_jax.workdir import Experiment, locate, read_experiment, refuse_another


class Run(NamedTuple):
    """`encode` and `decode` are batched, jitted and differentiable.

    They are pytrees that hold the weights, so they can be passed into jitted functions.
    `interpolators` are those that the config evaluates, with "mlp" if the run learned one.
    """

    encode: Callable[[Any], Float[Array, "batch ..."]]
    decode: Callable[[Float[Array, "batch ..."]], Any]
    interpolators: dict[str, Callable[..., Float[Array, "batch d"]]]
    config: ConfigDict
    step: int
    history: checkpoints.History
    workdir: str

    def read_data(self) -> Sequences:
        """The run's data, with the split that it was trained on."""
        data = read_data(self.config.data, self.config.seed)
        experiment = Experiment(self.config, data.summary(), data.fingerprint)
        refuse_another(locate(self.workdir), experiment)
        return data

    def __repr__(self) -> str:
        return f"Run({self.config.model.name} at step {self.step}, from {self.workdir})"


def load(workdir: str | PathLike[str]) -> Run:
    """The latest checkpoint of a work directory. `encode` gives the posterior's mean."""
    path = locate(workdir)
    experiment = read_experiment(path)
    step = checkpoints.latest_step(path / "checkpoints")
    if not step:
        raise InputError(f"{path} has no checkpoint yet")
    variables, history = checkpoints.restore_variables(path / "checkpoints", step)
    variables = jax.device_put(variables)
    config = experiment.config
    model = recipe.build_model(config, experiment.data)
    encode, decode = (jax.tree_util.Partial(f, variables) for f in _codec(model))
    interpolators = {
        name: INTERPOLATORS[name] for name in config.eval.interpolators or INTERPOLATORS
    }
    if "mlp" in variables["params"]:
        mlp = _learned_interpolator(model, recipe.supervision(config))
        interpolators["mlp"] = jax.tree_util.Partial(mlp, variables["params"])
    return Run(encode, decode, interpolators, config, step, history, str(path))


@functools.cache  # runs of one architecture share their compiled functions
def _codec(model: nn.Module) -> tuple[Callable[..., Any], Callable[..., Any]]:
    def encode(variables: Variables, x: Any) -> Any:
        return model.apply(variables, x, method=lambda bound, x: bound.posterior(x).mean)

    def decode(variables: Variables, z: Float[Array, "batch ..."]) -> Any:
        return model.apply(variables, z, method="decode")

    return jax.jit(encode), jax.jit(decode)


@functools.cache
def _learned_interpolator(model: Any, supervision: Supervision) -> Callable[..., Any]:
    """On codes flattened to vectors, like every other interpolator."""

    def mlp(params: Any, z1: Array, z2: Array, lam: Array) -> Float[Array, "... d"]:
        batch = jnp.broadcast_shapes(z1.shape[:-1], z2.shape[:-1], jnp.shape(lam))
        ends = [jnp.broadcast_to(z, (*batch, z.shape[-1])) for z in (z1, z2)]
        z1, z2 = (z.reshape(-1, *model.latent_shape) for z in ends)
        z = supervision.predict(params, z1, z2, jnp.broadcast_to(lam, batch).ravel())
        return z.reshape(*batch, -1)

    return jax.jit(mlp)
