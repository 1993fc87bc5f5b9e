"""Decoded paths beside the true frames: the strips of the paper's Figure 1, and an animation."""

import base64
import functools
import io
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float, Int
from PIL import Image

from interp_jax.data.readers.images import as_picture
from interp_jax.data.sequences import Sequences
from interp_jax.data.triplets import Triplets
from interp_jax.evaluation.codes import Codes, Interpolator, Scores
from interp_jax.evaluation.graphs import GraphJudge
from interp_jax.evaluation.judges import Judge
from interp_jax.items.graph_metrics import BINS, edge_maps
from interp_jax.pixels import ByteImages, to_bytes

_OBJECTS, _COLUMNS, _FRAMES, _SIDE = 3, 9, 24, 128


class Path(NamedTuple):
    """One object's true items from one end to the other, with t unwrapped."""

    name: str
    items: Int[np.ndarray, " views"]
    t: Float[np.ndarray, " views"]

    def triplets(self, t: Float[np.ndarray, " frames"]) -> Triplets:
        """For each t, the two ends and the true item nearest to it."""
        nearest = self.items[np.abs(self.t[:, None] - t).argmin(0)]
        return Triplets(
            np.stack(np.broadcast_arrays(self.items[0], nearest, self.items[-1]), axis=1),
            np.stack(np.broadcast_arrays(self.t[0], t, self.t[-1]), axis=1),
        )


def example_paths(data: Sequences, triplets: Triplets) -> list[Path]:
    """The triplet of median span of a few objects, picked without looking at any score."""
    groups = data.group[triplets.items[:, 0]]
    names = np.unique(groups)
    paths = []
    for name in names[np.unique(np.linspace(0, len(names) - 1, _OBJECTS).astype(int))].tolist():
        rows = np.flatnonzero(groups == name)
        row = rows[np.argsort(triplets.span[rows])[len(rows) // 2]]
        (first, _, last), (start, _, stop) = triplets.items[row], triplets.t[row]
        views = np.flatnonzero(data.group == name)
        t = start + (data.t[views] - start) % data.period if data.period else data.t[views]
        inner = np.flatnonzero((start < t) & (t < stop))
        inner = inner[np.argsort(t[inner])]
        paths.append(Path(name, np.r_[first, views[inner], last], np.r_[start, t[inner], stop]))
    return paths


def frames(
    judge: Judge,
    codes: Codes,
    interpolators: Mapping[str, Interpolator],
    triplets: Triplets,
    scores: Mapping[str, Scores],
) -> dict[str, np.ndarray]:
    """The truth, each method's prediction and the cross-fade, for every triplet.

    Images come as they are. Graphs come as counts of edges on a grid, at their row's threshold.
    """

    def decoded(interpolator: Interpolator, batch: Triplets) -> Any:
        return codes.decode(codes.between(interpolator, batch.items[:, ::2], batch.lam))

    predictors: dict[str, Callable[[Triplets], Any]] = {
        "truth": lambda batch: judge.nearest(batch._replace(items=batch.items[:, [1, 1, 1]])),
        **{name: functools.partial(decoded, f) for name, f in interpolators.items()},
        "crossfade": judge.crossfade,
    }

    def draw(rows: np.ndarray) -> dict[str, Any]:
        drawn: dict[str, Any] = {}
        for name, predict in predictors.items():
            drawn[name] = judge.conform(predict(triplets.take(rows)), len(rows))
            if isinstance(judge, GraphJudge):
                threshold = int(scores[name]["threshold_bin"][0]) if name in scores else BINS // 2
                drawn[name] = edge_maps(drawn[name], judge.x, threshold, min(_SIDE, judge.x.nodes))
        return drawn

    drawn = judge.batches.map(draw, len(triplets.items))
    return {name: drawn[name] for name in predictors}


def shaded(counts: Int[np.ndarray, "frames side side"], nodes: int) -> ByteImages:
    """Darker where a cell holds more edges, with a frame around each matrix."""
    density = np.minimum(counts / (nodes / counts.shape[-1]) ** 2, 1)
    return np.pad(
        to_bytes(1 - density[..., None] ** 0.4), [(0,), (1,), (1,), (0,)], constant_values=200
    )


def strip_times(path: Path) -> Float[np.ndarray, " columns"]:
    """The t of true items that lie about evenly between the ends."""
    wanted = np.linspace(path.t[0], path.t[-1], _COLUMNS)
    return np.unique(path.t[np.abs(path.t[:, None] - wanted).argmin(0)])


def animation_times(path: Path) -> Float[np.ndarray, " frames"]:
    return np.linspace(path.t[0], path.t[-1], _FRAMES)


def strip(images: ByteImages) -> str:
    """The images side by side, as a data URI."""
    return data_uri(as_picture(np.hstack(list(images))), "png")


def animation(paths: list[dict[str, ByteImages]]) -> str:
    """A row a path and a column a method, going there and back, as a data URI."""
    movie = np.concatenate([np.concatenate(list(rows.values()), axis=2) for rows in paths], axis=1)
    first, *rest = map(as_picture, [*movie, *movie[-2:0:-1]])
    options = {"duration": 90, "loop": 0, "quality": 85, "method": 0}
    return data_uri(first, "webp", save_all=True, append_images=rest, **options)


def data_uri(picture: Image.Image, kind: str, **options: Any) -> str:
    buffer = io.BytesIO()
    picture.save(buffer, kind, **options)
    return f"data:image/{kind};base64,{base64.b64encode(buffer.getvalue()).decode()}"
