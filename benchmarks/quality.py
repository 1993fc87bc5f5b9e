"""The best configs against the paper's methods, tuned: the table of docs/best.md.

python benchmarks/quality.py [--images FOLDER] [--citation FOLDER] [--only labels,graph]

Runs are kept under --root and resume. Both sides of a row have the same splits and triplets.
"""

import argparse
import json
import time
from pathlib import Path
from typing import NamedTuple

from interp_jax.config import default_workdir, load_config, override
from interp_jax.experiment import cli


class Side(NamedTuple):
    """A config, changes to it, and a row of its results; with none, its best interpolator."""

    config: str
    changes: dict[str, object]
    rows: tuple[str, ...]


NO_LABELS, NEW_OBJECTS = {"train.t": "recovered"}, {"data.split_by": "object"}
# The KL weights gave the lowest MSE on the chairs' validation split.
MLP_DECODE = Side("shapenet:small", {"iat.loss": "mlp_decode", "train.kl_weight": 2e-5}, ("mlp",))
PLAIN = Side("shapenet:small", {"train.kl_weight": 1e-3}, ())
CONTESTS = {
    # As many steps as fit in the time that mlp_decode trains for.
    "labels": (Side("best_images:small", {"train.steps": 4500}, ("own",)), MLP_DECODE),
    "no_labels": (Side("best_images:small", NO_LABELS, ("own",)), PLAIN),
    "new_objects": tuple(
        Side("best_images:small", NEW_OBJECTS, (row,)) for row in ("own", "crossfade")
    ),
    "graph": (
        Side("best_graph:small", {}, ("linear",)),
        Side("citation:small", {"iat.loss": "mlp_decode"}, ("mlp",)),
    ),
    "graph_no_labels": (
        Side("best_graph:small", NO_LABELS, ("linear",)),
        Side("citation:small", {}, ()),
    ),
}


def errors(side: Side, path: str, seed: int, root: str) -> dict[str, float]:
    """Each of the side's rows' MSE, or 1 - eIoU."""
    from interp_jax.experiment.job import is_finished, train_and_evaluate
    from interp_jax.interpolate import INTERPOLATORS

    config = override(load_config(side.config), {**side.changes, "data.path": path, "seed": seed})
    workdir = default_workdir(config, root)
    if not is_finished(config, workdir):
        start = time.process_time()
        train_and_evaluate(config, workdir)
        print(f"{workdir}: {time.process_time() - start:.0f} CPU seconds", flush=True)
    methods = json.loads(Path(workdir, "results.json").read_text())["methods"]
    return {
        row: methods[row]["mse"]["mean"]
        if "mse" in methods[row]
        else 1 - methods[row]["eiou"]["mean"]
        for row in side.rows or INTERPOLATORS
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--images", default="", help="default: the stand-in chairs")
    parser.add_argument("--citation", default="", help="SNAP's files (default: download)")
    parser.add_argument("--only", default=",".join(CONTESTS))
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--root", default="runs")
    flags = parser.parse_args()

    import numpy as np
    import pandas as pd

    from interp_jax.evaluation.intervals import Units, estimate

    seeds = Units(np.array(flags.seeds), np.array(flags.seeds)[:, None])

    def interval(values: np.ndarray) -> str:
        mean, _, high = estimate(values, seeds)
        return f"{mean:.4f}" + ("" if high is None else f" ±{high - mean:.4f}")

    print(f"Images: {flags.images or 'STAND-IN chairs'}. Errors, with 95% intervals over seeds.")
    for name in flags.only.split(","):
        path = flags.citation if name.startswith("graph") else flags.images
        tables = (
            pd.DataFrame([errors(side, path, seed, flags.root) for seed in flags.seeds])
            for side in CONTESTS[name]
        )
        ours, theirs = (table[table.mean().idxmin()] for table in tables)
        print(
            f"{name}: ours {interval(ours.to_numpy())}; "
            f"{theirs.name} {interval(theirs.to_numpy())}; "
            f"ratio {interval((ours / theirs).to_numpy())}, "
            f"by seed {(ours / theirs).round(2).tolist()}",
            flush=True,
        )


if __name__ == "__main__":
    cli.cache_compilations()
    main()
