"""Several models on the same triplets."""

from collections.abc import Callable, Collection, Mapping
from os import PathLike
from typing import Any

import numpy as np

from interp_jax.comparison.entries import DIRECT, Entry, digest
from interp_jax.comparison.loading import Interpolators, Models, load_models
from interp_jax.comparison.progress import Checkpoints, Scored, output_folder, probes
from interp_jax.comparison.results import NO_MODEL, Comparison, combined
from interp_jax.data.description import t_labels
from interp_jax.data.sequences import Sequences, check_whole_numbers
from interp_jax.data.triplets import Triplets
from interp_jax.errors import InputError
from interp_jax.evaluation.baselines import baselines, score_baselines
from interp_jax.evaluation.batches import full_precision
from interp_jax.evaluation.examples import TRUTH, example_paths
from interp_jax.evaluation.intervals import Units
from interp_jax.evaluation.lpips import LPIPS
from interp_jax.evaluation.protocol import evaluate
from interp_jax.evaluation.question import scorable_triplets
from interp_jax.evaluation.scorer import Scorer
from interp_jax.pixels import to_bytes

Function = Callable[..., Any]
_EXAMPLE_FRAMES = 5


def compare_models(
    models: Models,
    data: Sequences,
    *,
    triplets: int = 200,
    split: str = "test",
    seed: int = 0,
    lpips: bool | LPIPS = True,
    metrics: Mapping[str, Function] | None = None,
    higher_is_better: Collection[str] = (),
    interpolators: Interpolators = None,
    allow_trained_items: bool = False,
    pretrained_options: Mapping[str, Any] | None = None,
    examples: int = 2,
    output: str | PathLike[str] | None = None,
    progress: bool = False,
) -> Comparison:
    """Scores several models and the no-model rows on the same triplets, and tests the differences.

    A model that fails is reported in the results, and the others are still scored.

    Args:
        models: name -> model, or a list of hub names and folders. A model is a hub name, a model's
            folder, a work directory, what `pretrained` or `load` returns, `(encode, decode)`,
            `(encode, None)`, or a method with no latent, `f(first, last, lam)`.
        data: the items.
        triplets: how many to draw; all of them are used if there are fewer.
        split: "test", "validation", "train", or "all" if no model was trained on this data.
        seed: picks the triplets.
        lpips: whether to score images by LPIPS, which downloads VGG16; or an `LPIPS` to use.
        metrics: further metrics, as for `evaluate`.
        higher_is_better: the names of those of `metrics` for which it is.
        interpolators: names, or name -> function, for every model. By default a run has its own,
            and other models have linear and slerp.
        allow_trained_items: whether to score a run on items that it was trained on. Every output
            then says so.
        pretrained_options: arguments of `pretrained`, for the models that are given by name.
        examples: for how many objects the report shows each model's frames.
        output: a folder for the results. Each model is saved there as it finishes, and is not
            scored again unless it, the data or a setting has changed.
        progress: whether to show each model's progress and time left.

    Returns:
        The scores. Printing them gives the verdicts and the tables.

    >>> t, group = np.tile(np.linspace(0, 3, 40), 8), np.repeat(np.arange(8), 40)
    >>> data = Sequences(np.c_[np.cos(t), np.sin(t)], t, group, kind="arrays", split_by="gap")
    >>> angle = lambda x: np.arctan2(x[:, 1:], x[:, :1])
    >>> polar = angle, lambda z: np.hstack([np.cos(z), np.sin(z)])
    >>> table = compare_models({"polar": polar, "copy": lambda first, last, lam: first}, data)
    >>> [model["verdict"]["outcome"] for model in table.to_dict()["models"].values()]
    ['beats', 'loses']
    """
    if not isinstance(data, Sequences):
        raise InputError(f"data must be a Sequences, not a {type(data).__name__}; see load_data")
    check_whole_numbers(1, triplets=triplets)
    check_whole_numbers(0, seed=seed, examples=examples)
    drawn = scorable_triplets(data, split, triplets, seed)
    paths = example_paths(data, drawn, examples * data.item_kind.viewable)
    shown = [path.triplets(path.spread(_EXAMPLE_FRAMES)) for path in paths]

    with output_folder(output) as folder, full_precision():
        entries, descriptions, warnings, failures = load_models(
            models, data, drawn.items, interpolators, allow_trained_items, pretrained_options
        )
        decodes = any(entry.decodes for entry in entries.values())
        measures = dict(metrics or {})
        if lpips and decodes and data.item_kind.viewable:
            measures = {"lpips": _perceptual_distance(lpips, data)} | measures
        scorer = Scorer.of(data, triplets, seed, metrics=measures).with_batches(padded=False)
        chosen = [triplets, split, seed, examples, higher_is_better, list(measures)]
        settings = digest(chosen, _identities(scorer, drawn) if folder else ())
        checkpoints = Checkpoints(folder, settings, data, drawn, progress)
        no_model = Scored({}, {}, {})
        if decodes:
            no_model = checkpoints.remembered(
                NO_MODEL, None, lambda: _no_model(scorer, drawn, shown)
            )

        def score(entry: Entry) -> Scored:
            results = evaluate(
                entry.encode,
                entry.decode,
                data,
                interpolators=entry.interpolators,
                methods={DIRECT: entry.method} if entry.method else None,
                metrics=measures if entry.decodes else None,
                higher_is_better=higher_is_better if entry.decodes else (),
                triplets=triplets,
                split=split,
                seed=seed,
                trained_on_t=entry.trained_on_t,
                latent_scores=True,
                baselines=no_model.scores,
            )
            pictures = {}
            if entry.decodes and shown:
                best = results.ranked(results.methods, next(iter(measures), "mse"))[0]
                # A run is compiled for the size of batch that it was just scored in.
                padded = scorer.with_batches(padded=bool(entry.run))
                pictures = _drawings(padded, {best: entry.paths(scorer, _ends(shown))[best]}, shown)
            return Scored(results.to_dict(), results.scores, pictures)

        scored = checkpoints.score_each(entries, failures, score, lambda e: _calls(e, drawn, shown))
    summary = data.summary()
    tables = combined(scored, summary, Units.along_t(data, drawn.items, split))
    titles = [(p.name, t_labels(f.t[:, 1], summary)) for p, f in zip(paths, shown, strict=True)]
    comparison = Comparison(
        tables, scored, no_model, titles, descriptions, warnings, failures.reasons
    )
    if output is not None:
        comparison.save(output)
    return comparison


