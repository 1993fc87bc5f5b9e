"""Several models' paths between pairs of images that have no true middle."""

from collections.abc import Callable, Mapping
from os import PathLike
from typing import Any

import numpy as np
from jaxtyping import Int

from interp_jax.comparison.entries import Entry, digest
from interp_jax.comparison.loading import Interpolators, Models, load_models
from interp_jax.comparison.progress import Checkpoints, Scored, output_folder
from interp_jax.comparison.results import NO_MODEL, Comparison, rows_of
from interp_jax.data.sequences import Sequences, check_whole_numbers
from interp_jax.data.splits import members_by_group
from interp_jax.data.triplets import Triplets
from interp_jax.errors import InputError
from interp_jax.evaluation.baselines import baselines
from interp_jax.evaluation.batches import full_precision
from interp_jax.evaluation.intervals import Units
from interp_jax.evaluation.lpips import LPIPS
from interp_jax.evaluation.path_scores import path_scores
from interp_jax.evaluation.scoreboard import Scoreboard
from interp_jax.evaluation.scorer import Scorer
from interp_jax.pixels import to_bytes

Ends = Int[np.ndarray, "pairs 2"]
_EXAMPLES = 2
_UNITS = (
    "Each path has {} frames, and starts and ends at the true images. With d the LPIPS from each "
    "frame to the next, the length is the sum of d, the variance is that of d, and the smoothness "
    "is 1 minus the Gini coefficient of d. None of them says whether the frames are right."
)


def evaluate_paths(
    models: Models,
    pairs: Any,
    *,
    frames: int = 9,
    ends: Ends | None = None,
    lpips: LPIPS | None = None,
    interpolators: Interpolators = None,
    allow_trained_items: bool = False,
    pretrained_options: Mapping[str, Any] | None = None,
    output: str | PathLike[str] | None = None,
    progress: bool = False,
) -> Comparison:
    """Scores paths by their LPIPS length, its variance and their smoothness, beside no-model rows.

    These scores need no true middle, and cannot tell a right path from a wrong one. If you have
    sequences, use `compare_models`, whose other arguments this shares.

    Args:
        models: as for `compare_models`. Each needs a decoder, or is a method with no latent.
        pairs: images of shape (pairs, 2, height, width, channels); or `Sequences`, in which each
            object's first and last image make a pair.
        frames: the frames of each path, with both ends.
        ends: for `Sequences`, the numbers of each pair's two items, to use other pairs.
        lpips: an `LPIPS`, to use other weights than the downloaded ones.

    Example:
        >>> pairs = np.stack([first_images, last_images], axis=1)  # doctest: +SKIP
        >>> print(evaluate_paths(["stabilityai/sd-vae-ft-mse"], pairs))  # doctest: +SKIP
    """
    check_whole_numbers(3, frames=frames)
    data = pairs if isinstance(pairs, Sequences) else _as_sequences(np.asarray(pairs))
    LPIPS.check(data.x.shape[1:])
    ends = _first_and_last(data) if ends is None else np.asarray(ends)
    lam = np.linspace(0, 1, frames)
    # The frames between each pair, as triplets whose middle item is never read.
    inner = Triplets(
        ends[:, [0, 0, 1]].repeat(frames - 2, 0),
        np.tile(np.stack(np.broadcast_arrays(0, lam[1:-1], 1), 1), (len(ends), 1)),
    )
    scorer, units = Scorer.of(data), Units.of(data.group, ends)
    protocol = {"cases": "pairs", "split": "all", "primary_metric": "path_length", "unranked": []}
    protocol["units"] = _UNITS.format(frames)

    with output_folder(output) as folder, full_precision():
        entries, descriptions, warnings, failures = load_models(
            models, data, ends, interpolators, allow_trained_items, pretrained_options, True
        )
        distance = lpips or LPIPS()
        checkpoints = Checkpoints(folder, digest(protocol, distance.weights), data, inner, progress)

        def measure(predictors: Mapping[str, Callable[[Triplets], Any]]) -> Scored:
            scores = {}
            pictures: dict[str, list[np.ndarray]] = {}
            for row, predict in predictors.items():
                steps, pictures[row] = [], []
                for number, path in enumerate(np.arange(len(inner.items)).reshape(len(ends), -1)):
                    made = scorer.conform(predict(inner.take(path)), len(path))
                    first, last = scorer.inputs(ends[number])
                    movie = np.stack([first, *data.item_kind.as_floats(made, data.x), last])
                    steps.append(distance.along(movie))
                    pictures[row] += [to_bytes(movie)] * (number < _EXAMPLES)
                scores[row] = path_scores(np.array(steps))
            summary = Scoreboard(data.summary(), protocol, units, scores).to_dict()
            return Scored(summary, scores, pictures)

        def calls(entry: Entry) -> int:
            return len(np.unique(ends)) * bool(entry.encode) + len(entry.rows) * len(inner.items)

        unlabelled = baselines(data, np.zeros(0, int), ends)
        no_model = checkpoints.remembered(NO_MODEL, None, lambda: measure(unlabelled))
        scored = checkpoints.score_each(
            entries, failures, lambda entry: measure(entry.paths(scorer, ends)), calls
        )
    table = Scoreboard(data.summary(), protocol, units, rows_of(scored) | no_model.scores)
    columns = [f"{place:.2g}" for place in lam]
    examples = [(str(data.group[first]), columns) for first, _ in ends[:_EXAMPLES]]
    comparison = Comparison(
        {"paths": table}, scored, no_model, examples, descriptions, warnings, failures.reasons
    )
    if output is not None:
        comparison.save(output)
    return comparison


def _as_sequences(pairs: np.ndarray) -> Sequences:
    if pairs.ndim not in (4, 5) or pairs.shape[1] != 2:
        raise InputError(f"pairs has shape {pairs.shape}, not (pairs, 2, height, width, channels)")
    group, t = np.divmod(np.arange(2 * len(pairs)), 2)
    x = pairs.reshape(-1, *pairs.shape[2:])
    return Sequences(x, t, group, ["test"] * len(x), source="pairs of images")


def _first_and_last(data: Sequences) -> Ends:
    t, ends = np.arange(len(data)) if data.known_t is None else data.t, []
    for name, items in members_by_group(data.group):
        if not np.ptp(t[items]):
            raise InputError(f"object {name!r} needs two images with different t to make a pair")
        ends.append(items[[t[items].argmin(), t[items].argmax()]])
    return np.array(ends)
