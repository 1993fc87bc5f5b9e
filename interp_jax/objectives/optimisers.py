"""The optimiser that the `train` settings describe."""

import math
from typing import Any

import jax
import optax
from ml_collections import ConfigDict

OPTIMISERS = ("adam", "muon")
# At this size of update, Muon takes about the learning rates that Adam does.
_MUON_RMS = 0.2


def optimiser_of(
    config: ConfigDict, momentum: float = 0.9, speed: float = 1.0
) -> optax.GradientTransformation:
    """`speed` multiplies the learning rate.

    Muon (Jordan et al., 2024) makes each weight matrix's update orthogonal, so that rare
    directions are learned as fast as common ones. It leaves vectors to Adam.
    """
    train = config.train
    rate: Any = speed * train.learning_rate
    if train.warmup:
        rate = optax.linear_schedule(rate / train.warmup, rate, train.warmup)
    if train.optimiser == "muon":
        plain = optax.contrib.muon(
            rate,
            # With this preconditioner three iterations train as well as the usual five.
            ns_steps=3,
            preconditioning="aol",
            beta=momentum,
            weight_decay=train.weight_decay,
            adam_b1=momentum,
            adam_b2=train.adam_b2,
            muon_weight_dimension_numbers=lambda params: jax.tree.map(_as_matrix, params),
            consistent_rms=_MUON_RMS,
        )
    else:
        plain = optax.adam(rate, b1=momentum, b2=train.adam_b2)
    if not train.max_gradient_norm:
        return plain
    return optax.chain(optax.clip_by_global_norm(train.max_gradient_norm), plain)


def _as_matrix(weights: Any) -> optax.contrib.MuonDimensionNumbers | None:
    """The last axis against all the others, or None if that makes a single row or column."""
    shape: tuple[int, ...] = getattr(weights, "shape", ())
    if math.prod(shape[:-1]) == 1 or shape[-1] == 1:
        return None
    return optax.contrib.MuonDimensionNumbers(tuple(range(len(shape) - 1)), -1)
