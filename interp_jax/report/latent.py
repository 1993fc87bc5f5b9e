"""Pictures of a model's latent space: trajectories, volume, analogies and traversals."""

import functools
from collections.abc import Mapping, Sequence
from typing import Any

import jax
import numpy as np
from jaxtyping import Float, Int
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from interp_jax import geometry, vectors
from interp_jax.data.description import t_labels
from interp_jax.evaluation.analogies import Analogy
from interp_jax.evaluation.codes import Codes, Interpolator
from interp_jax.evaluation.examples import Path
from interp_jax.evaluation.scorer import Scorer
from interp_jax.pixels import ByteImages, to_bytes
from interp_jax.report.charts import WIDTH, plain, with_legend
from interp_jax.report.html import Chart
from interp_jax.report.pictures import Grid

_POINTS = 33
_TRAVERSED, _VALUES = 6, np.linspace(-3, 3, 9)


def trajectories(
    scorer: Scorer, codes: Codes, paths: list[Path], methods: Sequence[Mapping[str, Interpolator]]
) -> Chart:
    """Each example object's codes, and every method's path, in the codes' two main directions."""
    data, figure = scorer.data, Figure((WIDTH, 2.6), layout="constrained")
    panels = figure.subplots(1, len(paths), squeeze=False)[0]
    for axes, path, own in zip(panels, paths, methods, strict=True):
        views = codes.items[data.group[codes.items] == path.name]
        z = codes.table[np.searchsorted(codes.items, views)]
        directions = np.linalg.svd(z - z.mean(0), full_matrices=False)[2][:2].T
        directions = np.pad(directions, ((0, 0), (0, 2 - directions.shape[1])))
        limits = {"vmin": data.t.min(), "vmax": data.t.max(), "cmap": "viridis"}
        dots = axes.scatter(*(z @ directions).T, c=data.t[views], s=10, zorder=3, **limits)
        _draw_paths(axes, scorer, codes, path, own, directions)
        axes.set(xticks=[], yticks=[])
        axes.set_title(plain(path.name) * (len(paths) > 1), fontsize=8)
    ends = [data.t.min(), data.t.max()]
    bar = figure.colorbar(dots, ax=panels, location="top", shrink=0.6, label="t")
    bar.set_ticks(ends, labels=t_labels(ends, data.summary()))
    note = (
        "Each object's codes, and the paths between the two ends shown above, projected on the two "
        "directions in which those codes vary most."
    )
    return Chart("trajectories", "Latent trajectories", with_legend(figure, panels[0]), note)


def volume(scorer: Scorer, codes: Codes, path: Path, methods: Mapping[str, Interpolator]) -> Chart:
    """For D = 2: how much the decoder stretches each part of the latent plane."""
    low, high = codes.table.min(0), codes.table.max(0)
    margin = 0.2 * (high - low) + 1e-3
    grid = np.stack(np.meshgrid(*np.linspace(low - margin, high + margin, 32).T), axis=-1)
    logs = np.ma.masked_invalid(geometry.log_volume_element(codes.decoder, grid.astype(np.float32)))
    figure = Figure((WIDTH, 3.6), layout="constrained")
    axes = figure.subplots()
    shading = axes.pcolormesh(grid[..., 0], grid[..., 1], logs / np.log(10), cmap="Greys")
    axes.scatter(
        codes.table[:, 0], codes.table[:, 1], s=6, color="white", edgecolors="black", linewidths=0.4
    )
    _draw_paths(axes, scorer, codes, path, methods, np.eye(2))
    axes.set(xlabel="z1", ylabel="z2")
    figure.colorbar(shading, label="log10 of the volume element")
    note = "Dark areas are those that the decoder stretches most. Dots are codes."
    return Chart("volume", "Volume element", with_legend(figure, axes), note)


def _draw_paths(
    axes: Axes,
    scorer: Scorer,
    codes: Codes,
    path: Path,
    methods: Mapping[str, Interpolator],
    directions: Float[np.ndarray, "d 2"],
) -> None:
    frames = path.triplets(np.linspace(path.t[0], path.t[-1], _POINTS))
    for name, interpolator in methods.items():
        z = scorer.batches.over(functools.partial(codes.between, interpolator), frames)
        axes.plot(*(z @ directions).T, linewidth=1.3, label=plain(name))


def _decoded(scorer: Scorer, codes: Codes, z: Any) -> ByteImages:
    return to_bytes(scorer.batches.over(codes.decode, np.asarray(z, codes.table.dtype)))


def analogy_grid(
    scorer: Scorer, codes: Codes, cases: Int[np.ndarray, "n 4"], methods: Mapping[str, Analogy]
) -> Grid:
    """A column a case."""
    given = ("A at t1", "A at t2", "B at t1", "B at t2 (truth)")
    rows = dict(zip(given, to_bytes(scorer.data.x[cases.T]), strict=True))
    for name, analogy in methods.items():
        rows[name] = _decoded(scorer, codes, analogy(*(codes.of(items) for items in cases.T[:3])))
    return Grid(
        "Some analogies", rows, note="Each column is one case. The first three rows are given."
    )


def traversal_grid(scorer: Scorer, codes: Codes) -> Grid:
    """The dimensions whose codes vary most, each moved across the prior's range."""
    busiest = np.argsort(-codes.table.var(0))[:_TRAVERSED]
    z = np.concatenate(jax.device_get(vectors.traverse(codes.table[0], busiest, _VALUES)))
    images = np.split(_decoded(scorer, codes, z), len(busiest))
    return Grid(
        "Traversals",
        {f"z[{index}]": row for index, row in zip(busiest, images, strict=True)},
        [f"{value:g}" for value in _VALUES],
        "Each row moves one of the most varied units of a code across the prior's range.",
    )
