"""The time to the validation reconstruction that the paper's settings have after 1,500 steps.

Steps are counted by training each side once. A side's time is that count times the time of its
step, which is measured side by side, so compilation is left out of both.
"""

import argparse
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.race import race
from benchmarks.runs import trained
from benchmarks.steps import noise_sequences, step_contest
from interp_jax.config import default_workdir, load_config, override
from interp_jax.experiment.run import Run, load

_PAPER_STEPS, _STRIDE = 1500, 50


def reconstruction(run: Run) -> float:
    data = run.read_data()
    batches = np.array_split(data.x[data.indices("validation")], 10)
    errors = [data.item_kind.error(run.decode(run.encode(x)), x) for x in batches]
    return float(np.concatenate(errors).mean())


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.convergence", description=__doc__)
    add = parser.add_argument
    add("--images", default="", help="default: the stand-in chairs")
    add("--size", type=int, default=64)
    add("--root", default="runs/convergence", type=Path, help="the runs are kept here, and resume")
    add("--train_only", action="store_true", help="count the steps, which needs no quiet machine")
    flags = parser.parse_args()
    common: dict[str, Any] = {"data.path": flags.images, "data.image_size": flags.size}
    common |= {"data.kind": "images" if flags.images else "chairs", "train.validate_every": 0}

    paper = trained(flags.root, "shapenet", common, _PAPER_STEPS)
    goal, name = reconstruction(paper), "images:small" if flags.size <= 64 else "images"
    workdir = default_workdir(override(load_config(name), common), str(flags.root))
    fast = load(workdir) if Path(workdir).exists() else trained(flags.root, name, common, _STRIDE)
    while (reached := reconstruction(fast)) > goal and fast.step < _PAPER_STEPS:
        fast = trained(flags.root, name, common, fast.step + _STRIDE)
    print(f"{flags.images or 'STAND-IN chairs'} at {flags.size} pixels: ", end="")
    print(f"{goal:.4f} after {paper.step} steps, and {reached:.4f} after {fast.step}", flush=True)
    if flags.train_only:
        return
    noise = noise_sequences((flags.size, flags.size, 3))
    for words, run in (("The paper's settings", paper), ("The default settings", fast)):
        peers = {"PyTorch": "image_losses:vae"}
        timings = race(step_contest(words, run.config, noise, 5, peers))
        times = (f"{who} {run.step * own.warm_seconds:.1f} s" for who, own in timings.items())
        print(f"{words}: {'; '.join(times)}", flush=True)


if __name__ == "__main__":
    main()
