"""What to render, and how."""

from __future__ import annotations

from pathlib import Path
from typing import NamedTuple

import numpy as np


class MeshFile(NamedTuple):
    name: str
    path: Path
    rotation: np.ndarray  # takes the file's frame to one with y up and the front towards +z


class Settings(NamedTuple):
    """Everything but the mesh that decides the pictures. The defaults are the paper's recipe."""

    size: int = 128
    views: int = 60
    max_angle: float = 180.0
    elevation: float = 20.0
    seed: int = 0
    device: str = "cpu"


def draw_angles(settings: Settings) -> np.ndarray:
    """Sorted azimuths in degrees. All objects share them, so analogies have a ground truth."""
    generator = np.random.default_rng(settings.seed)
    return np.sort(generator.uniform(0, settings.max_angle, settings.views))
