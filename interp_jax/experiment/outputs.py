"""What a scored run leaves behind: its log, and a report with pictures of its model."""

import dataclasses

import numpy as np
from etils import epath

from interp_jax.data.sequences import Sequences
from interp_jax.evaluation.batches import Batches
from interp_jax.evaluation.codes import Codes, Interpolator
from interp_jax.evaluation.examples import Example, Path, draw_example, example_paths
from interp_jax.evaluation.results import Results, RunResults
from interp_jax.evaluation.scorer import Scorer
from interp_jax.evaluation.table import csv_text
from interp_jax.experiment.pictures import GRID_NOTES, model_grids
from interp_jax.experiment.run import Run
from interp_jax.experiment.scoring import analogy_methods, find_path
from interp_jax.files import write_whole
from interp_jax.geometry import point_along
from interp_jax.pixels import to_bytes
from interp_jax.report import charts, latent
from interp_jax.report.files import write_results
from interp_jax.report.html import Chart
from interp_jax.report.pictures import Grid

_ANALOGIES, _DOTS = 8, 150
# Drawing an object's codes means encoding many more items, which large codes are not worth.
_LARGEST_DRAWN_CODE = 2**14


def write_outputs(
    run: Run, data: Sequences, results: RunResults, workdir: epath.Path, folder: epath.Path
) -> None:
    """The log goes to `workdir`, and all that depends on the eval settings to `folder`."""
    names = sorted({name for row in run.history for name in row}, key=lambda n: (n != "step", n))
    log = [[row.get(name) for name in names] for row in run.history]
    write_whole(workdir / "metrics.csv", csv_text([names, *log]))
    grids: list[Grid] = []
    diagnostics: list[Chart] = []
    subject = run.config.model.name
    if isinstance(results, Results):
        examples, grids, diagnostics = _path_pictures(run, data, results)
        results, subject = dataclasses.replace(results, examples=examples), "interpolation"
    if data.item_kind.viewable:
        for title, rows in model_grids(run, data).items():
            pictures = {name: to_bytes(row) for name, row in rows.items()}
            grids.append(Grid(title, pictures, note=GRID_NOTES.get(title, "")))
    note = "Each point of a loss is its mean since the point before."
    diagnostics.append(Chart("training", "Training", charts.loss_curves(run.history), note))
    title = f"{run.config.name}: {subject} after {run.step:,} steps"
    write_results(results, folder, title, grids, diagnostics)


def _path_pictures(
    run: Run, data: Sequences, results: Results
) -> tuple[list[Example], list[Grid], list[Chart]]:
    scorer, paths = Scorer(data, Batches.of(data)), example_paths(data, results.triplets)
    cases = np.zeros((0, 4), int)
    if "analogies" in results.extras and data.item_kind.viewable:
        cases = results.extras["analogies"].units.items[:_ANALOGIES]
    shown = [path.items[[0, -1]] for path in paths] + [cases.ravel()]
    if dots := results.latent["size"] <= _LARGEST_DRAWN_CODE:
        for path in paths:
            views = np.flatnonzero(data.group == path.name)
            shown.append(views[:: -(-len(views) // _DOTS)])
    codes = scorer.encoded(run.encode, run.decode, np.concatenate(shown))
    methods = [run.interpolators | _solved_paths(run, codes, path) for path in paths]
    examples = []
    for path, own in zip(paths, methods, strict=True):
        predictors = {name: codes.path(interpolator) for name, interpolator in own.items()}
        examples.append(draw_example(scorer, path, predictors, results.labelled, results.scores))

    grids, diagnostics = [], [latent.trajectories(scorer, codes, paths, methods)] if dots else []
    if codes.shape == (2,) and data.item_kind.dense:
        diagnostics.append(latent.volume(scorer, codes, paths[0], methods[0]))
    if len(cases):
        grids.append(latent.analogy_grid(scorer, codes, cases, analogy_methods(run)))
    if run.model.prior == "gaussian" and data.item_kind.viewable:
        grids.append(latent.traversal_grid(scorer, codes))
    return examples, grids, diagnostics


def _solved_paths(run: Run, codes: Codes, path: Path) -> dict[str, Interpolator]:
    """Interpolators for this path's ends alone, solved once for all of its pictures."""
    ends = codes.of(path.items[[0, -1]])

    def solve(name: str) -> Interpolator:
        found = find_path(run, name, ends[0], ends[1])
        return lambda _z1, _z2, lam: point_along(found, lam)

    return {name: solve(name) for name in run.config.eval.paths}
