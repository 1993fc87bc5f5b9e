"""Published image models, as the `encode` and `decode` that the rest of the package takes."""

import dataclasses
import functools
import hashlib
import json
from collections.abc import Callable
from os import PathLike
from pathlib import Path
from typing import Any

import safetensors

from interp_jax.data.hub import model_folder
from interp_jax.errors import InputError, check_values, optional_import
from interp_jax.interpolate import INTERPOLATORS

_DIFFUSERS_WEIGHTS = (
    "diffusion_pytorch_model.safetensors",
    "diffusion_pytorch_model-*.safetensors",
)
_ENCODER_WEIGHTS = ("model.safetensors", "model-*.safetensors")


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Pretrained:
    """`encode` and `decode` take and return NumPy arrays, in batches of any length.

    `decode` is None for an encoder. It gives images of the size and number of channels that
    `encode` was last passed for codes of that shape. The first of `interpolators` is the one that
    is usually used with this kind of model.
    """

    name: str
    description: str
    encode: Callable[[Any], Any]
    decode: Callable[[Any], Any] | None
    interpolators: dict[str, Callable[..., Any]]
    files: tuple[Path, ...]

    @functools.cached_property
    def fingerprint(self) -> str:
        """Changes with the model's files and with the options that it was loaded with."""
        digest = hashlib.sha256(self.description.encode())
        for path in self.files:
            with path.open("rb") as file:
                digest.update(hashlib.file_digest(file, "sha256").digest())
        return digest.hexdigest()

    def __repr__(self) -> str:
        return f"Pretrained({self.name}: {self.description})"


def pretrained(
    name: str | PathLike[str],
    *,
    device: str | None = None,
    precision: str = "float32",
    steps: int = 50,
) -> Pretrained:
    """Loads an autoencoder, an image encoder or an unconditional diffusion model.

    It reads safetensors weights only, and runs none of a model's own code.

    Args:
        name: a name on the Hugging Face Hub, or a folder, of a model for diffusers, transformers
            or timm. Of a pipeline that has an autoencoder, only the autoencoder is loaded.
        device: a PyTorch device. By default it is the accelerator, if there is one.
        precision: "float32", or "bfloat16", which is faster on hardware that has it.
        steps: for a diffusion model, the number of DDIM steps in each direction.

    Example:
        >>> model = pretrained("stabilityai/sd-vae-ft-mse")  # doctest: +SKIP
        >>> print(evaluate(model.encode, model.decode, data, split="all"))  # doctest: +SKIP
    """
    check_values(
        {"precision": precision, "steps": steps},
        {"precision": ("float32", "bfloat16")},
        {"steps": (1, 1000)},
    )
    optional_import("torch", "pretrained")
    from interp_jax.models.pretrained import autoencoders, diffusion, encoders, runner

    place = runner.placement(device, precision)
    root = model_folder(name, ["*.json"], "pretrained")
    part = _part(root, name)
    config = _read_json(root / part / "config.json", name)
    load: Callable[[Path, dict[str, Any]], runner.Network]
    if config.get("_class_name") == "UNet2DModel":
        load, weights = functools.partial(diffusion.load, steps=steps), _DIFFUSERS_WEIGHTS
    elif "_class_name" in config:
        autoencoders.check(config, name)
        load, weights = autoencoders.load, _DIFFUSERS_WEIGHTS
    else:
        load = encoders.load_timm if "architecture" in config else encoders.load_transformers
        weights = _ENCODER_WEIGHTS
        encoders.check(root, config, name)
    patterns = ["*.json", *(f"{part}/{pattern}".lstrip("/") for pattern in weights)]
    root = model_folder(name, patterns, "pretrained")
    found = [path for pattern in patterns[1:] for path in root.glob(pattern)]
    if not found:
        raise InputError(
            f"{name} has no {weights[0]}; other formats can run code, and are not read"
        )
    try:
        network = load(root / part, config)
    except (OSError, RuntimeError, ValueError, safetensors.SafetensorError) as error:
        raise InputError(f"cannot load {name}: {str(error).strip().splitlines()[0]}") from error
    run = runner.Runner(network, place)
    return Pretrained(
        str(name),
        f"{network.description}, in {precision}",
        run.encode,
        run.decode if network.decode else None,
        {method: INTERPOLATORS[method] for method in network.interpolators},
        tuple(sorted([*found, *root.glob("*.json"), *root.glob("*/*config.json")])),
    )


def _part(root: Path, name: object) -> str:
    """The subfolder to load, if `root` holds a diffusers pipeline."""
    if (root / "config.json").exists() or not (root / "model_index.json").exists():
        return ""
    index = _read_json(root / "model_index.json", name)
    return next((part for part in ("vae", "vqvae") if part in index), "unet")


def _read_json(path: Path, name: object) -> dict[str, Any]:
    try:
        return dict(json.loads(path.read_bytes()))
    except (OSError, TypeError, ValueError) as error:
        raise InputError(
            f"{name} is not a model for diffusers, transformers or timm: "
            f"it has no readable {path.name}"
        ) from error
