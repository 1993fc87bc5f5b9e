"""From files to `Sequences`. A first read includes writing the cache; a second uses it."""

import os
import shutil
from argparse import Namespace
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from PIL import Image

from benchmarks.peers.edge_lists import sums
from benchmarks.race import Contest, Rival
from benchmarks.worker import Entrant
from interp_jax import load_data
from interp_jax.config import load_config, override
from interp_jax.data.readers.registry import read_data
from interp_jax.data.readers.tables import read_table

_SIZE, _VIEWS = 64, 100


def ours(config: str, path: Path, first: bool) -> Entrant:
    cache = path.with_name("cache")
    os.environ["XDG_CACHE_HOME"] = str(cache)
    settings = override(load_config(config), {"data.path": str(path)}).data

    def work() -> Any:
        if first:
            shutil.rmtree(cache, ignore_errors=True)
        return read_data(settings, 0).x

    def answer(x: Any) -> dict[str, Any]:
        return {"images": np.array(x[::37])} if config != "graph" else {"edges": x.present.sum(1)}

    return Entrant(work, answer)


def _folder(scratch: Path, count: int, side: int, ending: str) -> Path:
    """The stand-in chairs. Past their number, the files are links."""
    root = scratch / f"{count}{ending}"
    if not root.exists():
        x = load_data().x
        files = [root / f"{k // _VIEWS:03}/{k % _VIEWS:03}.{ending}" for k in range(count)]
        for number, file in enumerate(files):
            file.parent.mkdir(parents=True, exist_ok=True)
            if number < len(x):
                Image.fromarray(x[number]).resize((side, side)).save(file)
            else:
                os.link(files[number % len(x)], file)
    return root


def _edges(scratch: Path, count: int) -> Path:
    """Random edges at Unix times, among nodes of which a few are far the most active."""
    file, rng = scratch / f"edges{count}.csv", np.random.default_rng(0)
    if not file.exists():
        source, target = (count / 10 * rng.random((2, count)) ** 4).astype(int)
        time = np.sort(rng.integers(10**9, 2 * 10**9, count))
        pd.DataFrame({"source": source, "target": target, "time": time}).to_csv(file, index=False)
    return file


def _contest(make: Callable[[], Path], first: bool, name: str) -> Contest:
    path, tolerance = make(), 1e-9
    if path.is_dir():
        # We decode a large JPEG at a reduced size, which changes its pixels a little.
        config, tolerance = "images:small", 1e-2
        peers = {"torchvision": Rival("peers.folders:read", (path, _SIZE))}
    else:
        config, engines = "graph", {"pandas": "c", "pandas with pyarrow": "pyarrow"}
        peers = {k: Rival("peers.edge_lists:read", (path, v)) for k, v in engines.items()}
    own = Rival("reading:ours", (config, path, first))
    return Contest(name, own, peers if first else {}, tolerance=tolerance)


def table(path: Path) -> Entrant:
    return Entrant(lambda: read_table(path, ["source", "target", "time"]), sums)


def _parsing(scratch: Path, name: str) -> Contest:
    path = _edges(scratch, 10**7)
    peers = {
        "pandas.read_csv": Rival("peers.edge_lists:parse", (path, "c")),
        "pandas.read_csv with pyarrow": Rival("peers.edge_lists:parse", (path, "pyarrow")),
    }
    return Contest(name, Rival("reading:table", (path,)), peers)


def contests(flags: Namespace, scratch: Path) -> dict[str, Callable[[str], Contest]]:
    sources = {
        "1,200 PNGs of 128 x 128": partial(_folder, scratch, 1200, 128, "png"),
        "1,200 JPEGs of 640 x 640": partial(_folder, scratch, 1200, 640, "jpg"),
        "43,400 JPEGs of 128 x 128": partial(_folder, scratch, 43_400, 128, "jpg"),
        "10,000 edges": partial(_edges, scratch, 10**4),
        "10,000,000 edges": partial(_edges, scratch, 10**7),
    }
    return {
        f"Reading {name}{'' if first else ', again'}": partial(_contest, make, first)
        for name, make in sources.items()
        for first in (True, False)
    } | {"Parsing a table of 10,000,000 rows": partial(_parsing, scratch)}
