"""`model.name=my_module:MyModel`: a user's plain Flax module. docs/extending.md is its manual."""

import contextlib
import dataclasses
import functools
import inspect
import re
import traceback
from collections.abc import Callable, Iterator
from typing import Any

import flax
import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, PRNGKeyArray
from ml_collections import ConfigDict

from interp_jax.config import OPTIONS, base, flatten
from interp_jax.distributions.gaussian import Gaussian
from interp_jax.distributions.posterior import Keys, Point
from interp_jax.errors import InputError
from interp_jax.items import KINDS
from interp_jax.models.model import FlatVae
from interp_jax.models.spec import (
    ELBO_SETTINGS,
    KL_SETTINGS,
    ModelSpec,
    Summary,
    TrainedModel,
)
from interp_jax.models.user_import import import_model_class
from interp_jax.nn.shard import DEVICE_AXIS, Shard, whole_batch
from interp_jax.objectives.elbo import Elbo, Weight
from interp_jax.objectives.iat import elbo_with_iat
from interp_jax.objectives.objective import Objective, Parts, Step, Variables

Codes = Float[Array, "batch ..."]
# Arguments by which Flax modules are usually told that they are training, and the value then.
_TRAINING_FLAGS = {"train": True, "training": True, "is_training": True, "deterministic": False}
_TEST_BATCH = 3


def _batch_norm_over_devices(call: Callable[..., Any], args: Any, kwargs: Any, context: Any) -> Any:
    """A Flax interceptor. Without it each device would normalise its own share of the batch."""
    if isinstance(context.module, nn.BatchNorm):
        object.__setattr__(context.module, "axis_name", DEVICE_AXIS)
    return call(*args, **kwargs)


class UserModel(FlatVae):
    """Gives the user's `module` the interface of ours. `build` finds the fields after `kind`."""

    module: nn.Module
    kind: str
    latent_shape: tuple[int, ...] = ()
    variational: bool = False
    loss_parts: tuple[str, ...] = ()  # empty, unless the module has a loss of its own
    kl_scale: float = 1.0

    @property
    def prior(self) -> str:
        return "gaussian" if self.variational else "none"

    @property
    def generative(self) -> bool:
        return self.variational

    @property
    def decodes_in_range(self) -> bool:
        """Our loss aims at the items' scale, so what lies outside their range is overshoot."""
        return not self.loss_parts

    def call(self, method: str, value: Any, shard: Shard | None) -> Any:
        """One of the module's methods, with whichever optional arguments it takes."""
        function, training = getattr(self.module, method), shard is not None
        takes = inspect.signature(function).parameters
        more = {flag: on == training for flag, on in _TRAINING_FLAGS.items() if flag in takes}
        keys = {"key": self.make_rng()} if method == "loss" and "key" in takes else {}
        shared = shard is not None and shard.devices > 1
        with nn.intercept_methods(_batch_norm_over_devices) if shared else contextlib.nullcontext():
            return function(value, **more, **keys)

    def posterior(self, x: Any, shard: Shard | None = None) -> Gaussian | Point:
        output = self.call("encode", KINDS[self.kind].inputs(x), shard)
        arrays = output if isinstance(output, tuple | list) and len(output) == 2 else [output]
        if not all(_are_codes(a, len(x)) and a.shape == arrays[0].shape for a in arrays):
            raise InputError(
                "encode must return floats of shape (batch, ...), or (mean, log_variance) of one "
                f"such shape; for {len(x)} items it returned {_described(output)}"
            )
        arrays = [jnp.asarray(array, jnp.float32) for array in arrays]
        return Gaussian(*arrays) if len(arrays) == 2 else Point(*arrays)

    def decode(self, z: Codes) -> Any:
        decoded, limits = self.call("decode", z, None), KINDS[self.kind].value_range
        return jnp.clip(decoded, *limits) if limits and self.decodes_in_range else decoded

    def error(self, z: Codes, x: Any, shard: Shard | None = None) -> Float[Array, " batch"]:
        decoded, kind = self.call("decode", z, shard), KINDS[self.kind]
        if kind.dense and getattr(decoded, "shape", None) != x.shape:
            raise InputError(f"decode must return shape {x.shape}, not {_described(decoded)}")
        return kind.error(decoded, x)

    def own_loss(self, x: Any, keys: Keys | None, shard: Shard, kl_weight: Weight) -> Parts:
        output = self.call("loss", KINDS[self.kind].inputs(x), shard)
        parts = output if isinstance(output, dict) else {"loss": output}
        shapes = {getattr(value, "shape", None) for value in parts.values()}
        if "loss" not in parts or "step" in parts or not shapes <= {(), (len(x),)}:
            raise InputError(
                'loss must return one value for each item, or a dict of such with a "loss" and '
                f'no "step"; for {len(x)} items it returned {_described(output)}'
            )
        return {name: shard.mean(jnp.full(len(x), value, float)) for name, value in parts.items()}

    def initialise(self, x: Any) -> tuple[Gaussian | Point, Parts]:
        shard = whole_batch(len(x))
        posterior = self.posterior(x, shard)
        self.error(posterior.mean, x, shard)
        return posterior, self.own_loss(x, None, shard, 0.0) if hasattr(self.module, "loss") else {}


