"""How separately a code's coordinates vary, and how separately they follow known factors."""

from typing import Any

import numpy as np
from jaxtyping import Float

from interp_jax.data.labels import MAX_CLASSES, Label
from interp_jax.data.sequences import Sequences
from interp_jax.distributions.posterior import ACTIVE_VARIANCE

Codes = Float[np.ndarray, "items d"]


def code_statistics(z: Codes, data: Sequences, items: np.ndarray) -> dict[str, Any]:
    """The entries of results.json that need only the codes `z` of those items."""
    if len(items) < 2:
        return {}
    factors = known_factors(data, items) if z.shape[1] > 1 else []
    separation = {"sap": sap(z, factors)} if factors else {}
    return {"items": len(items), "off_diagonal": off_diagonal(z), **separation}


def off_diagonal(z: Codes) -> dict[str, float]:
    """The root mean square of the covariances, and of the active units' correlations."""
    centred = z.astype(np.float64) - z.mean(0)
    variance = np.square(centred).mean(0)
    active = variance > ACTIVE_VARIANCE

    def spread(c: Codes) -> float:
        # The two Gram matrices have one norm, and either may be the small one.
        gram = c @ c.T if len(c) < c.shape[1] else c.T @ c
        squares = np.square(gram).sum() - np.square(np.square(c).sum(0)).sum()
        return float(np.sqrt(max(squares, 0) / max(c.shape[1] * (c.shape[1] - 1), 1)) / len(c))

    return {
        "covariance": spread(centred),
        "correlation": spread(centred[:, active] / np.sqrt(variance[active])[None]),
    }


def sap(z: Codes, factors: list[tuple[Float[np.ndarray, "items size"], bool]]) -> float:
    """The mean lead of the coordinate that best predicts each factor over the second best.

    A continuous factor is predicted by a line, and scored by R^2. A discrete one (one-hot, with
    True beside it) is predicted by the nearest class mean, and scored by balanced accuracy.
    This is the separated attribute predictability of Kumar et al. (2018).
    """
    leads = []
    for values, discrete in factors:
        scores = np.sort(_accuracy(z, values) if discrete else _r_squared(z, values))
        leads.append(scores[-1] - scores[-2])
    return float(np.mean(leads))


def known_factors(data: Sequences, items: np.ndarray) -> list[tuple[np.ndarray, bool]]:
    """Those of t, the object and the labels that vary among `items`."""
    labels = [label for label in Label.all(data.summary()) if label.classes <= MAX_CLASSES]
    factors = [(label.encoded(data, items)[items], bool(label.classes)) for label in labels]
    return [factor for factor in factors if factor[0].std(0).any()]


def _r_squared(z: Codes, values: Float[np.ndarray, "items size"]) -> Float[np.ndarray, " d"]:
    """A circular factor has two columns, and the coordinate may follow any mix of them."""
    centred = z - z.mean(0)
    basis, _ = np.linalg.qr(values - values.mean(0))
    return np.square(basis.T @ centred).sum(0) / np.maximum(np.square(centred).sum(0), 1e-20)


def _accuracy(z: Codes, one_hot: Float[np.ndarray, "items classes"]) -> Float[np.ndarray, " d"]:
    shares = one_hot[:, one_hot.any(0)]
    shares = shares / shares.sum(0)
    guesses = (np.abs(column[:, None] - column @ shares).argmin(1) for column in z.T)
    return np.array([shares[np.arange(len(z)), guess].sum() for guess in guesses]) / shares.shape[1]
