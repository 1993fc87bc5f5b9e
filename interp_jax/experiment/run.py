"""A trained model, loaded from its work directory."""

import functools
from collections.abc import Callable
from os import PathLike
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Float, PRNGKeyArray
from ml_collections import ConfigDict

from interp_jax.data.readers.registry import read_data
from interp_jax.data.sequences import Sequences
from interp_jax.errors import InputError
from interp_jax.experiment import assembly
from interp_jax.experiment.workdir import Experiment, locate, read_experiment, refuse_another
from interp_jax.interpolate import INTERPOLATORS
from interp_jax.models import registry
from interp_jax.models.model import Model
from interp_jax.objectives.iat import Supervision
from interp_jax.objectives.objective import AVERAGE, Variables
from interp_jax.priors import for_prior
from interp_jax.training import checkpoints


class Run(NamedTuple):
    """`encode` and `decode` are batched, jitted and differentiable.

    They are pytrees that hold the weights, so they can be passed into jitted functions.
    `interpolators` are those that the config evaluates, with "mlp" if the run learned one and
    "own" if the model has one. `left_out` says why any that was asked for does not suit the prior.
    `model` is the Flax module, which has the `prior` and the code's named `parts`.
    """

    encode: Callable[[Any], Float[Array, "batch ..."]]
    decode: Callable[[Float[ArrayLike, "batch ..."]], Any]
    interpolators: dict[str, Callable[..., Float[Array, "batch d"]]]
    config: ConfigDict
    step: int
    history: checkpoints.History
    workdir: str
    model: Model
    variables: Variables
    left_out: dict[str, str]

    def prior_codes(self, key: PRNGKeyArray, count: int) -> Float[Array, "count ..."]:
        if not self.model.generative:
            raise InputError(f"model.name={self.config.model.name} has no prior to draw from")
        return jnp.asarray(self.model.apply(self.variables, key, count, method="prior_codes"))

    def sample(self, key: PRNGKeyArray, count: int) -> Any:
        """What `decode` makes of `count` draws from the prior."""
        return self.decode(self.prior_codes(key, count))

    def read_data(self) -> Sequences:
        """The run's data, with the split that it was trained on."""
        data = read_data(self.config.data, self.config.seed)
        experiment = Experiment(self.config, data.summary(), data.fingerprint)
        refuse_another(locate(self.workdir), experiment)
        return data

    def __repr__(self) -> str:
        return f"Run({self.config.model.name} at step {self.step}, from {self.workdir})"


def load(workdir: str | PathLike[str]) -> Run:
    """The latest checkpoint of a work directory. A VAE's `encode` gives the posterior's mean."""
    path = locate(workdir)
    experiment = read_experiment(path)
    step = checkpoints.latest_step(path / "checkpoints")
    if not step:
        raise InputError(f"{path} has no checkpoint yet")
    variables, history = checkpoints.restore_variables(path / "checkpoints", step)
    variables = jax.device_put(variables.get(AVERAGE, variables))
    config = experiment.config
    model = assembly.build_model(config, experiment.data)
    encode, decode = (
        jax.tree_util.Partial(_method(model, name), variables) for name in ("encode", "decode")
    )
    wanted, (suited, reasons) = config.eval.interpolators or INTERPOLATORS, for_prior(model.prior)
    interpolators = {name: suited[name] for name in wanted if name in suited}
    if "mlp" in variables["params"]:
        interpolators["mlp"] = jax.tree_util.Partial(
            _learned(model, registry.supervision(config, model)), variables
        )
    if hasattr(model, "between"):
        interpolators["own"] = jax.tree_util.Partial(_learned(model, None), variables)
    left_out = {
        name: reasons[name] for name in wanted if name in reasons and experiment.data["t_range"]
    }
    return Run(
        encode, decode, interpolators, config, step, history, str(path), model, variables, left_out
    )


@functools.cache  # runs of one architecture share their compiled functions
def _method(model: Model, name: str) -> Callable[..., Any]:
    return jax.jit(functools.partial(model.apply, method=name))


@functools.cache
def _learned(model: Model, supervision: Supervision | None) -> Callable[..., Any]:
    """The paper's MLP or else the model's own interpolator, on codes flattened like any other's."""

    def between(variables: Variables, z1: Array, z2: Array, lam: Array) -> Float[Array, "... d"]:
        batch = jnp.broadcast_shapes(z1.shape[:-1], z2.shape[:-1], jnp.shape(lam))
        ends = [jnp.broadcast_to(z, (*batch, z.shape[-1])) for z in (z1, z2)]
        z1, z2 = (z.reshape(-1, *model.latent_shape) for z in ends)
        lam = jnp.broadcast_to(jnp.asarray(lam, float), batch).ravel()
        if supervision:
            return supervision.predict(variables["params"], z1, z2, lam).reshape(*batch, -1)
        return _method(model, "between")(variables, z1, z2, lam).reshape(*batch, -1)

    return jax.jit(between)
