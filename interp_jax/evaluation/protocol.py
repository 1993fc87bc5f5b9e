"""The evaluation: encode two items, interpolate, decode, and score against the item between."""

import warnings
from collections.abc import Callable, Collection, Mapping
from typing import Any

import numpy as np
from tqdm.auto import tqdm

from interp_jax.data.sequences import Sequences, check_whole_numbers
from interp_jax.data.triplets import sample_triplets
from interp_jax.errors import InputError
from interp_jax.evaluation import latent_scores as no_decoder
from interp_jax.evaluation import latent_use
from interp_jax.evaluation.baselines import score_baselines
from interp_jax.evaluation.batches import Batches, full_precision
from interp_jax.evaluation.codes import INTEGER_CODES, Interpolator, Scores, refuse_random_encoder
from interp_jax.evaluation.examples import TRUTH, draw_example, example_paths
from interp_jax.evaluation.intervals import Units
from interp_jax.evaluation.metrics import METRICS, Metric
from interp_jax.evaluation.program_memory import make_room
from interp_jax.evaluation.question import question, refuse_constant
from interp_jax.evaluation.results import Results
from interp_jax.evaluation.rows import BASELINES, LOOKUP, RECONSTRUCTION
from interp_jax.evaluation.scorer import Predictor, Scorer
from interp_jax.interpolate import INTERPOLATORS
from interp_jax.versions import refuse_faulty_jaxlib

Function = Callable[..., Any]
ENCODER_UNITS = (
    "The relative error is the squared distance from the middle's own code, over the variance of "
    "the object's codes. The t error is how far in t the item with the nearest code lies from the "
    "middle, as a share of the span."
)


def evaluate(
    encode: Function | None,
    decode: Function | None,
    data: Sequences,
    *,
    interpolators: Mapping[str, Interpolator] | None = None,
    methods: Mapping[str, Function] | None = None,
    metrics: Mapping[str, Function] | None = None,
    higher_is_better: Collection[str] = (),
    triplets: int = 2000,
    split: str = "test",
    seed: int = 0,
    trained_on_t: bool = True,
    labelled: Any = None,
    latent_scores: bool = False,
    baselines: Mapping[str, Scores] | None = None,
    examples: int = 0,
    check_model: bool = True,
    batch_size: int | None = None,
    progress: bool | str = False,
    distributed: bool = False,
) -> Results:
    """Scores every interpolator, and the no-model rows, on the same triplets.

    The protocol is that of Mi et al. (2021), "Revisiting Latent-Space Interpolation via a
    Quantitative Evaluation Framework".

    Args:
        encode: from a batch of items to one array of codes. Images come as NumPy float32 in [0, 1]
            with channels last, arrays as float32, and graphs as `graphs.Snapshots`. A code may have
            any shape; it is interpolated as one vector. None scores `methods` alone.
        decode: from a batch of codes to items: for images uint8 or floats in [0, 1], and for graphs
            `graphs.Factors`. It gets JAX arrays if `encode` returns them, else NumPy arrays. None
            scores the encoder alone, by `latent_relative_error` and `t_error`.
        data: the items.
        interpolators: name -> `f(z1, z2, lam)` on codes (batch, D) and lam (batch,). By default
            `interpolate.INTERPOLATORS`.
        methods: name -> `f(x1, x2, lam)`, for methods that have no latent, such as morphing.
        metrics: name -> `f(prediction, truth)`, which gets NumPy floats and returns (batch,).
        higher_is_better: the names of those of `metrics` for which it is.
        triplets: how many to draw; all of them are used if there are fewer.
        split: "test", "validation", "train", or "all" for a model that never saw this data.
        seed: picks the triplets.
        trained_on_t: whether the model may have learned from the training items' t. If not, the
            `lookup` row is shown but does not count against it.
        labelled: the numbers of the items that `lookup` may use. By default, the train split.
        latent_scores: whether a model with a decoder also gets an encoder's scores.
        baselines: the `baselines` of earlier results with the same data, triplets and metrics, so
            that they are not computed again.
        examples: for how many objects to decode a whole path, which `Results.save` then shows.
        check_model: whether to refuse a stochastic encoder, and a decoder with other units.
        batch_size: the most items passed to `encode` or `decode` at once.
        progress: whether to show a progress bar, or its label.
        distributed: whether to share the triplets out among the hosts of `jax.distributed`, which
            must then all make this call.

    Returns:
        The scores. Printing them gives the verdict and the table.

    >>> t, group = np.tile(np.linspace(0, 3, 40), 8), np.repeat(np.arange(8), 40)
    >>> data = Sequences(np.c_[np.cos(t), np.sin(t)], t, group, kind="arrays", split_by="gap")
    >>> angle = lambda x: np.arctan2(x[:, 1:], x[:, :1])
    >>> results = evaluate(angle, lambda z: np.hstack([np.cos(z), np.sin(z)]), data)
    >>> results.to_dict()["verdict"]["outcome"]
    'beats'
    """
    if not isinstance(data, Sequences):
        raise InputError(
            f"data must be a Sequences, not a {type(data).__name__}: call evaluate(encode, decode, "
            "data) with data from interp_jax.load_data(path) or interp_jax.Sequences(x, t)"
        )
    interpolators = (
        {} if encode is None else INTERPOLATORS if interpolators is None else interpolators
    )
    methods, metrics = ({} if own is None else own for own in (methods, metrics))
    _check_functions(encode, decode, interpolators, methods, metrics)
    own_metrics = _described(metrics, higher_is_better)
    check_whole_numbers(1, triplets=triplets, batch_size=1 if batch_size is None else batch_size)
    check_whole_numbers(0, seed=seed, examples=examples)
    refuse_faulty_jaxlib()
    make_room()
    drawn = sample_triplets(data, split, triplets, seed)
    scorer = Scorer.of(data, triplets, seed, Batches.of(data, batch_size, distributed), metrics)
    refuse_constant(data, drawn, split)
    units, kind = Units.along_t(data, drawn.items, split), data.item_kind
    labelled = data.indices("train") if labelled is None else np.unique(labelled).astype(int)
    if metrics:  # a metric such as LPIPS is too dear to spend on padding
        scorer = scorer.with_batches(size=min(scorer.batches.size, len(drawn.items)))
    decodes = decode is not None or bool(methods)

    label = progress if isinstance(progress, str) else "evaluating"
    total = len(drawn.items) * (len(interpolators) * (decode is not None) + len(methods))
    bar = tqdm(desc=label, total=total, unit="triplet", disable=not (progress and total))
    scores: dict[str, Scores] = {}
    predictors: dict[str, Predictor] = {}
    floor: dict[str, Scores] = {}
    latent: dict[str, Any] = {}
    with full_precision(), bar:
        scorer = scorer.with_batches(padded=False)
        if encode is not None:
            codes = scorer.encoded(encode, decode, drawn.items)
            if codes.integers:
                warnings.warn(INTEGER_CODES, stacklevel=2)
            if check_model:
                refuse_random_encoder(encode, scorer.inputs, codes, scorer.batches.size)
            scorer = scorer.with_batches(padded=codes.takes_jax)
            latent = latent_use.latent_size(codes)
        counted = scorer._replace(advance=bar.update)
        if decode is not None:
            floor = {RECONSTRUCTION: latent_use.reconstruction(scorer, codes, drawn, check_model)}
            latent |= latent_use.collapse(scorer, codes, drawn, units, floor[RECONSTRUCTION])
            for name, interpolator in interpolators.items():
                scores[name] = counted.score_interpolator(codes, interpolator, drawn)
                predictors[name] = codes.path(interpolator)
        for name, method in methods.items():
            predictors[name] = scorer.from_ends(method)
            scores[name] = counted.score(predictors[name], drawn)
        if decodes:
            scores |= score_baselines(scorer, labelled, drawn) if baselines is None else baselines
        if encode is not None and (latent_scores or decode is None):
            more = no_decoder.latent_scores(data, codes, interpolators, drawn, scorer.batches)
            scores |= {name: scores.get(name, {}) | row for name, row in more.items()}
            latent["curvature"] = no_decoder.curvatures(data, codes, drawn, split)
        scores |= floor
        paths = example_paths(data, drawn, examples * decodes)
        shown = [draw_example(scorer, path, predictors, labelled, scores) for path in paths]

    protocol = {"cases": "triplets", "split": split, "seed": seed, **question(data, drawn, split)}
    protocol |= {
        "primary_metric": kind.primary_metric if decodes else "latent_relative_error",
        "units": kind.units if decodes else ENCODER_UNITS,
        "unranked": [RECONSTRUCTION] + [LOOKUP] * (not trained_on_t),
    }
    parts = (data.summary(), protocol, units, scores, drawn, latent, labelled)
    return Results(*parts, own_metrics=own_metrics, examples=shown)


