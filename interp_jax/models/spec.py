"""`ModelSpec`: all that the rest of the package knows of a model. docs/extending.md adds one."""

from collections.abc import Callable, Collection, Mapping
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float, Int
from ml_collections import ConfigDict

from interp_jax.config import flatten
from interp_jax.data.sequences import Sequences
from interp_jax.errors import InputError, check_values
from interp_jax.evaluation.batches import Batches
from interp_jax.models.model import Model
from interp_jax.objectives import iat
from interp_jax.objectives.objective import Objective, Variables

Summary = dict[str, Any]
Items = Int[np.ndarray, " items"]
Rules = list[tuple[Any, str]]  # what must hold, and the message if it does not
Grids = dict[str, dict[str, Any]]  # title -> the name of a row -> a batch of items

# Shared settings that are read together, for `ModelSpec.reads`.
NETWORK_SETTINGS = ("model.widths", "model.network", "model.activation", "model.dtype")
KL_SETTINGS = ("train.kl_weight", "train.kl_warmup")
ELBO_SETTINGS = ("train.batch_size", *KL_SETTINGS)
IAT_SETTINGS = ("iat.loss", "iat.weight", "iat.interpolator", "iat.batch_size", "iat.labels")


class TrainedModel(NamedTuple):
    """What a model's diagnostics and pictures are made from. `items` are the scored ones."""

    config: ConfigDict
    model: Any
    variables: Variables
    encode: Callable[[Any], Any]
    decode: Callable[[Any], Any]
    data: Sequences
    items: Items

    @property
    def batches(self) -> Batches:
        return Batches.of(self.data)

    def codes(self) -> Float[np.ndarray, "items ..."]:
        x, items = self.data.x, self.items
        return self.batches.map(lambda rows: self.encode(x[items[rows]]), len(items))

    def with_part(self, z: np.ndarray, part: str, values: np.ndarray, name: str) -> dict[str, Any]:
        """Rows of a grid: two of the codes `z`, decoded with each of `values` as that part."""
        rows = {}
        for number, code in enumerate(z[[0, len(z) // 2]], 1):
            codes = np.tile(code, (len(values), 1))
            codes[:, self.model.parts[part]] = values
            rows[f"{name}, item {number}"] = self.decode(codes)
        return rows


class ItemScores(NamedTuple):
    """The scores of data that has no t: `rows[method][metric]` has a value for each of `items`."""

    items: Items
    rows: dict[str, dict[str, Any]]
    primary_metric: str
    units: str
    diagnostics: Mapping[str, Any] = {}


class ModelSpec(NamedTuple):
    """A trainable model. Only the first three fields are required.

    Attributes:
        kinds: the kinds of item that it takes.
        build: makes the Flax module from the config and the data's summary.
        objective: makes the loss and optimiser from the config and that module.
        settings: its own settings under `model`, with their defaults. This is the file's
            `SETTINGS`, which `config.base` reads.
        reads: the shared settings that it reads, among those that not every model does.
        ignores: those of `reads` that one module turns out not to use.
        choices: the values that a setting may have, by dotted key.
        ranges: a setting's lowest and highest value, by dotted key.
        rules: what must hold between settings.
        training_extras: what training sees beside the training items themselves.
        labelled: those of the training items whose t it is taught, or None if it is taught none.
        diagnostics: more entries for the `model` part of results.json.
        analogies: more ways to solve an analogy, each `f(a, b, c)`.
        steering: gives `f(z, items)`, which moves codes to the t of those items, if it can.
        pictures: more grids for the report, given some codes to start from.
        score_items: scores data without a t, in place of the reconstruction error.
        encodes_by_search: whether `encode` runs an optimisation, and so is slow.
        baseline: whether it is the paper's model, which `gather` tests the others against.
    """

    kinds: tuple[str, ...]
    build: Callable[[ConfigDict, Summary], Model]
    objective: Callable[[ConfigDict, Any], Objective]
    settings: Mapping[str, Any] = {}
    reads: tuple[str, ...] = ()
    ignores: Callable[[Any], tuple[str, ...]] = lambda _: ()
    choices: Mapping[str, Collection[str]] = {}
    ranges: Mapping[str, tuple[float, float]] = {}
    rules: Callable[[ConfigDict], Rules] = lambda _: []
    training_extras: Callable[[ConfigDict, Sequences, Items], dict[str, Any]] = lambda *_: {}
    labelled: Callable[[ConfigDict, Sequences, Items], Items | None] = lambda *_: None
    diagnostics: Callable[[TrainedModel], dict[str, Any]] = lambda _: {}
    analogies: Callable[[Any], dict[str, Callable[..., Any]]] = lambda _: {}
    steering: Callable[[TrainedModel], Callable[..., Any] | None] = lambda _: None
    pictures: Callable[[TrainedModel, np.ndarray], Grids] = lambda *_: {}
    score_items: Callable[[TrainedModel], ItemScores] | None = None
    encodes_by_search: bool = False
    baseline: bool = False

    @property
    def keys(self) -> tuple[str, ...]:
        """Its own settings and the shared ones that it reads."""
        return (*(f"model.{name}" for name in self.settings), *self.reads)

    def check(self, config: ConfigDict) -> None:
        check_values(flatten(config), self.choices, self.ranges)
        for holds, message in self.rules(config):
            if not holds:
                raise InputError(message)

    def with_iat(self) -> "ModelSpec":
        """Declares what `iat.loss` needs, for a model whose objective is `iat.elbo_with_iat`."""
        return self._replace(
            reads=(*self.reads, *IAT_SETTINGS, "train.t"),
            rules=lambda config: [*self.rules(config), *iat.rules(config)],
            training_extras=iat.training_triplets,
            labelled=iat.supervised_items,
        )

    def trained_on_t(self) -> "ModelSpec":
        """Declares that a model is taught every training item's t, whether given or recovered."""
        return self._replace(reads=(*self.reads, "train.t"), labelled=lambda _, __, items: items)
