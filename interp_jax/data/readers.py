"""From the `data` part of a config to `Sequences`."""

from pathlib import Path

from ml_collections import ConfigDict

from interp_jax.data.arrays import BUNDLED_CHAIRS
from interp_jax.data.citation import download, read_citation
from interp_jax.data.co3d import read_co3d
from interp_jax.data.count_files import read_counts
from interp_jax.data.edge_list import read_edge_list
from interp_jax.data.labelled import read_labelled
from interp_jax.data.options import Fields, ReadOptions
from interp_jax.data.sequences import Sequences
from interp_jax.data.sources import read_source
from interp_jax.errors import InputError


def existing(path: str) -> Path:
    if not path:
        raise InputError("this config needs data: add --config.data.path=PATH")
    found = Path(path).expanduser()
    if not found.exists():
        raise InputError(f"data.path does not exist: {path}")
    return found


def _options(settings: ConfigDict) -> ReadOptions:
    return ReadOptions(*(settings[name] for name in ReadOptions._fields))


def _images(settings: ConfigDict) -> Fields:
    return read_source(existing(settings.path), _options(settings))


def _chairs(settings: ConfigDict) -> Fields:
    return _images(settings) if settings.path else read_source(BUNDLED_CHAIRS, _options(settings))


def _co3d(settings: ConfigDict) -> Fields:
    return read_source(existing(settings.path), _options(settings), read_co3d)


def _edge_list(settings: ConfigDict) -> Fields:
    return read_edge_list(existing(settings.path), settings)


def _citation(settings: ConfigDict) -> Fields:
    return read_citation(existing(settings.path) if settings.path else download(), settings)


def _any_graph(settings: ConfigDict) -> Fields:
    return (
        _edge_list(settings)
        if settings.path and existing(settings.path).is_file()
        else _citation(settings)
    )


def _mnist(settings: ConfigDict) -> Fields:
    return read_labelled(existing(settings.path), settings.image_size)


def _counts(settings: ConfigDict) -> Fields:
    return read_counts(existing(settings.path), settings.columns, settings.id_case)


# `data.kind` -> a function from the settings to the arguments of `Sequences`.
READERS = {
    "images": _images,
    "chairs": _chairs,
    "co3d": _co3d,
    "edges": _edge_list,
    "citation": _citation,
    "graph": _any_graph,
    "mnist": _mnist,
    "counts": _counts,
}


def read_data(settings: ConfigDict, seed: int) -> Sequences:
    fields = READERS[settings.kind](settings)
    if "label" in fields:
        fields["labels"] = {"label": fields.pop("label")}
    if settings.period is not None:
        fields["period"] = settings.period or None
    if settings.split_by != "auto":
        fields |= {"split": None, "split_by": settings.split_by}
    return Sequences(**fields, fractions=settings.fractions, seed=seed)
