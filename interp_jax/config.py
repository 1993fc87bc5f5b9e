"""Every setting and its default; config files; overrides; and what makes two runs one experiment.

Nothing here imports JAX, so a mistyped setting is refused at once.
"""

import ast
import copy
import difflib
import functools
import hashlib
import json
import operator
import runpy
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

from ml_collections import ConfigDict, FieldReference
from ml_collections.config_dict import placeholder

from interp_jax.data import settings as data_settings
from interp_jax.errors import InputError

# Changing these continues an experiment. The data is identified by its content, not by its path.
_FREE = (
    "name",
    "data.path",
    "train.steps",
    "train.checkpoint_every",
    "train.log_every",
    "train.validate_every",
    "train.validation_triplets",
    "train.patience",
    "eval.",
    "sweep.",
)
# The keys under this are the fields of a user's own Flax module, so any name may be one.
OPTIONS = "model.options."


def base(name: str = "run") -> ConfigDict:
    """The defaults, which are the paper's ShapeNet settings. docs/configuration.md explains each.

    Args:
        name: starts the name of the default work directory.

    Example:
        >>> base("plants").model.latent_dim
        512
    """
    config = ConfigDict(
        {
            "name": name,
            "seed": 0,
            # A window is a number, or text with a unit.
            "data": copy.deepcopy(data_settings.DEFAULTS) | {"window": FieldReference(0.0, object)},
            "model": {
                "name": "vae",
                "latent_dim": 512,
                "rank": 0,
                "widths": (16, 32, 64, 128, 256, 512),
                "activation": "leaky_relu",
                "hidden_dim": 512,
                "dtype": "float32",
                "network": "cnn",
                "likelihood": "gaussian",
                "colour_weight": 1.0,
                "options": {},
                **_models_own_settings(),
            },
            "train": {
                "steps": 40_000,
                "batch_size": 40,
                "optimiser": "adam",
                "learning_rate": 5e-4,
                "warmup": 0,
                "weight_decay": 0.0,
                "average": False,
                "adam_b2": 0.999,
                "max_gradient_norm": 0.0,
                "kl_weight": 2.5e-4,
                "kl_warmup": placeholder(int),
                "t": "given",
                "split": "train",
                "checkpoint_every": 1000,
                "log_every": 50,
                "validate_every": 500,
                "validation_triplets": 200,
                "patience": 0,
            },
            "iat": {
                "loss": "none",
                "weight": 1.0,
                "interpolator": "normalised",
                "batch_size": 20,
                "labels": 0,
            },
            "eval": {
                "triplets": 2000,
                "split": "test",
                "interpolators": (),
                "lpips": False,
                "analogies": 500,
                "item_count": 1000,
                "samples": 16,
                "inference_steps": 100,
                "paths": (),
                "path_triplets": 40,
                "path_segments": 16,
                "path_iterations": 50,
            },
            "sweep": {"labels": (60, 150, 300), "iat_step_ratio": 2.0, "latent_weights": ()},
        }
    ).lock()
    config.model.options.unlock()
    return config


@functools.cache
def _models_own_settings() -> dict[str, Any]:
    """The literal `SETTINGS` of every model's file, which is parsed: importing it takes Flax."""
    files = sorted(Path(__file__).with_name("models").glob("*.py"))
    return {
        name: default
        for file in files
        for statement in ast.parse(file.read_bytes()).body
        if isinstance(statement, ast.Assign) and ast.unparse(statement.targets[0]) == "SETTINGS"
        for name, default in ast.literal_eval(statement.value).items()
    }


def is_small(variant: str) -> bool:
    """For config files: whether the text after the colon in `file.py:small` asks for that."""
    if variant not in ("", "small"):
        raise InputError(f"unknown config variant {variant!r}; the only one is :small")
    return variant == "small"


def load_config(spec: str) -> ConfigDict:
    """Reads a config file.

    Args:
        spec: `path/to/file.py`, or the name of a shipped config, which is found from any folder.
            Text after a colon is passed to the file's `get_config`.

    Example:
        >>> load_config("quickstart:small").data.image_size
        32
    """
    file, colon, variant = spec.rpartition(":")
    if not colon or variant.endswith(".py"):
        file, variant = spec, ""
    get_config = load_function(file, "get_config", shipped_configs())
    try:
        return get_config(variant) if variant else get_config()
    except (AttributeError, KeyError, TypeError) as error:  # what a locked, typed config raises
        raise InputError(f"in {file}: {error}") from error


def load_function(file: str, name: str, shipped: Path) -> Callable[..., Any]:
    """The function `name` of a Python file: the user's own, or else one of those in `shipped`."""
    path = Path(file)
    if not path.is_file() and path.parent in (Path(), Path("configs"), Path("configs/sweeps")):
        path = shipped / f"{path.stem}.py"
    if not path.is_file() or path.suffix != ".py":
        names = ", ".join(sorted(other.stem for other in shipped.glob("*.py")))
        raise InputError(f"no Python file {file}; the shipped {shipped.name} are {names}")
    function = runpy.run_path(str(path)).get(name)
    if function is None:
        raise InputError(f"{file} does not define {name}")
    return function


