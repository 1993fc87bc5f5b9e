"""An unconditional diffusion model, whose code for an image is the noise that DDIM turns into it.

Song, Meng and Ermon, "Denoising Diffusion Implicit Models", 2021.
"""

import json
from pathlib import Path
from typing import Any

from torch import Tensor

from interp_jax.errors import InputError, optional_import
from interp_jax.models.pretrained.autoencoders import load_module
from interp_jax.models.pretrained.runner import Network


def load(folder: Path, config: dict[str, Any], steps: int) -> Network:
    diffusers, schedule = optional_import("diffusers", "pretrained"), _schedule(folder)
    unet = load_module(folder, "UNet2DModel")
    if unet.class_embedding is not None or unet.config.in_channels != unet.config.out_channels:
        raise InputError("it is conditional or predicts a variance, so DDIM cannot invert it")
    # Clipping the predicted image cannot be undone, so it would spoil the inversion.
    options = {"clip_sample": False, "thresholding": False, "timestep_spacing": "leading"}
    to_noise = diffusers.DDIMInverseScheduler.from_config(schedule | options)
    to_image = diffusers.DDIMScheduler.from_config(schedule | options)

    def follow(scheduler: Any, x: Tensor) -> Tensor:
        scheduler.set_timesteps(steps)
        for time in scheduler.timesteps:
            x = scheduler.step(unet(x, time.item()).sample.float(), time, x).prev_sample
        return x

    size = unet.config.sample_size
    height, width = (size, size) if isinstance(size, int) else size
    return Network(
        f"diffusion model at {height} x {width} pixels, inverted by {steps} DDIM steps",
        unet,
        encode=lambda pixels: follow(to_noise, 2 * pixels - 1),
        decode=lambda noise: (follow(to_image, noise) + 1) / 2,
        channels=unet.config.in_channels,
        size=(height, width),
        interpolators=("slerp", "linear"),
    )


def _schedule(folder: Path) -> dict[str, Any]:
    """Early pipelines keep it beside the network, and later ones in a folder of its own."""
    for place in (folder, folder.parent / "scheduler"):
        if (path := place / "scheduler_config.json").exists():
            schedule = json.loads(path.read_bytes())
            if "beta_schedule" not in schedule:
                raise InputError("its noise schedule is not a DDPM's, so DDIM cannot invert it")
            return schedule
    raise InputError("it has no scheduler_config.json, so its noise schedule is unknown")