def _are_codes(array: Any, batch: int) -> bool:
    shape: tuple[int, ...] = getattr(array, "shape", ())
    return len(shape) > 1 and shape[0] == batch and jnp.issubdtype(array.dtype, jnp.floating)


def _described(output: Any) -> str:
    """Such as "(float32[3,8], float32[3,2])"."""
    shapes = jax.tree.map(lambda a: jax.typeof(a).str_short() if hasattr(a, "shape") else a, output)
    return str(shapes).replace("'", "")


def _fields(module_class: type[nn.Module]) -> dict[str, Any]:
    """Name -> default, which may be `dataclasses.MISSING`."""
    own = (f for f in dataclasses.fields(module_class) if f.name not in ("parent", "name"))
    return {field.name: field.default for field in own}


def _construct(module_class: type[nn.Module], config: ConfigDict, summary: Summary) -> nn.Module:
    fields, options = _fields(module_class), flatten(config.model.options)
    if unknown := sorted(options.keys() - fields.keys()):
        known = ", ".join(fields) or "none"
        raise InputError(f"{OPTIONS}{unknown[0]} is not one of its fields, which are: {known}")
    given: dict[str, Any] = {"item_shape": tuple(summary["shape"])}
    size = config.model.latent_dim
    if size != base().model.latent_dim or fields.get("latent_dim") is dataclasses.MISSING:
        given["latent_dim"] = size
    if "latent_dim" in given.keys() & options.keys():
        raise InputError(f"set model.latent_dim, and not {OPTIONS}latent_dim as well")
    arguments = {name: value for name, value in given.items() if name in fields}
    return module_class(**arguments | options)


@contextlib.contextmanager
def _explaining_errors(name: str, module_class: type[nn.Module]) -> Iterator[None]:
    """Turns any failure into one message, with the line of the user's file that it came from."""
    try:
        yield
    except Exception as error:
        frames = traceback.walk_tb(error.__traceback__)
        places = [
            f" (in {frame.f_code.co_name}, line {line} of {frame.f_code.co_filename})"
            for frame, line in frames
            if frame.f_globals.get("__name__") == module_class.__module__
        ]
        cause = "" if isinstance(error, InputError) else f"{type(error).__name__}: "
        advice = next((text for kind, text in _ADVICE.items() if isinstance(error, kind)), "")
        raise InputError(
            f"model.name={name} does not fit: {advice}{cause}{error}{''.join(places[-1:])}"
        ) from error