def shipped_configs() -> Path:
    """A wheel holds them inside the package; a checkout, beside it."""
    package = Path(__file__).parent
    return package / "configs" if (package / "configs").is_dir() else package.parent / "configs"


def shipped_settings(name: str) -> list[dict[str, Any]]:
    """Those of both variants of the shipped config of that name, if there is one."""
    files = [file for file in shipped_configs().glob("*.py") if file.stem == name]
    return [flatten(load_config(f"{file}:{size}")) for file in files for size in ("", "small")]


def flatten(config: ConfigDict) -> dict[str, Any]:
    """Dotted key -> value."""
    flat: dict[str, Any] = {}
    for key, value in config.items():
        if isinstance(value, ConfigDict):
            flat |= {f"{key}.{inner}": item for inner, item in flatten(value).items()}
        else:
            flat[key] = _tupled(value)
    return flat


def override(config: ConfigDict, values: Mapping[str, Any]) -> ConfigDict:
    """A copy with the dotted keys set. Text is read as the setting's own type.

    Args:
        config: is left as it is.
        values: dotted key -> value.

    Example:
        >>> override(base(), {"model.widths": "8,16"}).model.widths
        (8, 16)
    """
    config, defaults = config.copy_and_resolve_references(), base()
    known, built_in = flatten(config), flatten(defaults)
    for key, value in values.items():
        *sections, leaf = key.split(".")
        if key == OPTIONS + leaf:
            config.model.options.unlock()
            value = _tupled(_literal(value) if isinstance(value, str) else value)
        elif key in known:
            typed = _section(defaults if key in built_in else config, sections)
            value = _as_type(key, value, typed.get_type(leaf))
        else:
            raise unknown_key(key, known)
        with config.ignore_type():
            _section(config, sections)[leaf] = value
    return config


def _section(config: ConfigDict, names: Iterable[str]) -> ConfigDict:
    return functools.reduce(operator.getitem, names, config)


def unknown_key(key: str, known: Iterable[str]) -> InputError:
    """The error for a key that is not a setting, with the nearest one that is."""
    close = difflib.get_close_matches(key, known, n=1, cutoff=0.5)
    hint = f"; did you mean {close[0]!r}?" if close else ""
    if key.startswith("model."):
        hint += f" (A field of your own module is set by {OPTIONS}{key.removeprefix('model.')}.)"
    return InputError(f"unknown config key {key!r}{hint}")


def _tupled(value: Any) -> Any:
    """Lists become tuples, so that saving as JSON changes nothing and a module is hashable."""
    return tuple(map(_tupled, value)) if isinstance(value, list | tuple) else value


def _literal(text: str) -> Any:
    try:
        return ast.literal_eval({"true": "True", "false": "False"}.get(text, text.strip()))
    except (ValueError, SyntaxError):
        return text.strip()


def _as_type(key: str, value: Any, kind: type) -> Any:
    if isinstance(value, str) and kind is tuple:
        value = [_literal(item) for item in value.strip("()[] ").split(",") if item.strip()]
    elif isinstance(value, str) and kind is not str:
        value = _literal(value)
    if kind is object:  # a number, or text
        kind = str if isinstance(value, str) else float
    whole = kind is int and type(value) is float and value.is_integer()
    if whole or (kind, type(value)) in ((float, int), (tuple, list)):
        value = kind(value)
    optional = value is None and flatten(base()).get(key) is None
    if type(value) is not kind and not optional:
        words = {int: "a whole number", float: "a number", bool: "true or false"}
        expected = words.get(kind, f"a {kind.__name__}")
        raise InputError(f"{key} must be {expected}, not {value!r}")
    return value


def with_loss_chosen(config: ConfigDict) -> ConfigDict:
    """`iat.loss=auto` is `mlp_decode` for the paper's image model, and `none` for any other."""
    if config.iat.loss != "auto":
        return config
    suits = (config.model.name, config.model.likelihood) == ("vae", "gaussian")
    return override(config, {"iat.loss": "mlp_decode" if suits else "none"})


def identity(config: ConfigDict) -> dict[str, Any]:
    """The settings that decide what is learned."""
    config = with_loss_chosen(config)
    ignored = (*_FREE, "iat.") if config.iat.loss == "none" else _FREE
    settings = {key: value for key, value in flatten(config).items() if not key.startswith(ignored)}
    return settings | {"iat.loss": config.iat.loss}


def default_workdir(config: ConfigDict, root: str = "runs") -> str:
    """`runs/<config>-<hash>`. Defaults are left out, so that a new setting moves no old run."""
    defaults = identity(base())
    chosen = {key: value for key, value in identity(config).items() if value != defaults.get(key)}
    # Released versions had no split_version, and gave "auto" the meaning that "paper" has now.
    chosen.pop("data.split_version", None)
    if config.data.split_by == "paper":
        del chosen["data.split_by"]
    if type(chosen.get("data.window")) is int:
        chosen["data.window"] = float(config.data.window)
    if config.data.path:
        chosen["data.path"] = str(Path(config.data.path).expanduser().resolve())
    digest = hashlib.sha256(json.dumps(chosen, sort_keys=True).encode()).hexdigest()
    return f"{root.rstrip('/')}/{config.name}-{digest[:8]}"