def _check_functions(
    encode: Any, decode: Any, interpolators: Any, methods: Any, metrics: Any
) -> None:
    for name, function in (("encode", encode), ("decode", decode)):
        if function is not None and not callable(function):
            raise InputError(f"{name} must be a function, not a {type(function).__name__}")
    for name, own in (("interpolators", interpolators), ("methods", methods), ("metrics", metrics)):
        named = isinstance(own, Mapping) and all(isinstance(key, str) for key in own)
        if not named or not all(map(callable, own.values())):
            raise InputError(
                f'{name} must map names to functions, as in {{"mine": f}}, not {own!r}'
            )
    names, taken = [*interpolators, *methods], [*BASELINES, RECONSTRUCTION, TRUTH]
    if encode is None and (decode or not methods):
        raise InputError("encode is None: give an encoder, or else methods and no decoder")
    if (encode and not interpolators) or len({*names, *taken}) < len(names) + len(taken):
        raise InputError(
            f"give at least one interpolator, give each row a name of its own, and name none of "
            f"them {', '.join(taken)}"
        )
    if metrics and not (decode or methods):
        raise InputError("metrics compare decoded items, so they need a decoder")


def _described(
    metrics: Mapping[str, Function], higher_is_better: Collection[str]
) -> dict[str, Metric]:
    higher = {higher_is_better} if isinstance(higher_is_better, str) else set(higher_is_better)
    if unknown := sorted(higher - set(metrics)):
        raise InputError(f"higher_is_better names {unknown[0]!r}, which is not among metrics")
    return {
        name: METRICS[name]
        if name in METRICS and name not in higher
        else Metric(name, name in higher, 4)
        for name in metrics
    }
