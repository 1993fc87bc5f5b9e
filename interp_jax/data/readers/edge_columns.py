"""Which columns of an edge list hold what, and what kind of graph the file says that it is."""

import itertools
import re
from pathlib import Path
from typing import NamedTuple

import pandas as pd
from ml_collections import ConfigDict

from interp_jax.data.readers.account import LeftOut, left_out, listed
from interp_jax.data.readers.cells import refuse_cells
from interp_jax.data.readers.columns import Columns, is_time, known_names
from interp_jax.data.readers.table_layout import plain
from interp_jax.data.readers.tables import read_table
from interp_jax.data.readers.times import Times, parse_times
from interp_jax.errors import InputError

GRAPHS = ("auto", "directed", "undirected", "bipartite")
_SOURCE = ("source", "src", "from", "sender", "u", "from_node_id", "source_id", "citing")
_TARGET = (
    "target",
    "dst",
    "to",
    "receiver",
    "v",
    "to_node_id",
    "target_id",
    "cited",
    "destination",
)
_USER = ("user", "user_id", "customer", "customer_id")
_ITEM = ("item", "item_id", "movie", "movie_id", "product", "product_id")
_TIME = ("time", "timestamp", "date", "datetime", "t", "ts", "unix_time", "unixts", "year", "day")
_ADVICE = "set data.columns to the names or numbers (from 1) of the source, target and time"
_KONECT = re.compile(r"%\s*(sym|asym|bip)\s+(\w+)")
_MATRIX_MARKET = re.compile(r"%%matrixmarket\s+matrix\s+coordinate\s+\w+\s+(\S+)")
# The name of a column -> what its cells say of each edge.
_DIRECTED = {
    "type": {"directed": True, "undirected": False},
    "directed": {"true": True, "1": True, "yes": True, "false": False, "0": False, "no": False},
}
_SAMPLE = 100_000


class EdgeTable(NamedTuple):
    senders: pd.Series
    receivers: pd.Series
    stamps: pd.Series
    times: Times  # what the stamps read as
    graph: str  # one of GRAPHS, but not auto
    notes: list[str]
    left_out: LeftOut


def read_edge_table(path: Path, settings: ConfigDict) -> EdgeTable:
    if len(settings.columns) not in (0, 3):
        raise InputError(f"{_ADVICE}, not {settings.columns}")
    names = known_names(_SOURCE, _TARGET, _USER, _ITEM, _TIME, settings.columns)
    table = read_table(path, names, min_columns=3)
    above = table.attrs["above"].lower()
    declared, size_line = _in_comments(above), []
    if banner := _MATRIX_MARKET.match(above):
        (rows, columns, entries, *_), table = table.iloc[0], table.iloc[1:]
        if str(entries) != str(len(table)) or table.empty:
            raise InputError(f"{path} says that it has {entries} entries, but has {len(table):,}")
        square = "directed" if banner[1] == "general" else "undirected"
        declared = square if rows == columns else "bipartite"
        size_line = left_out(1, "line", "the matrix's size")
    found = Columns(table, _ADVICE)
    chosen = settings.columns or _konect_columns(above, found) or _bare_columns(found)
    if chosen:
        senders, receivers, stamps = map(found.chosen, chosen)
        times = parse_times(stamps, settings.time_format)
    else:
        senders, receivers, stamps, times = _named_columns(found, settings.time_format)
    graph = settings.graph
    if graph == "auto":
        ends = {plain(senders.name), plain(receivers.name)}
        sides = all(ends & set(map(plain, names)) for names in (_USER, _ITEM))
        graph = declared or _in_a_column(found) or ("bipartite" if sides else "directed")
    notes = [f"the graph is {graph}"] * (graph != "directed")
    if chosen and not settings.columns:
        notes.append(f"columns {listed(chosen)} read as source, target and time")
    return EdgeTable(senders, receivers, stamps, times, graph, notes, size_line + found.left_out())


