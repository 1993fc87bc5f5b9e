"""A training step of the paper's CNN-VAE."""

from argparse import Namespace
from collections.abc import Callable
from functools import partial
from pathlib import Path

from benchmarks.race import Contest
from benchmarks.steps import noise_sequences, step_contest
from interp_jax.config import load_config, override

# The first eight hold every pairing of two of loss, size, batch and D.
CASES = (
    ("none", (64, 64, 3), 40, 512),
    ("none", (64, 64, 3), 100, 4096),
    ("none", (128, 128, 3), 40, 4096),
    ("none", (128, 128, 3), 100, 512),
    ("mlp_decode", (64, 64, 3), 40, 4096),
    ("mlp_decode", (64, 64, 3), 100, 512),
    ("mlp_decode", (128, 128, 3), 40, 512),
    ("mlp_decode", (128, 128, 3), 100, 4096),
    ("none", (28, 28, 1), 40, 512),
    ("none", (48, 80, 3), 40, 512),
    ("none", (256, 256, 3), 40, 512),
    ("none", (64, 64, 3), 7, 512),
    ("none", (64, 64, 3), 400, 512),
)


def _contest(loss: str, shape: tuple[int, int, int], batch: int, dim: int, name: str) -> Contest:
    changes = {"iat.loss": loss, "train.batch_size": batch, "model.latent_dim": dim}
    config = override(load_config("shapenet"), changes)
    steps = min(max(2**20 // (batch * shape[0] * shape[1]), 2), 30)
    peers = {"PyTorch": "image_losses:vae" if loss == "none" else "image_losses:mlp_decode"}
    # A call of ours maps its scratch memory once, and the training loop's calls last 8 seconds.
    return step_contest(name, config, noise_sequences(shape), steps, peers, max(steps, 6))


def contests(flags: Namespace, scratch: Path) -> dict[str, Callable[[str], Contest]]:
    return {
        f"CNN step, {loss.replace('none', 'plain')}, {shape[0]} x {shape[1]}"
        f"{' grey' * (shape[2] == 1)}, batch {batch}, D {dim}": partial(
            _contest, loss, shape, batch, dim
        )
        for loss, shape, batch, dim in CASES
    }
