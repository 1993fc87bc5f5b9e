"""Random numbers that are the same in every rival's process."""

import numpy as np


def normal(shape: tuple[int, ...]) -> np.ndarray:
    return np.random.default_rng(0).standard_normal(tuple(shape), np.float32)


def integers(count: int) -> np.ndarray:
    """To be taken modulo the bound."""
    return np.random.default_rng(count).integers(0, 2**20, count, np.int32)


def codes(shape: tuple[int, int]) -> list[np.ndarray]:
    """An interpolator's two ends, its lam, and the gradient that flows back into its result."""
    rng = np.random.default_rng(0)
    z1, z2, back = (rng.standard_normal(shape, np.float32) for _ in range(3))
    return [z1, z2, rng.random((shape[0], 1), np.float32), back]
