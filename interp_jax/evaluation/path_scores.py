"""Scores of a path of frames that need no true middle, from the distances between its frames."""

import numpy as np
from jaxtyping import Float


def path_scores(steps: Float[np.ndarray, "*paths steps"]) -> dict[str, Float[np.ndarray, "*paths"]]:
    """The length of each path, and how evenly its steps share that length.

    Args:
        steps: the distance, usually LPIPS, from each frame to the next.

    Returns:
        `path_length`, their sum; `path_variance`, their population variance; and `smoothness`, one
        minus their Gini coefficient, which is 1 if all steps are equal.

    >>> [round(float(score), 3) for score in path_scores(np.array([1, 2, 3, 6])).values()]
    [12.0, 3.5, 0.667]

    The first two are the PPL and PDV of Zhang et al., "DiffMorpher", 2024; the third is from He et
    al., "AID: Attention Interpolation of Text-to-Image Diffusion", 2024.
    """
    length, count = steps.sum(-1), steps.shape[-1]
    # The sum of |a - b| over all pairs of steps, from their ranks.
    spread = np.sort(steps) @ (2 * np.arange(count) - count + 1)
    gini = spread / (count * np.where(length > 0, length, 1))
    return {"path_length": length, "path_variance": steps.var(-1), "smoothness": 1 - gini}


def even_speed(
    lam: Float[np.ndarray, " frames"], steps: Float[np.ndarray, " steps"], count: int
) -> Float[np.ndarray, " count"]:
    """Where to put `count` frames so that they divide a path's length evenly.

    Args:
        lam: the rising positions of the frames that were measured.
        steps: the distance from each of those frames to the next.
        count: how many positions to return, with both ends.

    >>> even_speed(np.linspace(0, 1, 5), np.array([1, 2, 3, 6]), 5).tolist()
    [0.0, 0.5, 0.75, 0.875, 1.0]
    """
    if not steps.any():
        return np.linspace(lam[0], lam[-1], count)
    travelled = np.append(0, np.cumsum(steps))
    inner = np.interp(np.linspace(0, travelled[-1], count)[1:-1], travelled, lam)
    return np.r_[lam[0], inner, lam[-1]]
