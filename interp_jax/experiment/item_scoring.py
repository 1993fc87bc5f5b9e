"""Scoring a run on data that has no t, and so no triplets: item by item."""

import functools
from typing import Any

import jax
import numpy as np

from interp_jax.data.sequences import Sequences
from interp_jax.errors import InputError
from interp_jax.evaluation import documents
from interp_jax.evaluation.image_metrics import image_metrics
from interp_jax.evaluation.intervals import Units
from interp_jax.evaluation.judges import judge_for
from interp_jax.evaluation.results import RunResults
from interp_jax.evaluation.scoreboard import RECONSTRUCTION
from interp_jax.experiment import diagnostics
from interp_jax.experiment.run import Run
from interp_jax.models.deep_families import Def
from interp_jax.pixels import to_unit


def score_items(run: Run, data: Sequences) -> RunResults:
    return _documents(run, run.model, data) if isinstance(run.model, Def) else _images(run, data)


def _results(
    run: Run, data: Sequences, items: np.ndarray, scores: Any, model: Any, primary: str, notes: str
) -> RunResults:
    protocol = {"cases": "items", "split": run.config.eval.split, "seed": run.config.seed}
    protocol |= {"primary_metric": primary, "units": notes}
    return RunResults(
        data.summary(), protocol, Units.of(data.group, items[:, None]), scores, model=model
    )


def _images(run: Run, data: Sequences) -> RunResults:
    items, judge = diagnostics.scored_items(run, data), judge_for(data, 1, 0)
    train = data.indices(run.config.train.split)
    mean = sum(to_unit(data.x[item]) for item in train) / len(train)
    predictors = {
        RECONSTRUCTION: lambda x: run.decode(run.encode(x)),
        "mean_image": lambda x: np.broadcast_to(mean, x.shape),
    }

    def score(predict: Any, rows: np.ndarray) -> dict[str, Any]:
        return image_metrics(predict(judge.inputs(items[rows])), data.x[items[rows]])

    scores = {
        name: judge.batches.map(functools.partial(score, f), len(items))
        for name, f in predictors.items()
    }
    return _results(
        run,
        data,
        items,
        scores,
        diagnostics.image_properties(run, data),
        judge.primary,
        judge.notes,
    )


def _documents(run: Run, model: Def, data: Sequences) -> RunResults:
    items = diagnostics.scored_items(run, data)
    seen, hidden = documents.halves(data.x[items], run.config.seed)
    tokens = hidden.to_scipy().sum(1)
    if not tokens.any():
        raise InputError(f"the {run.config.eval.split} split has too few counts to score")
    encode = jax.jit(functools.partial(model.apply, method="encode", exposure=documents.SEEN))
    z, frequencies = (
        np.asarray(encode(run.variables, seen)),
        documents.unigram(data.x[data.indices(run.config.train.split)]),
    )
    nats = {
        "model": documents.surprise(lambda rows: run.decode(z[rows]), hidden),
        "unigram": documents.surprise(lambda _: frequencies, hidden),
    }
    found = diagnostics.identity(run) | {
        "perplexity": {name: documents.perplexity(values, hidden) for name, values in nats.items()},
        "topics": diagnostics.topics(run, model, data.x.names, z),
    }
    kept = tokens > 0
    scores = {name: {"word_loss": values[kept] / tokens[kept]} for name, values in nats.items()}
    notes = (
        "Half of each row's tokens are read and the others predicted. "
        "Here rows count equally; in the perplexity, tokens do."
    )
    return _results(run, data, items[kept], scores, found, "word_loss", notes)
