"""A trained model, loaded from its work directory."""

import functools
from collections.abc import Callable
from os import PathLike
from typing import Any, NamedTuple

import flax.linen as nn
import jax
from jaxtyping import Array, Float
from ml_collections import ConfigDict

from interp_jax import recipe
from interp_jax.data.readers import read_data
from interp_jax.data.sequences import Sequences
from interp_jax.errors import InputError
from interp_jax.objectives.objective import Variables
from interp_jax.training import checkpoints
from interp_jax.workdir import Experiment, locate, read_experiment, refuse_another


class Run(NamedTuple):
    """`encode` and `decode` are batched, jitted and differentiable.

    They are pytrees that hold the weights, so they can be passed into jitted functions.
    """

    encode: Callable[[Any], Float[Array, "batch ..."]]
    decode: Callable[[Float[Array, "batch ..."]], Any]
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
    encode, decode = _codec(recipe.build_model(experiment.config, experiment.data))
    return Run(
        jax.tree_util.Partial(encode, variables),
        jax.tree_util.Partial(decode, variables),
        experiment.config,
        step,
        history,
        str(path),
    )


@functools.cache  # runs of one architecture share their compiled functions
def _codec(model: nn.Module) -> tuple[Callable[..., Any], Callable[..., Any]]:
    def encode(variables: Variables, x: Any) -> Any:
        return model.apply(variables, x, method=lambda bound, x: bound.posterior(x).mean)

    def decode(variables: Variables, z: Float[Array, "batch ..."]) -> Any:
        return model.apply(variables, z, method="decode")

    return jax.jit(encode), jax.jit(decode)
