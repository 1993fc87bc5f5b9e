"""A run's report: one HTML page that needs no other file."""

from typing import Any

import jinja2
import numpy as np

from interp_jax.config import flatten
from interp_jax.data.sequences import Sequences, describe, short
from interp_jax.evaluation.codes import Codes, Interpolator, encode_items
from interp_jax.evaluation.images import ImageJudge
from interp_jax.evaluation.judges import judge_for
from interp_jax.evaluation.model_facts import facts
from interp_jax.evaluation.results import Results, RunResults
from interp_jax.evaluation.table import EXTRAS, ROW_NOTES, score_table, table_note
from interp_jax.evaluation.verdict import verdict
from interp_jax.experiment.run import Run
from interp_jax.experiment.scoring import analogy_methods, find_path
from interp_jax.geometry import point_along
from interp_jax.graphs import Snapshots
from interp_jax.pixels import to_bytes
from interp_jax.report import charts, latent, pictures
from interp_jax.report.samples import model_grids

_ANALOGIES, _DOTS = 8, 150
_MATRIX_TITLE = "Adjacency: sources down, targets across, in order of first appearance"


def render(template: str, **values: Any) -> str:
    loader = jinja2.PackageLoader("interp_jax.report")
    environment = jinja2.Environment(loader=loader, autoescape=True, trim_blocks=True)
    return environment.get_template(template).render(**values).lstrip()


def run_report(run: Run, data: Sequences, results: RunResults) -> str:
    summary = results.to_dict()
    shown: dict[str, Any] = {"grids": [], "figures": {}}
    if isinstance(results, Results):
        shown = _path_pictures(run, data, results) | {"by_span": charts.by_span(summary)}
    if isinstance(data.x, np.ndarray):
        for name, rows in model_grids(run, data).items():
            strips = {label: pictures.strip(to_bytes(row)) for label, row in rows.items()}
            shown["grids"].append({"name": name, "t": [], "rows": strips})
    shown["figures"]["Training"] = charts.loss_curves(run.history)
    boards = {"Scores": summary} | {EXTRAS[name]: summary[name] for name in results.extras}
    subject = "interpolation" if isinstance(results, Results) else run.config.model.name
    return render(
        "run.html",
        title=f"{run.config.name}: {subject} after {run.step:,} steps",
        data_line=describe(summary["data"]),
        stand_in=data.stand_in,
        verdict=verdict(summary),
        facts=facts(summary["model"]),
        tables={title: (score_table(board), table_note(board)) for title, board in boards.items()},
        row_notes=ROW_NOTES,
        settings=flatten(run.config),
        **shown,
    )


def _path_pictures(run: Run, data: Sequences, results: Results) -> dict[str, Any]:
    judge = judge_for(data, 1, run.config.seed)
    paths = pictures.example_paths(data, results.triplets)
    cases = np.zeros((0, 4), int)
    if "analogies" in results.extras:
        cases = results.extras["analogies"].units.items[:_ANALOGIES]
    shown = [path.items[[0, -1]] for path in paths] + [cases.ravel()]
    if isinstance(judge, ImageJudge):
        for path in paths:
            views = np.flatnonzero(data.group == path.name)
            shown.append(views[:: -(-len(views) // _DOTS)])
    codes = encode_items(
        run.encode, run.decode, judge.inputs, np.concatenate(shown), judge.batches.size
    )
    methods = [run.interpolators | _solved_paths(run, codes, path) for path in paths]

    strips, movies, figures, grids = [], [], {}, []
    for path, own in zip(paths, methods, strict=True):
        times, moments = pictures.strip_times(path), pictures.animation_times(path)
        triplets = path.triplets(np.r_[times, moments])
        rows = pictures.frames(judge, codes, own, triplets, results.scores)
        if isinstance(data.x, Snapshots):
            counts = {name: row[len(times) :].sum((1, 2)) for name, row in rows.items()}
            figures["Edges over time"] = charts.edge_counts(data, moments, counts)
            rows = {name: pictures.shaded(row, data.x.nodes) for name, row in rows.items()}
        rows = {name: to_bytes(row) for name, row in rows.items()}
        strips.append(
            {
                "name": _MATRIX_TITLE if isinstance(data.x, Snapshots) else path.name,
                "label": "t",
                "t": [short(t) for t in data.t[triplets.items[: len(times), 1]]],
                "rows": {name: pictures.strip(row[: len(times)]) for name, row in rows.items()},
            }
        )
        movies.append({name: row[len(times) :] for name, row in rows.items()})
    if isinstance(judge, ImageJudge):
        figures["Latent trajectories"] = latent.trajectories(data, codes, paths, methods)
        if codes.shape == (2,):
            figures["Volume element"] = latent.volume(codes, paths[0], methods[0])
        if len(cases):
            grids.append(latent.analogy_grid(judge, codes, cases, analogy_methods(run)))
        if run.model.prior == "gaussian":
            grids.append(latent.traversal_grid(judge, codes))
    return {
        "strips": strips,
        "animation": pictures.animation(movies),
        "grids": grids,
        "figures": figures,
    }


def _solved_paths(run: Run, codes: Codes, path: pictures.Path) -> dict[str, Interpolator]:
    """Interpolators for this path's ends alone, solved once for all of its pictures."""
    ends = codes.of(path.items[[0, -1]])

    def solve(name: str) -> Interpolator:
        found = find_path(run, name, ends[0], ends[1])
        return lambda _z1, _z2, lam: point_along(found, lam)

    return {name: solve(name) for name in run.config.eval.paths}
