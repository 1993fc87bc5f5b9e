"""The best configs beside the no-model rows and the paper's methods: the tables of docs/best.md.

python benchmarks/quality.py [--images PATH] [--citation FOLDER] [--only labels,graph] [--no_rivals]

--config.KEY=VALUE changes a setting for all sides.
Runs are kept under --root and resume. All sides of a row have the same splits and triplets.
"""

import argparse
import json
import time
from pathlib import Path
from typing import Any, NamedTuple

from interp_jax.config import default_workdir, load_config, override
from interp_jax.experiment import cli


class Side(NamedTuple):
    """A config, changes to it, and a row of its results; with none, its best interpolator."""

    config: str
    changes: dict[str, object]
    row: str = ""


BY_VIEW, BY_GAP, BY_OBJECT = ({"data.split_by": by} for by in ("view", "gap", "object"))
NO_LABELS = {"train.t": "recovered", **BY_VIEW}
# The KL weights gave the lowest MSE on the chairs' validation split.
MLP_DECODE = Side("shapenet:small", {"iat.loss": "mlp_decode", "train.kl_weight": 2e-5}, "mlp")
PLAIN = Side("shapenet:small", {"train.kl_weight": 1e-3})
# Ours, and then the paper's method, if there is one for that setting.
CONTESTS = {
    # As many steps as fit in the time that mlp_decode trains for.
    "labels": (Side("best_images:small", {"train.steps": 4500, **BY_VIEW}, "own"), MLP_DECODE),
    "no_labels": (Side("best_images:small", NO_LABELS, "own"), PLAIN),
    "new_objects": (Side("best_images:small", BY_OBJECT, "own"),),
    "gaps": (Side("best_images:small", BY_GAP, "own"),),
    "graph": (
        Side("best_graph:small", BY_VIEW, "linear"),
        Side("citation:small", {"iat.loss": "mlp_decode"}, "mlp"),
    ),
    "graph_no_labels": (Side("best_graph:small", NO_LABELS, "linear"), Side("citation:small", {})),
    "graph_gaps": (Side("best_graph:small", BY_GAP, "own"),),
}


def errors(side: Side, given: dict[str, str], seed: int, root: str) -> dict[str, float]:
    """The MSE, or 1 - eIoU, of every row that is ranked."""
    from interp_jax.evaluation.metrics import METRICS, as_error
    from interp_jax.experiment.job import is_finished, train_and_evaluate

    config = override(load_config(side.config), {**side.changes, **given, "seed": seed})
    workdir = default_workdir(config, root)
    if not is_finished(config, workdir):
        start = time.process_time()
        train_and_evaluate(config, workdir)
        print(f"{workdir}: {time.process_time() - start:.0f} CPU seconds", flush=True)
    results = json.loads(Path(workdir, "results.json").read_text())
    metric, unranked = (results["protocol"][key] for key in ("primary_metric", "unranked"))
    return {
        name: as_error(row[metric]["mean"], METRICS[metric])
        for name, row in results["methods"].items()
        if name not in unranked
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--images", default="", help="default: the stand-in chairs")
    parser.add_argument(
        "--citation", default="", help="SNAP's folder, or another graph's edge list"
    )
    parser.add_argument("--only", default=",".join(CONTESTS))
    parser.add_argument("--no_rivals", action="store_true", help="leave out the paper's methods")
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--root", default="runs")
    flags, rest = parser.parse_known_args()

    import pandas as pd

    from interp_jax.evaluation.intervals import Units, estimate
    from interp_jax.evaluation.rows import BASELINES

    def interval(values: Any) -> str:
        mean, _, high = estimate(values.to_numpy(), Units.apart(len(values)))
        return f"{mean:.4f}" + ("" if high is None else f" ±{high - mean:.4f}")

    def best(table: Any) -> Any:
        return table[table.mean().idxmin()]

    print(f"Images: {flags.images or 'STAND-IN chairs'}. Errors, with 95% intervals over seeds.")
    for name in flags.only.split(","):
        path = flags.citation if name.startswith("graph") else flags.images
        given = {"data.path": path, **cli.config_overrides(rest)}
        sides = CONTESTS[name][: 1 if flags.no_rivals else None]
        tables = [
            pd.DataFrame([errors(side, given, seed, flags.root) for seed in flags.seeds])
            for side in sides
        ]
        ours, *rivals = (
            table[side.row] if side.row else best(table.drop(columns=[*BASELINES], errors="ignore"))
            for side, table in zip(sides, tables, strict=True)
        )
        print(f"{name}: ours {interval(ours)}")
        for theirs in (best(tables[0].filter(BASELINES)), *rivals):
            print(
                f"  {theirs.name} {interval(theirs)}; ratio {interval(ours / theirs)}, "
                f"by seed {(ours / theirs).round(2).tolist()}",
                flush=True,
            )


if __name__ == "__main__":
    cli.cache_compilations()
    main()
