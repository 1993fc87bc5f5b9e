"""Pictures of what an image model makes: samples, reconstructions, and each part's effect."""

from typing import Any

import jax
import numpy as np

from interp_jax.data.sequences import Sequences
from interp_jax.experiment.diagnostics import label_of, scored_items
from interp_jax.experiment.run import Run
from interp_jax.models.semi import SemiVae

_COLUMNS, _EXAMPLES = 10, 2


def model_grids(run: Run, data: Sequences) -> dict[str, dict[str, Any]]:
    """Title -> the name of a row -> its images."""
    items = scored_items(run, data)
    shown = items[np.linspace(0, len(items) - 1, _COLUMNS).astype(int)]
    z = np.asarray(run.encode(data.x[shown]))
    grids = {"Reconstructions": {"truth": data.x[shown], "decoded": run.decode(z)}}
    if run.model.generative:
        keys = jax.random.split(jax.random.key(run.config.seed), _EXAMPLES)
        draws = {f"draws {n + 1}": run.sample(key, _COLUMNS) for n, key in enumerate(keys)}
        grids["Samples from the prior"] = draws

    def changed(example: int, part: slice, values: np.ndarray) -> Any:
        codes = np.tile(z[example * _COLUMNS // _EXAMPLES], (_COLUMNS, 1))
        codes[:, part] = values
        return run.decode(codes)

    if parts := run.model.parts:
        rows = {
            f"{name}, item {example + 1}": changed(example, part, z[:, part])
            for name, part in parts.items()
            for example in range(_EXAMPLES)
        }
        grids["One part of a code, taken in turn from each item under Reconstructions"] = rows
    if isinstance(run.model, SemiVae):
        label, encoded = label_of(run, data)
        _, distinct = np.unique(label.values(data), return_index=True)
        values = encoded[distinct[np.linspace(0, len(distinct) - 1, _COLUMNS).astype(int)]]
        rows = {
            f"steering, item {n + 1}": changed(n, parts["label"], values) for n in range(_EXAMPLES)
        }
        grids[f"Steering {label.name} from its lowest value to its highest"] = rows
    return grids
