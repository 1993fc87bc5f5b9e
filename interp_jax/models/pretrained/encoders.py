"""The image encoders of transformers and timm. A code is the pooled feature vector.

The whole image is resized to the model's input. The libraries' own preprocessing crops the edges
off, which would hide any motion there.
"""

import contextlib
import json
import logging
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from torch import Tensor

from interp_jax.errors import InputError, optional_import
from interp_jax.models.pretrained.runner import Network, Pixels, complete

_PREPROCESSING = "preprocessor_config.json"
_USUAL_SIDE = 224


def check(folder: Path, config: dict[str, Any], name: object) -> None:
    """Refuses what is no image encoder, before its weights are downloaded."""
    if "architecture" in config:
        return
    known = optional_import("transformers", "pretrained").CONFIG_MAPPING
    if config.get("model_type") not in known:
        raise InputError(
            f"{name} is of the type {config.get('model_type')!r}, which transformers does not "
            "have; a model's own code is never run"
        )
    if not (folder / _PREPROCESSING).exists() or "image_mean" not in _preprocessing(folder):
        raise InputError(f"{name} is not an image model: it has no image_mean in {_PREPROCESSING}")


def load_transformers(folder: Path, config: dict[str, Any]) -> Network:
    transformers, settings = optional_import("transformers", "pretrained"), _preprocessing(folder)
    # A masked autoencoder would otherwise hide a random share of every image.
    unmasked = {"mask_ratio": 0.0} if "mask_ratio" in config else {}
    with _without_load_report():
        loaded = transformers.AutoModel.from_pretrained(
            folder,
            use_safetensors=True,
            trust_remote_code=False,
            dtype="float32",
            output_loading_info=True,
            **unmasked,
        )
    # A classifier's checkpoint has no pooling layer, and its class token is used in its place.
    model = complete(loaded, unused=("pooler.", "mask_token", "num_batches_tracked"))
    has_pooler = not any("pooler." in key for key in loaded[1]["missing_keys"])
    forward = getattr(model, "get_image_features", model)

    def encode(pixels: Pixels) -> Tensor:
        if settings.get("do_normalize", True):
            pixels = _normalised(pixels, settings["image_mean"], settings["image_std"])
        output = forward(pixel_values=pixels)
        if has_pooler and output.get("pooler_output") is not None:
            return output.pooler_output.flatten(1)
        hidden = output.last_hidden_state
        return hidden[:, 0] if hidden.ndim == 3 else hidden.mean((2, 3))

    size = _input_size(settings)
    description = f"{type(model).__name__} of transformers, at {size[0]} x {size[1]} pixels"
    return Network(description, model, encode, channels=config.get("num_channels", 3), size=size)


def load_timm(folder: Path, config: dict[str, Any]) -> Network:
    timm = optional_import("timm", "pretrained")
    # Given a folder, timm takes the first weights that it knows, and model.safetensors comes first.
    if not (folder / "model.safetensors").exists():
        raise InputError("timm needs the weights in one model.safetensors")
    model = timm.create_model(f"local-dir:{folder}", pretrained=True, num_classes=0)
    settings = timm.data.resolve_model_data_config(model)
    channels, height, width = settings["input_size"]
    return Network(
        f"{config['architecture']} of timm, at {height} x {width} pixels",
        model,
        lambda pixels: model(_normalised(pixels, settings["mean"], settings["std"])),
        channels=channels,
        size=(height, width),
    )


@contextlib.contextmanager
def _without_load_report() -> Iterator[None]:
    """It warns of a classifier's unused head. Missing weights, which matter, are refused here."""
    logger = logging.getLogger("transformers")
    level = logger.level
    logger.setLevel(logging.ERROR)
    try:
        yield
    finally:
        logger.setLevel(level)


def _preprocessing(folder: Path) -> dict[str, Any]:
    return json.loads((folder / _PREPROCESSING).read_bytes())


def _input_size(settings: dict[str, Any]) -> tuple[int, int]:
    cropped = settings.get("do_center_crop") and settings.get("crop_size")
    size = cropped or settings.get("size", _USUAL_SIDE)
    if isinstance(size, int):
        return size, size
    side = size.get("shortest_edge", _USUAL_SIDE)
    return size.get("height", side), size.get("width", side)


def _normalised(pixels: Pixels, mean: Sequence[float], deviation: Sequence[float]) -> Pixels:
    shift, scale = (pixels.new_tensor(values).reshape(-1, 1, 1) for values in (mean, deviation))
    return (pixels - shift) / scale
