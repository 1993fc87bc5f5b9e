"""Render many meshes into one data set, resuming from the parts that an earlier run left.

PyTorch is imported only where it is used, so a mistyped path or a finished job answers at once.
"""

from __future__ import annotations

import importlib.util
import sys
from concurrent.futures.process import BrokenProcessPool
from functools import partial
from pathlib import Path

import numpy as np
from tqdm import tqdm

from data_prep.renderer.errors import InputError
from data_prep.renderer.settings import MeshFile, Settings, draw_angles
from data_prep.renderer.store import Rendered, fingerprint, load_part, save_part
from data_prep.renderer.workers import available_cores, run_each


def render_meshes(
    meshes: list[MeshFile], settings: Settings, parts: Path, workers: int | None = None
) -> dict[str, np.ndarray]:
    """The views of each mesh, by name. A mesh that fails is reported and left out."""
    _check_environment(settings.device)
    parts.mkdir(parents=True, exist_ok=True)
    done = {mesh.name: part for mesh in meshes if (part := load_part(parts, mesh, settings))}
    pending = [mesh for mesh in meshes if mesh.name not in done]
    if done:
        _report(f"Reusing {len(done)} of {len(meshes)} meshes from {parts}")

    task = partial(_render_part, settings=settings, parts=parts)
    workers = workers or (available_cores() if settings.device == "cpu" else 1)
    with tqdm(total=len(meshes), initial=len(done), unit="mesh", desc="Rendering") as progress:
        for mesh, future in run_each(task, pending, workers):
            try:
                done[mesh.name] = future.result()
            except InputError as error:
                _report(f"Skipped {mesh.path}: {error}")
            except BrokenProcessPool:
                _report(f"Skipped {mesh.path}: its process died, perhaps for lack of memory")
            progress.update()

    for name, rendered in sorted(done.items()):
        if rendered.unusable:
            _report(f"{name}: drawn without {', '.join(rendered.unusable)} (missing or damaged)")
    if not done:
        raise InputError("no mesh could be rendered")
    return {mesh.name: done[mesh.name].images for mesh in meshes if mesh.name in done}


def _render_part(mesh: MeshFile, settings: Settings, parts: Path) -> Rendered:
    import torch

    from data_prep.renderer.stage import build_model
    from data_prep.renderer.surface import read_surface
    from data_prep.renderer.views import SUPERSAMPLING, render_views

    torch.set_num_threads(1)  # the cores are shared out by mesh
    surface = read_surface(mesh.path)
    made_from = fingerprint(mesh, settings, surface.assets)
    samples = settings.size * SUPERSAMPLING
    try:
        model = build_model(
            surface.parts, mesh.rotation, settings.elevation, samples, settings.device
        )
        images = render_views(model, draw_angles(settings), settings.elevation, settings.size)
    except (MemoryError, RuntimeError, ValueError) as error:
        raise InputError(f"cannot be rendered ({error!r})") from error
    rendered = Rendered(images, surface.unusable)
    save_part(parts, mesh, surface.assets, made_from, rendered)
    return rendered


def _check_environment(device: str) -> None:
    for module in ("pytorch3d", "trimesh"):
        if importlib.util.find_spec(module) is None:
            raise InputError(f"{module} is not installed: use data_prep/environment.yml")
    if device == "cuda":
        import torch

        if not torch.cuda.is_available():
            raise InputError("PyTorch finds no CUDA device; leave out --device to use the CPU")


def _report(message: str) -> None:
    tqdm.write(" ".join(message.splitlines()), file=sys.stderr)
