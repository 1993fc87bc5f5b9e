import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from jaxtyping import install_import_hook

ROOT = Path(__file__).parent.parent

# Tests compile the same small programs again and again, here and in subprocesses.
os.environ.setdefault("JAX_COMPILATION_CACHE_DIR", str(ROOT / ".pytest_cache" / "xla"))
os.environ.setdefault("JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS", "0.05")
os.environ["XDG_CACHE_HOME"] = str(ROOT / ".pytest_cache")
os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
os.environ["JAX_NUMPY_RANK_PROMOTION"] = "raise"

# Checks the shape annotations of the packages that pass arrays between layers.
install_import_hook(
    [f"interp_jax.{name}" for name in ("distributions", "models", "objectives", "nn")],
    "beartype.beartype",
)


def moving_spots(objects=3, views=24, size=12, channels=3):
    """A coloured spot that crosses the image as t goes from 0 to 1."""
    rng = np.random.default_rng(0)
    t = np.tile(np.linspace(0, 1, views), objects)
    group = np.repeat(np.arange(objects), views)
    rows, columns = np.mgrid[:size, :size] / (size - 1)
    height = ((group + 1) / (objects + 1))[:, None, None]
    spots = np.exp(-((columns - t[:, None, None]) ** 2 + (rows - height) ** 2) / 0.08)
    colours = rng.uniform(0.4, 1, (objects, channels))[group, None, None]
    return {"x": (255 * spots[..., None] * colours).astype(np.uint8), "t": t, "group": group}


@pytest.fixture(autouse=True)
def room_for_programs():
    """One process compiles hundreds of models here, most of them outside the job."""
    from interp_jax.evaluation.program_memory import make_room

    make_room()


@pytest.fixture
def data_cache(tmp_path_factory, monkeypatch):
    """An empty cache folder, in which reads of any size are kept."""
    from interp_jax.data import cache

    folder = tmp_path_factory.mktemp("cache")
    monkeypatch.setattr(cache, "cache_folder", lambda: folder)
    monkeypatch.setattr(cache, "MIN_ITEMS", 1)
    return folder


@pytest.fixture(scope="session")
def spots():
    return moving_spots


@pytest.fixture(scope="session")
def tiny_settings(tmp_path_factory):
    """Overrides of configs/images.py for a run that takes moments, trained as in the paper."""
    path = tmp_path_factory.mktemp("data") / "spots.npz"
    np.savez(path, **moving_spots())
    return {
        "data.path": str(path),
        "data.split_by": "paper",
        "model.widths": "4,8",
        "model.latent_dim": 6,
        "model.network": "cnn",
        "model.colour_weight": 1,
        "train.optimiser": "adam",
        "train.learning_rate": 5e-4,
        "train.adam_b2": 0.999,
        "train.warmup": 0,
        "train.average": False,
        "train.steps": 10,
        "train.batch_size": 8,
        "train.log_every": 1,
        "train.checkpoint_every": 5,
        "eval.triplets": 30,
        "eval.interpolators": "linear,normalised",
    }


@pytest.fixture(scope="session")
def tiny_config(tiny_settings):
    from interp_jax.config import load_config, override

    return lambda changes=(): override(load_config("images"), tiny_settings | dict(changes))


@pytest.fixture(scope="session")
def start_main():
    """Starts the command line in another process."""

    def start(*flags, settings=(), devices=1, **options):
        flags = [*map(str, flags), *(f"--config.{k}={v}" for k, v in dict(settings).items())]
        return subprocess.Popen(
            [sys.executable, "-m", "interp_jax.main", *flags],
            env={**os.environ, "JAX_NUM_CPU_DEVICES": str(devices), "JAX_PLATFORMS": "cpu"},
            **{"cwd": ROOT, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE, **options},
            text=True,
        )

    return start


@pytest.fixture(scope="session")
def run_main(start_main):
    """Runs the command line to a successful end and returns all that it printed."""

    def run(*flags, **options):
        process = start_main(*flags, **options)
        output = "".join(process.communicate())
        assert process.returncode == 0, output
        return output

    return run


@pytest.fixture(scope="session")
def real_data():
    """A folder of ../shared/data, which is not part of the project."""

    def find(name):
        path = ROOT.parent / "shared" / "data" / name
        if not path.exists():
            pytest.skip(f"needs ../shared/data/{name}")
        return path

    return find