_NOT_TRAINING = (
    "outside training, encode and decode must be deterministic and change no variable; give them a "
    "`train` argument, and pass it on to dropout and BatchNorm. "
)
_ADVICE = {
    flax.errors.InvalidRngError: _NOT_TRAINING,
    flax.errors.ModifyScopeVariableError: _NOT_TRAINING + "Only batch_stats may change at all. ",
    flax.errors.AssignSubModuleError: "create layers in setup, or mark the method @nn.compact. ",
}


def _refuse_clashing_layers(model: UserModel, x: Any, key: PRNGKeyArray) -> None:
    """Flax counts from Dense_0 in each compact method, and silently shares layers of one name."""
    posterior, encoder = model.init_with_output(key, x, whole_batch(len(x)), method="posterior")
    decoder = model.init(key, "decode", posterior.mean, whole_batch(len(x)), method="call")
    first, second = (own.get("params", {}).get("module", {}) for own in (encoder, decoder))
    for name in sorted(first.keys() & second.keys()):
        if re.fullmatch(r"[A-Z]\w*_\d+", name):
            raise InputError(
                f"encode and decode both make a layer that Flax names {name}; "
                "give the layers names of their own with name=, or create them in setup"
            )


def build(module_class: type[nn.Module], config: ConfigDict, summary: Summary) -> UserModel:
    """Traces the module on blank items, in and out of training, so that faults show at once."""
    kind = KINDS[summary["kind"]]
    with _explaining_errors(config.model.name, module_class):
        model = UserModel(_construct(module_class, config, summary), summary["kind"])
        hash(model)  # compiled functions are cached by it

        def trace(x: Any, key: PRNGKeyArray) -> tuple[Gaussian | Point, Parts]:
            _refuse_clashing_layers(model, x, key)
            variables = model.init(key, x, method="initialise")
            if not variables.get("params"):
                raise InputError("it has no parameters to train")
            model.apply(variables, model.apply(variables, x, method="encode"), method="decode")
            options: Any = {"method": "initialise", "rngs": key, "mutable": "batch_stats"}
            return model.apply(variables, x, **options)[0]

        blank = kind.blank(summary, _TEST_BATCH)
        posterior, parts = jax.eval_shape(trace, blank, jax.random.key(0))
    return model.clone(
        latent_shape=posterior.mean.shape[1:],
        variational=isinstance(posterior, Gaussian),
        loss_parts=tuple(parts),
        # The graph configs weigh the KL against a sum over all pairs of nodes.
        kl_scale=summary.get("nodes", 1) ** -2.0,
    )


def objective(config: ConfigDict, model: UserModel) -> Objective:
    own = (UserModel.own_loss, model.loss_parts) if model.loss_parts else ()
    plain = elbo_with_iat(config, model, Elbo.of(config, model.kl_scale), *own)

    def loss(
        variables: Variables, data: Any, key: PRNGKeyArray, step: Step
    ) -> tuple[Parts, Variables]:
        parts, statistics = plain.loss(variables, data, key, step)
        # Every device must keep the same state, whatever the module put in it.
        return parts, jax.tree.map(lambda a: jax.lax.all_gather(a, DEVICE_AXIS)[0], statistics)

    return plain._replace(loss=loss)


def diagnostics(trained: TrainedModel) -> dict[str, Any]:
    """The size that it really has, for `gather`: the module's own default may have been used."""
    size = getattr(trained.model.module, "latent_dim", trained.model.latent_shape[-1])
    return {"latent_dim": int(size)}


def spec_of(name: str) -> ModelSpec:
    module_class = import_model_class(name)
    size = ("model.latent_dim",) * ("latent_dim" in _fields(module_class))
    return ModelSpec(
        kinds=("images", "arrays", "graphs"),
        build=functools.partial(build, module_class),
        objective=objective,
        reads=(OPTIONS, *size, *ELBO_SETTINGS),
        ignores=lambda model: KL_SETTINGS if model.loss_parts or not model.variational else (),
        diagnostics=diagnostics,
    ).with_iat()
