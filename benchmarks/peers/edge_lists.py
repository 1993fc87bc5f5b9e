"""From a clean CSV file of edges to snapshots of its most active nodes, in pandas."""

from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.worker import Entrant


def read(file: Path, engine: str, nodes: int = 1000, snapshots: int = 200) -> Entrant:
    def work() -> np.ndarray:
        edges = pd.read_csv(file, engine=engine)
        activity = pd.concat([edges.source, edges.target]).value_counts(sort=False)
        leaders = activity.nlargest(nodes, keep="all").sort_index(key=lambda ids: ids.astype(str))
        kept = leaders.sort_values(ascending=False, kind="stable").index[:nodes]
        edges = edges[edges.source.isin(kept) & edges.target.isin(kept)]
        born = edges.groupby(["source", "target"]).time.min().to_numpy()
        return born <= np.linspace(edges.time.min(), edges.time.max(), snapshots)[:, None]

    return Entrant(work, lambda present: {"edges": present.sum(1)})


def sums(table: pd.DataFrame) -> dict[str, np.ndarray]:
    return {"sums": table.sum().to_numpy(float)}


def parse(file: Path, engine: str) -> Entrant:
    return Entrant(lambda: pd.read_csv(file, engine=engine), sums)
