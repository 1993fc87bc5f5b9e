"""Small models in each library's own format, and the published ones where they download."""

import numpy as np
import pytest
import safetensors.numpy

from interp_jax.errors import InputError
from interp_jax.evaluation.lpips import STAGES


def downloaded(load, name, **options):
    try:
        return load(name, **options)
    except InputError as error:
        if "is not a folder" not in str(error) and "not installed" not in str(error):
            raise
        pytest.skip(f"{name} did not download: {error}")


def tiny_autoencoder(folder, seed=0, widths=(8, 8, 8)):
    torch, diffusers = pytest.importorskip("torch"), pytest.importorskip("diffusers")
    torch.manual_seed(seed)
    model = diffusers.AutoencoderKL(
        down_block_types=("DownEncoderBlock2D",) * len(widths),
        up_block_types=("UpDecoderBlock2D",) * len(widths),
        block_out_channels=widths,
        norm_num_groups=4,
    )
    model.save_pretrained(folder)
    return model.eval().requires_grad_(False)


def channels_first(images):
    import torch

    return torch.tensor(images).permute(0, 3, 1, 2)


def channels_last(tensor):
    return tensor.detach().permute(0, 2, 3, 1).numpy()


def narrow_vgg(folder):
    """Random weights in VGG16's layout, two channels wide except where LPIPS's heads read them."""
    rng, weights, inputs = np.random.default_rng(0), {}, 3
    for places, width in zip(STAGES, (64, 128, 256, 512, 512), strict=True):
        for place in places:
            outputs = width if place == places[-1] else 2
            kernel = rng.normal(0, (9 * inputs) ** -0.5, (outputs, inputs, 3, 3))
            weights[f"features.{place}.weight"] = kernel.astype(np.float32)
            weights[f"features.{place}.bias"] = np.full(outputs, 0.3, np.float32)
            inputs = outputs
    safetensors.numpy.save_file(weights, folder / "model.safetensors")
    return folder
