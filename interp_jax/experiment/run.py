"""A trained model, loaded from its work directory."""

import functools
from collections.abc import Callable, Iterable
from os import PathLike
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from etils import epath
from jax.tree_util import Partial
from jaxtyping import Array, ArrayLike, Float, PRNGKeyArray
from ml_collections import ConfigDict

from interp_jax.data.readers.registry import read_data
from interp_jax.data.sequences import Sequences
from interp_jax.errors import InputError
from interp_jax.experiment import assembly
from interp_jax.experiment.workdir import Experiment, experiment_on, read_experiment, refuse_another
from interp_jax.files import locate
from interp_jax.interpolate import INTERPOLATORS
from interp_jax.interpolate._codes import broadcast_batches
from interp_jax.items import KINDS
from interp_jax.models.model import Model
from interp_jax.models.spec import ModelSpec
from interp_jax.objectives.iat import Supervision
from interp_jax.objectives.objective import AVERAGE, Variables
from interp_jax.priors import for_prior
from interp_jax.training import checkpoints
from interp_jax.versions import refuse_faulty_jaxlib

# As a share of the range: how far outside it `encode` lets a value be.
_LEEWAY = 0.75


class Run(NamedTuple):
    """A trained model. `interp_jax.load` makes one.

    `encode` and `decode` are batched, jitted and differentiable. They are pytrees that hold the
    weights, so they can be passed into jitted functions.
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
    spec: ModelSpec

    def prior_codes(self, key: PRNGKeyArray, count: int) -> Float[Array, "count ..."]:
        """`count` codes drawn from the model's prior."""
        if not self.model.generative:
            raise InputError(f"model.name={self.config.model.name} has no prior to draw from")
        return jnp.asarray(self.model.apply(self.variables, key, count, method="prior_codes"))

    def sample(self, key: PRNGKeyArray, count: int) -> Any:
        """What `decode` makes of `count` draws from the prior."""
        return self.decode(self.prior_codes(key, count))

    def read_data(self) -> Sequences:
        """The run's data, with the split that it was trained on."""
        data = read_data(self.config.data, self.config.seed)
        path = locate(self.workdir)
        refuse_another(path, experiment_on(self.config, data, path))
        return data

    def __repr__(self) -> str:
        return f"Run({self.config.model.name} at step {self.step}, from {self.workdir})"


def load(workdir: str | PathLike[str]) -> Run:
    """Loads the latest checkpoint of a work directory.

    A VAE's `encode` gives the posterior's mean. If the run trained a module of your own, that
    module must be on the Python path. No code is run from the work directory itself.

    Args:
        workdir: a local folder or a `gs://` path.

    Example:
        >>> run = load("runs/first")  # doctest: +SKIP
        >>> z = run.encode(run.read_data().x[:2])  # doctest: +SKIP
        >>> halfway = run.decode(run.interpolators["linear"](z[:1], z[1:], 0.5))  # doctest: +SKIP
    """
    refuse_faulty_jaxlib()
    path = locate(workdir)
    return load_experiment(path, read_experiment(path))


def load_experiment(path: epath.Path, experiment: Experiment) -> Run:
    """`experiment` may have other eval settings than those that `path` holds."""
    checkpoint = checkpoints.latest(path / "checkpoints")
    if checkpoint is None:
        raise InputError(f"{path} has no checkpoint yet")
    return run_of(experiment, checkpoint.variables, checkpoint.step, checkpoint.history, str(path))


def run_of(
    experiment: Experiment,
    variables: Variables,
    step: int = 0,
    history: Iterable[dict[str, float]] = (),
    workdir: str = "",
) -> Run:
    """The run that has these weights."""
    config, summary = experiment.config, experiment.data
    model = assembly.build_model(config, summary)
    variables = jax.device_put(variables.get(AVERAGE, variables))
    wanted, (suited, reasons) = config.eval.interpolators or INTERPOLATORS, for_prior(model.prior)
    supervision = None if config.iat.loss == "none" else Supervision.of(config, model.prior)
    if supervision:
        suited.setdefault(config.iat.interpolator, supervision.interpolator)
    interpolators = {name: suited[name] for name in wanted if name in suited}
    left_out = {name: reasons[name] for name in wanted if name not in suited and summary["t_range"]}
    if supervision and supervision.learns_mlp:
        interpolators["mlp"] = Partial(_learned(model, supervision), variables)
    if hasattr(model, "between"):
        interpolators["own"] = Partial(_learned(model, None), variables)
    encode = Partial(_encoder(model, KINDS[summary["kind"]].value_range), variables)
    decode = Partial(_method(model, "decode"), variables)
    record, spec = (config, step, list(history), workdir), assembly.model_spec(config, summary)
    return Run(encode, decode, interpolators, *record, model, variables, left_out, spec)


@functools.cache
def _encoder(model: Model, value_range: tuple[float, float] | None) -> Callable[..., Any]:
    def encode(variables: Variables, x: Any) -> Float[Array, "batch ..."]:
        if value_range:
            _refuse_other_scales(x, *value_range)
        return _method(model, "encode")(variables, x)

    return encode


def _refuse_other_scales(x: Any, low: float, high: float) -> None:
    """Under jit or grad only the dtype is known. Noise may take a value a little out of range."""
    needed = f"encode takes uint8, or floats in [{low}, {high}]"
    if jnp.issubdtype(x.dtype, jnp.integer) and x.dtype != np.uint8:
        raise InputError(f"{needed}, not {x.dtype}; for values of 0 to 255, use x.astype('uint8')")
    if jnp.issubdtype(x.dtype, jnp.floating) and x.size and not isinstance(x, jax.core.Tracer):
        with jax.ensure_compile_time_eval():
            least, most = float(x.min()), float(x.max())
        if least < low - _LEEWAY * (high - low) or most > high + _LEEWAY * (high - low):
            raise InputError(f"{needed}, and these run from {least:.3g} to {most:.3g}")


@functools.cache  # runs of one architecture share their compiled functions
def _method(model: Model, name: str) -> Callable[..., Any]:
    return jax.jit(functools.partial(model.apply, method=name))


@functools.cache
def _learned(model: Model, supervision: Supervision | None) -> Callable[..., Any]:
    """The paper's MLP or else the model's own interpolator, on codes flattened like any other's."""

    def between(variables: Variables, z1: Array, z2: Array, lam: Array) -> Float[Array, "... d"]:
        batch = broadcast_batches(z1.shape[:-1], z2.shape[:-1], jnp.shape(lam))
        ends = [jnp.broadcast_to(z, (*batch, z.shape[-1])) for z in (z1, z2)]
        z1, z2 = (z.reshape(-1, *model.latent_shape) for z in ends)
        lam = jnp.broadcast_to(jnp.asarray(lam, float), batch).ravel()
        if supervision:
            return supervision.predict(variables["params"], z1, z2, lam).reshape(*batch, -1)
        return _method(model, "between")(variables, z1, z2, lam).reshape(*batch, -1)

    return jax.jit(between)
