"""Whether a run can be scored on some items, and how many of them it was trained on."""

from typing import NamedTuple

import numpy as np

from interp_jax.data.sequences import Sequences
from interp_jax.errors import InputError
from interp_jax.evaluation.scorer import Items
from interp_jax.experiment.assembly import labelled_items
from interp_jax.experiment.run import Run
from interp_jax.experiment.workdir import read_experiment
from interp_jax.files import locate
from interp_jax.items import kind_in
from interp_jax.items.similarity import nearest_rows

# An item is a copy of another, perhaps compressed or resized anew, if their squared distance is
# below this share of its variance. For photographs that is about 2 grey levels in 255.
_COPY = 1e-3


class Training(NamedTuple):
    warning: str  # empty if the run was trained on none of the items
    used_t: bool


def checked_training(run: Run, data: Sequences, items: Items, allowed: bool) -> Training:
    """Raises if `run` was trained on any of `items`, or may have been, unless that is `allowed`."""
    record, summary = read_experiment(locate(run.workdir)), data.summary()
    theirs, ours = ((kind_in(own), own["shape"]) for own in (record.data, summary))
    if theirs != ours:
        shapes = (f"{kind} of {' x '.join(map(str, shape))}" for kind, shape in (theirs, ours))
        raise InputError("it was trained on {}, and the data is {}".format(*shapes))
    used_t = True
    try:
        original = data if record.fingerprint == data.fingerprint else run.read_data()
    except InputError as error:
        problem = (
            f"it may have been trained on these items, as its own data is unreadable ({error})"
        )
    else:
        used_t = labelled_items(run.config, original) is not None
        count = _count(original, original.indices(run.config.train.split), data, items)
        share = f"{count:,} of the {len(items):,} items scored here"
        problem = f"it was trained on {share}" if count else ""
    if problem and not allowed:
        raise InputError(
            f"{problem}. Compare on the test split of its own data, or on other data, or set "
            "allow_trained_items"
        )
    return Training(problem, used_t)


def _count(original: Sequences, trained: Items, data: Sequences, items: Items) -> int:
    if original.summary()["content"] == data.summary()["content"]:
        return int(np.isin(items, trained).sum())
    kind = data.item_kind
    if not kind.dense:
        raise InputError(f"it knows only the {data.kind} that it was trained on, and these differ")

    def values(rows: Items) -> np.ndarray:
        """The original's items are numbered after those of `data`. `rows` holds only one sort."""
        source = data.x[rows] if rows[0] < len(data) else original.x[rows - len(data)]
        return kind.values(source)

    origin = values(items[:1])  # a common offset would swamp the differences in float32
    matches = nearest_rows(lambda rows: values(rows) - origin, items, trained + len(data), 1)
    pairs = (
        (values(item), values(match)) for item, match in zip(items[:, None], matches, strict=True)
    )
    return sum(int(np.square(own - match).mean() <= _COPY * own.var()) for own, match in pairs)