def _perceptual_distance(lpips: bool | LPIPS, data: Sequences) -> LPIPS:
    try:
        LPIPS.check(data.x.shape[1:])
        return lpips if isinstance(lpips, LPIPS) else LPIPS()
    except InputError as error:
        raise InputError(f"{error}; to do without LPIPS, use --no-lpips or lpips=False") from error


def _drawings(
    scorer: Scorer, predictors: Mapping[str, Callable[[Triplets], Any]], shown: list[Triplets]
) -> dict[str, list[np.ndarray]]:
    """Each row's frames for each of the example paths."""

    def frames(predict: Callable[[Triplets], Any], path: Triplets) -> np.ndarray:
        made = scorer.batches.over(lambda own: scorer.conform(predict(own), len(own.items)), path)
        return to_bytes(made)

    return {row: [frames(predict, path) for path in shown] for row, predict in predictors.items()}


def _ends(shown: list[Triplets]) -> np.ndarray:
    return np.concatenate([frames.items[0, ::2] for frames in shown])


def _no_model(scorer: Scorer, triplets: Triplets, shown: list[Triplets]) -> Scored:
    data, train = scorer.data, scorer.data.indices("train")
    scores = score_baselines(scorer, train, triplets)
    if not shown:
        return Scored({}, scores, {})
    rows = baselines(data, train, _ends(shown))
    rows = {TRUTH: lambda path: data.x[path.items[:, 1]]} | rows
    del rows["nearest"]
    return Scored({}, scores, _drawings(scorer, rows, shown))


def _identities(scorer: Scorer, triplets: Triplets) -> list[Any]:
    """LPIPS's weights, and what each other metric makes of a few cross-fades."""
    cases, x = probes(triplets), scorer.data.x
    own = {name: f for name, f in scorer.metrics.items() if not isinstance(f, LPIPS)}
    faded = scorer.data.item_kind.blend(x[cases.items[:, 0]], x[cases.items[:, 2]], cases.lam)
    answers = scorer._replace(metrics=own).compare(faded, cases.items[:, 1])["own"] if own else {}
    return [answers, [f.weights for f in scorer.metrics.values() if isinstance(f, LPIPS)]]


def _calls(entry: Entry, triplets: Triplets, shown: list[Triplets]) -> int:
    """About how many items the model will encode or decode."""
    encoded = len(np.unique(triplets.items)) * bool(entry.encode)
    reconstructed = len(np.unique(triplets.items[:, 1])) * bool(entry.decode)
    predicted = len(entry.rows) * len(triplets.items) + sum(len(f.items) + 2 for f in shown)
    return encoded + reconstructed + predicted * entry.decodes
