"""From the `data` part of a config to `Sequences`."""

from pathlib import Path

from ml_collections import ConfigDict

from interp_jax.data.citation import download, read_citation
from interp_jax.data.edge_list import read_edge_list
from interp_jax.data.named_images import read_named_images
from interp_jax.data.npz import BUNDLED_CHAIRS, read_npz
from interp_jax.data.sequences import Sequences
from interp_jax.errors import InputError


def existing(path: str) -> Path:
    if not path:
        raise InputError("this config needs data: add --config.data.path=PATH")
    found = Path(path).expanduser()
    if not found.exists():
        raise InputError(f"data.path does not exist: {path}")
    return found


def _images(settings: ConfigDict) -> dict:
    path = existing(settings.path)
    if path.is_dir():
        return read_named_images(path, settings.image_size)
    if path.suffix.lower() == ".npz":
        return read_npz(path, settings.image_size)
    raise InputError(f"data.path must be a folder of images or an .npz file, not {path}")


def _chairs(settings: ConfigDict) -> dict:
    return _images(settings) if settings.path else read_npz(BUNDLED_CHAIRS, settings.image_size)


def _edge_list(settings: ConfigDict) -> dict:
    return read_edge_list(existing(settings.path), settings)


def _citation(settings: ConfigDict) -> dict:
    return read_citation(existing(settings.path) if settings.path else download(), settings)


# `data.kind` -> a function from the settings to the arguments of `Sequences`.
READERS = {"images": _images, "chairs": _chairs, "edges": _edge_list, "citation": _citation}


def read_data(settings: ConfigDict, seed: int) -> Sequences:
    fields = READERS[settings.kind](settings)
    if settings.period is not None:
        fields["period"] = settings.period or None
    return Sequences(**fields, fractions=settings.fractions, seed=seed)
