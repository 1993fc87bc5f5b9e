"""The score that training logs every `train.validate_every` steps, and may stop by."""

import numpy as np
from jaxtyping import Array, Float, Int

from interp_jax.data.sequences import Sequences
from interp_jax.data.triplets import sample_triplets
from interp_jax.errors import InputError
from interp_jax.evaluation.batches import Batches, full_precision
from interp_jax.evaluation.metrics import METRICS
from interp_jax.evaluation.scorer import Scorer
from interp_jax.experiment import assembly
from interp_jax.experiment.run import run_of
from interp_jax.experiment.workdir import Experiment
from interp_jax.objectives.objective import Variables
from interp_jax.training.stopping import Validation


def validator(experiment: Experiment, data: Sequences) -> Validation | None:
    """Scores interpolation on the validation split, or reconstruction if the data has no t.

    Unless `train.patience` needs the score, there is none for a model that encodes by a search,
    which would cost as much as training, nor for data with too few validation items.
    """
    config = experiment.config
    slow = assembly.model_spec(config, experiment.data).encodes_by_search
    if not config.train.validate_every or (slow and not config.train.patience):
        return None
    try:
        return (_reconstruction if data.known_t is None else _interpolation)(experiment, data)
    except InputError as error:
        if config.train.patience:
            raise InputError(f"train.patience needs a validation score, but {error}") from error
        return None


def _interpolation(experiment: Experiment, data: Sequences) -> Validation:
    config, metric = experiment.config, data.item_kind.primary_metric
    count = config.train.validation_triplets
    triplets = sample_triplets(data, "validation", count, config.seed)
    scorer = Scorer.of(data, count, config.seed)

    def score(variables: Variables) -> float:
        run = run_of(experiment, variables)
        preferred = ("own", "mlp", config.iat.interpolator, *run.interpolators)
        interpolator = next(run.interpolators[k] for k in preferred if k in run.interpolators)
        with full_precision():
            codes = scorer.encoded(run.encode, run.decode, triplets.items)
            return float(scorer.score_interpolator(codes, interpolator, triplets)[metric].mean())

    return Validation(f"validation_{metric}", score, METRICS[metric].higher_is_better)


def _reconstruction(experiment: Experiment, data: Sequences) -> Validation:
    config, kind, batches = experiment.config, data.item_kind, Batches.of(data)
    items = np.random.default_rng(config.seed).permutation(data.indices("validation"))
    items = np.sort(items[: config.train.validation_triplets])
    if not kind.interpolable:
        raise InputError(f"there is none for {data.kind}")
    if not len(items):
        raise InputError("the validation split is empty")

    def score(variables: Variables) -> float:
        run = run_of(experiment, variables)

        def errors(rows: Int[np.ndarray, " batch"]) -> Float[Array, " batch"]:
            x = data.x[items[rows]]
            return kind.error(run.decode(run.encode(kind.inputs(x))), x)

        with full_precision():
            return float(batches.map(errors, len(items)).mean())

    return Validation("validation_reconstruction", score)
