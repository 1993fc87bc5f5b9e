"""A whole `interp_jax.evaluate`: encoding, every row and every metric, for a trained model."""

from argparse import Namespace
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import interp_jax
from benchmarks.graph import citations
from benchmarks.race import Contest, Rival, both_ways
from benchmarks.runs import trained
from benchmarks.steps import plain
from benchmarks.worker import Entrant
from interp_jax.data.sequences import Sequences
from interp_jax.data.triplets import sample_triplets
from interp_jax.experiment.run import Run

_CHAIRS = {"data.kind": "chairs", "data.image_size": 64}  # for the paper's model
_VIEWS = 50  # of an object; every second one is a training item
# Enough for 21,700 test triplets.
_SNAPSHOTS = 220
_NARROW = {"model.latent_dim": 64, "model.hidden_dim": 64, "train.learning_rate": 5e-3}


def ours(workdir: str, data: Sequences, names: list[str], triplets: int) -> Entrant:
    run = interp_jax.load(workdir)
    chosen = {name: run.interpolators[name] for name in names}
    score = partial(interp_jax.evaluate, run.encode, run.decode, data, interpolators=chosen)

    def answer(results: Any) -> dict[str, Any]:
        rows = results.scores.items()
        return {f"{row}/{metric}": own[metric] for row, own in rows for metric in own}

    return Entrant(partial(score, triplets=triplets), answer, partial(score, triplets=60))


def _contest(name: str, run: Run, data: Sequences, names: list[str], count: int) -> Contest:
    drawn = {
        split: {"items": own.items, "lam": own.lam}
        for split, most in (("test", count), ("validation", 200))
        if len(data.indices(split))
        for own in [sample_triplets(data, split, most, 0)]
    }
    setup, items = f"peers.evaluation:{data.kind}", plain(data.x)
    if data.kind == "images":
        items = {"x": items, "t": data.t, "train": data.indices("train").reshape(-1, _VIEWS // 2)}
    peers = both_ways("PyTorch", setup, plain(run.variables), items, drawn, names)
    own = Rival("evaluation:ours", (run.workdir, data, names, count))
    # Where the best threshold lies on a plateau, rounding can move it by some bins.
    return Contest(name, own, peers, rounds=1, tolerance=5e-3)


def _images(scratch: Path, objects: int, count: int, name: str) -> Contest:
    """Shifted copies of the stand-in chairs, as many as CO3D has test frames if 434 objects."""
    run = trained(scratch, "shapenet", _CHAIRS, steps=100)
    chairs = run.read_data().x.reshape(20, 60, 64, 64, 3)[:, :_VIEWS]
    x = np.concatenate([np.roll(chairs[k % 20], k // 20 - 10, 2) for k in range(objects)])
    group, t = np.divmod(np.arange(len(x)), _VIEWS)
    data = Sequences(x, t, group, np.where(t % 2, "train", "test"))
    # Not the sixth: SciPy's chi CDF, which the peer needs for it, underflows at these codes' norms.
    return _contest(name, run, data, list(run.interpolators)[: 5 if objects == 20 else 3], count)


def _graphs(
    flags: Namespace, scratch: Path, sizes: dict[str, Any], count: int, name: str
) -> Contest:
    changes = {"data.path": str(citations(flags)), "data.snapshots": _SNAPSHOTS}
    run = trained(scratch, "citation", changes | sizes, steps=60)
    return _contest(name, run, run.read_data(), ["slerp"], count)


def contests(flags: Namespace, scratch: Path) -> dict[str, Callable[[str], Contest]]:
    images, graphs = partial(partial, _images, scratch), partial(partial, _graphs, flags, scratch)
    return {
        "Evaluation, 64 x 64, 2,000 triplets, 5 interpolators": images(20, 2000),
        "Evaluation, 64 x 64, 21,700 triplets, 3 interpolators": images(434, 21_700),
        "Evaluation, 661 nodes, D 512, 2,000 triplets, slerp": graphs({}, 2000),
        "Evaluation, 661 nodes, D 64, 21,700 triplets, slerp": graphs(_NARROW, 21_700),
    }
