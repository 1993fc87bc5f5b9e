"""What a model makes, for the report: reconstructions, samples, and each part's effect."""

import functools

import jax
import numpy as np

from interp_jax.data.sequences import Sequences
from interp_jax.evaluation.batches import Batches
from interp_jax.experiment.run import Run
from interp_jax.experiment.scoring import trained_model
from interp_jax.models.spec import Grids

_COLUMNS, _SAMPLE_ROWS = 10, 2
_RECONSTRUCTIONS = "Reconstructions"
_SAMPLES, _PARTS = "Samples from the prior", "Parts of the code"
GRID_NOTES = {
    _RECONSTRUCTIONS: "Scored items, and what the decoder makes of their own codes.",
    _SAMPLES: "What the decoder makes of random codes.",
    _PARTS: "One item's code, with that part taken in turn from each item under Reconstructions.",
}


def model_grids(run: Run, data: Sequences) -> Grids:
    """The grids of items that a run's report shows.

    Args:
        run: from `interp_jax.load`.
        data: the run's data, from `run.read_data()`.

    Returns:
        Title -> the name of a row -> a batch of ten items. There are none for graphs and counts.
    """
    if not data.item_kind.dense:
        return {}
    # In batches of the size that scoring has compiled.
    decode = functools.partial(Batches.of(data).over, run.decode)
    run = run._replace(decode=lambda z: decode(jax.device_get(z)))
    trained = trained_model(run, data)
    shown = data.x[trained.items[np.linspace(0, len(trained.items) - 1, _COLUMNS).astype(int)]]
    z = np.asarray(run.encode(shown))
    grids = {_RECONSTRUCTIONS: {"truth": shown, "decoded": run.decode(z)}}
    if run.model.generative:
        keys = jax.random.split(jax.random.key(run.config.seed), _SAMPLE_ROWS)
        draws = {f"draws {n}": run.sample(key, _COLUMNS) for n, key in enumerate(keys, 1)}
        grids[_SAMPLES] = draws
    if run.model.parts:
        grids[_PARTS] = {
            label: row
            for name, part in run.model.parts.items()
            for label, row in trained.with_part(z, name, z[:, part], name).items()
        }
    return grids | run.spec.pictures(trained, z)
