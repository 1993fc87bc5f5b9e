"""The paper's citation network, from SNAP's cit-HepPh (Leskovec, Kleinberg and Faloutsos)."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import platformdirs
from jaxtyping import Int
from ml_collections import ConfigDict

from interp_jax.data.readers.account import left_out
from interp_jax.data.readers.cells import refuse_cells
from interp_jax.data.readers.columns import Columns
from interp_jax.data.readers.tables import read_table
from interp_jax.data.readers.temporal_edges import (
    Events,
    cut,
    keep_core,
    lost,
    refuse_unchanging,
    sliced,
    window_length,
    with_snapshots,
)
from interp_jax.data.readers.times import DAY, parse_numbers, parse_times
from interp_jax.errors import InputError

URL = "https://snap.stanford.edu/data/"
SHA256 = {
    "cit-HepPh.txt.gz": "917e77b3344aed33fd2d849443c9512b7c528b9dc87251d4245fb3777bbe4128",
    "cit-HepPh-dates.txt.gz": "889927d82a95134b44266ba07fd73333fdb741d01bcda557284d0cb05890228f",
}


def download() -> Path:
    """The cache folder, once it holds both files with the right checksums."""
    import pooch

    folder = platformdirs.user_cache_path("interp_jax") / "cit-HepPh"
    try:
        for name, digest in SHA256.items():
            pooch.retrieve(URL + name, digest, name, folder)
    except (OSError, ValueError) as error:
        cause = "the checksum is wrong" if "SHA256" in str(error) else type(error).__name__
        raise InputError(
            f"could not download the citation network ({cause}). Get {' and '.join(SHA256)} from "
            f"{URL} and put them in {folder}, or in a folder that --config.data.path names"
        ) from error
    return folder


def dated_citations(folder: Path) -> tuple[Events, tuple[float, float]]:
    """Citations among dated papers, at the citing one's earliest date; and the file's span."""
    return _citations(folder)[:2]


def _citations(folder: Path) -> tuple[Events, tuple[float, float], int]:
    """As `dated_citations`, and how many citations have a paper with no date."""
    edges_file, dates_file = SHA256
    citing, cited = map(_paper_numbers, _read(folder, edges_file))
    papers, dates = _read(folder, dates_file)
    times = parse_times(dates)
    if times.time_unit != "days":
        refuse_cells(dates, dates.notna(), "is not a date such as 2024-01-31")
    days = pd.Series(times.values).groupby(_paper_numbers(papers)).min()
    edges = pd.DataFrame({"citing": citing, "cited": cited})
    kept = edges[edges.citing.isin(days.index) & edges.cited.isin(days.index)]
    if kept.empty:
        raise InputError(f"no citation in {folder} joins two papers that have dates")
    events = Events.of(kept.citing, kept.cited, np.asarray(days[kept.citing]))
    return events, (days.min(), days.max()), len(edges) - len(kept)


def read_citation(folder: Path, settings: ConfigDict) -> dict[str, Any]:
    """The arguments of `Sequences`."""
    whole, file_span, undated = _citations(folder)
    core, words = keep_core(whole)
    events, note = cut(core, settings.max_nodes, "active")
    source = f"cit-HepPh's dated papers, cut to {words}{note}"
    span = file_span if settings.span == "file" else None
    window = window_length(settings.window, DAY)
    fields = sliced(events, settings.snapshots, window, True, source, span)
    refuse_unchanging(fields["x"], events, settings.window, DAY)
    account = left_out(undated, "row", "a paper has no date") + lost(whole, events)
    return with_snapshots(fields) | {"time_unit": "days", "left_out": account}


def _paper_numbers(cells: pd.Series) -> Int[np.ndarray, " rows"]:
    """The file of dates writes them with leading zeros, and the file of citations without."""
    return parse_numbers(cells).astype(np.int64)


def _read(folder: Path, name: str) -> list[pd.Series]:
    """Browsers often unpack the files, which gives `Cit-HepPh.txt`."""
    accepted = (name.lower(), name.lower().removesuffix(".gz"))
    files = sorted(file for file in folder.glob("*") if file.name.lower() in accepted)
    if not files:
        raise InputError(f"data.path must be a folder that holds {name}, from {URL}")
    columns = Columns(read_table(files[0]), "").unused()
    if len(columns) != 2:
        raise InputError(f"{files[0]} must have two columns, as the file at {URL} does")
    return columns
