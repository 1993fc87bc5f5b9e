"""A step of each of the survey's models, at D = 32, and inversion.

The CNN is the paper's, on 40 images of 64 x 64. The MLP is that of configs/mnist.py.
"""

import math
from argparse import Namespace
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import jax
import numpy as np

import interp_jax
from benchmarks.race import Contest, Rival, both_ways
from benchmarks.runs import trained
from benchmarks.steps import noise_images, noise_sequences, plain, step_contest
from benchmarks.worker import Entrant
from interp_jax.config import load_config, override
from interp_jax.counts import Counts
from interp_jax.data.sequences import Sequences

MODELS = ("vae", "vmf", "hvae", "lvae", "vlae", "dip", "mlvae", "semi", "bigan", "gan")
_IN_PYTHAE = ("vae", "vmf")
_INVERTED, _INVERSION_STEPS = 40, 100


def case(model: str, network: str) -> tuple[Any, Sequences]:
    changes = {"model.name": model, "model.latent_dim": 32}
    if network == "cnn":
        # pythae has no KL weight of its own; its loss is ours at this one.
        changes |= {"train.kl_weight": 8 / (64 * 64 * 3)}
        return override(load_config("shapenet"), changes), noise_sequences((64, 64, 3))
    x = noise_images((28, 28, 1))
    config = override(load_config("mnist"), changes | {"model.layers": 2})
    return config, Sequences(x, labels={"label": np.arange(len(x)) % 10})


def peer_loss(model: str) -> str:
    return f"pythae_losses:{model}" if model in _IN_PYTHAE else f"image_losses:{model}"


def _step(model: str, network: str, name: str) -> Contest:
    peers = {"pythae" if model in _IN_PYTHAE else "PyTorch": peer_loss(model)}
    return step_contest(name, *case(model, network), 10 if network == "cnn" else 100, peers)


def _def_step(name: str) -> Contest:
    """Zipf's law, with as many articles, words and tokens as the Wikipedia set of docs/data.md."""
    chances = 1 / np.arange(10, 8010)
    counts = np.random.default_rng(0).multinomial(1500, chances / chances.sum(), 1000)
    data = Sequences(Counts.of(counts), fractions=(0.8, 0.1, 0.1))
    return step_contest(name, load_config("counts"), data, 3, {"PyTorch": "counts:loss"})


def inversion(workdir: str, x: np.ndarray) -> Entrant:
    run = interp_jax.load(workdir)
    invert = partial(interp_jax.invert, run.decode, x, 32, steps=_INVERSION_STEPS)
    return Entrant(lambda: jax.device_get(invert()), lambda found: {"error": found.error.mean()})


def _inversion(scratch: Path, name: str) -> Contest:
    run = trained(scratch, "shapenet", {"data.image_size": 64, "model.latent_dim": 32})
    x = run.read_data().x[:: math.ceil(1200 / _INVERTED)]
    pool = np.asarray(jax.random.normal(jax.random.split(jax.random.key(0))[0], (256, 32)))
    inputs = (plain(run.variables), x, pool, _INVERSION_STEPS)
    peers = both_ways("PyTorch", "peers.inversion:invert", *inputs)
    ours = Rival("survey:inversion", (run.workdir, x))
    return Contest(name, ours, peers, tolerance=2e-2)


def contests(flags: Namespace, scratch: Path) -> dict[str, Callable[[str], Contest]]:
    steps = {
        f"{model} step, {network.upper()}": partial(_step, model, network)
        for network in ("cnn", "mlp")
        for model in MODELS
    }
    return steps | {
        "def step, 800 rows of synthetic counts": _def_step,
        "Inversion, 40 images, 100 steps": partial(_inversion, scratch),
    }
