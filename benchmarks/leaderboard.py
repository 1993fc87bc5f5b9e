"""Builds the tables of docs/leaderboard.md. Run it again to resume, or after a model has changed.

    python -m benchmarks.leaderboard --coil=coil-100/ --clips=straightening-clips/

Our own models are trained under OUTPUT/runs. To train them anew, delete that folder.
"""

import argparse
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import scipy.stats

import interp_jax
from interp_jax.config import default_workdir, override
from interp_jax.evaluation.metrics import METRICS
from interp_jax.evaluation.rows import BASELINES, PIXELS
from interp_jax.evaluation.table import heading, number, plus_minus

DECODERS = {
    "SD-VAE": "stabilityai/sd-vae-ft-mse",
    "SDXL-VAE": "stabilityai/sdxl-vae",
    "DDPM": "google/ddpm-cifar10-32",
}
ENCODERS = {"DINOv2-small": "facebook/dinov2-small", "ResNet-50": "microsoft/resnet-50"}
_BRIEF = {
    "data.kind": "images",
    "data.image_size": 64,
    "data.split_by": "auto",
    "train.steps": 1500,
}
CONFIGS = {"our VAE": ("shapenet", _BRIEF), "our best": ("best_images:small", {})}
_OPTIONS = {"pretrained_options": {"steps": 20}, "progress": True}
_PATH_FRAMES = 5


class Task(NamedTuple):
    settings: dict[str, Any]  # of the data
    triplets: int
    pairs: int  # how many of the triplets also get path scores


TASKS = {
    "coil": Task({"max_objects": 20}, triplets=40, pairs=10),
    # A clip has 11 frames. The usual fractions would leave it a single test triplet.
    "clips": Task({"fractions": (0.55, 0.0, 0.45)}, triplets=24, pairs=12),
}


def _trained(name: str, settings: dict[str, Any], output: Path) -> Path:
    config_name, own = CONFIGS[name]
    changes = own | {f"data.{key}": value for key, value in settings.items()}
    changes |= {"eval.interpolators": "linear,slerp", "eval.triplets": 40}
    config = override(interp_jax.load_config(config_name), changes)
    workdir = output / default_workdir(config)
    if not (workdir / "results.json").exists():
        interp_jax.train_and_evaluate(config, workdir)
    return workdir


def _markdown(rows: Sequence[Iterable[str]]) -> str:
    head, *body = (f"| {' | '.join(row)} |" for row in rows)
    return "\n".join([head, "|---" * (head.count("|") - 1) + "|", *body]) + "\n"


def _scores(table: dict[str, Any], metrics: list[str], more: dict[str, dict[str, str]]) -> str:
    """Each model's best row and the no-model rows, best first. `more` holds further columns."""
    methods = table["methods"]
    names = [*table["best_rows"].values(), *(row for row in methods if row in BASELINES)]
    rows = [
        [f"*{name}*" if name in BASELINES else name]
        + [plus_minus(methods[name][metric], metric) for metric in metrics]
        + [column.get(name, "") for column in more.values()]
        for name in sorted(names, key=lambda name: methods[name][metrics[0]]["mean"])
    ]
    return _markdown([["Row", *map(heading, metrics), *more], *rows])


def _curvatures(results: dict[str, Any], key: str, pixels_row: str) -> dict[str, float]:
    """For each model's best row in the table `key`, and for the row whose codes are the pixels."""
    angles = {}
    for name, row in results["tables"][key]["best_rows"].items():
        own = results["models"][name]["latent"]["curvature"]
        angles |= {row: own["codes"]["mean"], pixels_row: own[PIXELS]["mean"]}
    return angles


def agreement(errors: dict[str, dict[str, float]], truths: dict[str, dict[str, float]]) -> str:
    """How each score ranks the rows that it has, beside the true errors. Lower is better in all."""
    rows = [["Score", "Rows", *(f"Spearman with true {name}" for name in truths), "Ranks first"]]
    rows[0].append("Place of the cross-fade (by true LPIPS)")
    for label, scores in errors.items():
        own, *true = ([values[row] for row in scores] for values in (scores, *truths.values()))
        fade = list(scores).index("crossfade")
        places = [scipy.stats.rankdata(values, "min")[fade] for values in (own, true[0])]
        correlations = [f"{scipy.stats.spearmanr(own, t).statistic:+.2f}" for t in true]
        first = list(scores)[np.argmin(own)]
        rows.append([label, str(len(own)), *correlations, first, "{} ({})".format(*places)])
    return _markdown(rows)


def _tables(results: dict[str, Any], paths: dict[str, Any]) -> list[str]:
    items, codes = results["tables"]["items"], results["tables"]["codes"]

    def means(table: dict[str, Any], metric: str) -> dict[str, float]:
        sign = -1 if METRICS[metric].higher_is_better else 1
        return {row: sign * own[metric]["mean"] for row, own in table["methods"].items()}

    floors = {
        row: number(results["models"][name]["methods"]["reconstruction"]["lpips"]["mean"], "lpips")
        for name, row in items["best_rows"].items()
    }
    angles = {row: f"{angle:.1f}" for row, angle in _curvatures(results, "codes", PIXELS).items()}
    errors = {METRICS[metric].label: means(paths, metric) for metric in paths["differences"]}
    errors["curvature"] = _curvatures(results, "items", "crossfade")
    return [
        _scores(items, ["lpips", "mse", "ssim"], {"Reconstruction's LPIPS": floors}),
        _scores(codes, ["latent_relative_error", "t_error"], {"Curvature": angles}),
        agreement(errors, {METRICS[m].label: means(items, m) for m in ("lpips", "mse")}),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.leaderboard", description=__doc__)
    parser.add_argument("--coil", help="COIL-100's pictures; the first 20 objects are used")
    parser.add_argument("--clips", help="the clips of Henaff et al., each a folder of frames")
    parser.add_argument("--output", type=Path, default=Path("runs/leaderboard"))
    parser.add_argument("--leave_out", nargs="+", default=[], choices=[*DECODERS, *CONFIGS])
    flags = parser.parse_args()
    if not (flags.coil or flags.clips):
        parser.error("give --coil, --clips or both")
    for name, task in TASKS.items():
        if not (path := getattr(flags, name)):
            continue
        settings = {"path": path, "image_size": 64, "split_by": "view", **task.settings}
        data, folder = interp_jax.load_data(**settings), flags.output / name
        decoders = {
            model: DECODERS.get(model) or _trained(model, settings, flags.output)
            for model in [*DECODERS, *CONFIGS]
            if model not in flags.leave_out
        }
        comparison = interp_jax.compare_models(
            decoders | ENCODERS, data, triplets=task.triplets, examples=1, output=folder, **_OPTIONS
        )
        ends = comparison.tables["items"].units.items[:: task.triplets // task.pairs, ::2]
        decoders.pop("DDPM", None)  # each of its frames costs as much as eight of SD-VAE's
        paths = interp_jax.evaluate_paths(
            decoders, data, ends=ends, frames=_PATH_FRAMES, output=folder / "paths", **_OPTIONS
        )
        tables = _tables(comparison.to_dict(), paths.to_dict()["tables"]["paths"])
        failed = [f"{model} is missing: {why}\n" for model, why in comparison.failed.items()]
        page = "\n".join([f"## {name}\n", *tables, *failed])
        (folder / "tables.md").write_text(page, encoding="utf-8")
        print(page)


if __name__ == "__main__":
    main()