def _in_comments(above: str) -> str | None:
    """KONECT's files start with `% bip`, and SNAP's with `# Undirected graph`."""
    if konect := _KONECT.match(above):
        return {"sym": "undirected", "asym": "directed", "bip": "bipartite"}[konect[1]]
    comments = " ".join(re.findall(r"(?m)^\W*[#%].*", above))
    said = set(re.findall(r"(?<!not )(?<!non-)\b(bipartite|undirected|directed)\b", comments))
    return next((kind for kind in ("bipartite", "directed", "undirected") if kind in said), None)


def _in_a_column(columns: Columns) -> str | None:
    """Gephi's files have a column Type."""
    for name, meanings in _DIRECTED.items():
        cells = columns.find([name])
        if cells is None:
            continue
        directed = cells.astype(str).str.lower().map(meanings)
        if directed.notna().all():
            problem = "is not what the first edge is; set data.graph to directed or undirected"
            refuse_cells(cells, directed != directed.iloc[0], problem)
            columns.use(cells)
            return "directed" if directed.iloc[0] else "undirected"
    return None


def _konect_columns(above: str, columns: Columns) -> tuple[int, ...]:
    """KONECT's third column is a weight, and its fourth the time."""
    konect = _KONECT.match(above)
    if not konect:
        return ()
    if konect[2] == "dynamic" or len(columns.unused()) != 4:
        cause = "also removes edges" if konect[2] == "dynamic" else "has no fourth column of times"
        raise InputError(f"{columns.path} is a KONECT file that {cause}; to read it, {_ADVICE}")
    return 1, 2, 4


def _bare_columns(columns: Columns) -> tuple[int, ...]:
    """With no header the order is source, target, time, unless the cells speak against it."""
    if columns.has_header:
        return ()
    found = columns.unused()
    if len(found) != 3:
        raise _unclear(columns)
    places = [int(cells.name) + 1 for cells in found]
    dated = [is_time(cells, ()) for cells in found]
    if dated.count(True) == 1:
        time = places.pop(dated.index(True))
        return *places, time
    # The two ends of edges are drawn from the same ids, and times are not.
    values = [set(cells.iloc[:: len(cells) // _SAMPLE + 1].astype(str)) for cells in found]
    usual, *others = (len(a & b) / len(a | b) for a, b in itertools.combinations(values, 2))
    unix = [all(re.fullmatch(r"1\d{9}(\d{3}|\.\d+)?", cell) for cell in v) for v in values]
    by_overlap = (others[0] > 0.5 and usual < 0.1) or others[1] > max(0.5, usual + 0.25)
    if by_overlap or (unix.count(True) == 1 and not unix[2]):
        raise InputError(
            f"{columns.path} has no header, and its last column does not look like the time; "
            f"{_ADVICE}, such as 2,3,1 if the time comes first"
        )
    return tuple(places)


def _named_columns(
    columns: Columns, time_format: str
) -> tuple[pd.Series, pd.Series, pd.Series, Times]:
    for names in ((_SOURCE, _TARGET), (_USER, _ITEM)):
        if all(columns.find(end) is not None for end in names):
            senders, receivers = map(columns.named, names)
            return senders, receivers, *columns.time(_TIME, time_format)
    ends = [cells for cells in columns.unused() if not is_time(cells, _TIME)]
    one_named = any(columns.find(names) is not None for names in (_SOURCE, _TARGET))
    if len(ends) != 2 or len(ends) == len(columns.unused()) or one_named:
        raise _unclear(columns)
    columns.use(*ends)
    return ends[0], ends[1], *columns.time(_TIME, time_format)


def _unclear(columns: Columns) -> InputError:
    first_row = listed(columns.table.columns if columns.has_header else columns.table.iloc[0], 12)
    return InputError(
        f"cannot tell which columns of {columns.path} to use ({first_row}); {_ADVICE}"
    )
