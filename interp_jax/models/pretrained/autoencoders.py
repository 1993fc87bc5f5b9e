"""The image autoencoders of diffusers."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from torch import Tensor

from interp_jax.errors import InputError, optional_import
from interp_jax.models.pretrained.runner import Network, complete

# Class -> the code in what its `encode` returns. A VQ model's is taken before it is quantised.
_CODES: dict[str, Callable[[Any], Tensor]] = {
    "AutoencoderKL": lambda output: output.latent_dist.mode(),
    "AsymmetricAutoencoderKL": lambda output: output.latent_dist.mode(),
    "AutoencoderDC": lambda output: output.latent,
    "AutoencoderTiny": lambda output: output.latents,
    "VQModel": lambda output: output.latents,
}


def check(config: dict[str, Any], name: object) -> None:
    if config["_class_name"] not in _CODES:
        raise InputError(
            f"{name} is a {config['_class_name']}; of diffusers' models, "
            f"{', '.join(_CODES)} and an unconditional UNet2DModel can be loaded"
        )


def load_module(folder: Path, class_name: str) -> Any:
    model_class = getattr(optional_import("diffusers", "pretrained"), class_name)
    return complete(
        model_class.from_pretrained(folder, use_safetensors=True, output_loading_info=True)
    )


def load(folder: Path, config: dict[str, Any]) -> Network:
    class_name = config["_class_name"]
    model = load_module(folder, class_name)
    # Every stage but the last halves the image.
    stages = next(
        len(model.config[key])
        for key in ("encoder_block_out_channels", "down_block_types")
        if key in model.config
    )
    return Network(
        f"{class_name} of diffusers",
        model,
        encode=lambda pixels: _CODES[class_name](model.encode(2 * pixels - 1)),
        decode=lambda codes: (model.decode(codes).sample + 1) / 2,
        channels=model.config.in_channels,
        multiple=2 ** (stages - 1),
    )
