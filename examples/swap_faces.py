"""Attribute swapping on the Yale faces, scored against the true photographs.

python examples/swap_faces.py FOLDER_OF_YALE_FACES

The files are named like `subject01.happy`. Each condition's number serves as t.
"""

import argparse
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

import interp_jax


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--workdir", type=Path, default=Path("runs/faces"))
    parser.add_argument("--steps", type=int, default=1000)
    flags = parser.parse_args()

    # Some photographs are filed under two conditions, which would put test images in training.
    files = list({f.read_bytes(): f for f in sorted(flags.folder.glob("subject??.*"))}.values())
    people, conditions = zip(*(file.name.split(".")[:2] for file in files), strict=True)
    flags.workdir.mkdir(parents=True, exist_ok=True)
    packed = flags.workdir / "yalefaces.npz"
    t = np.unique(conditions, return_inverse=True)[1]
    x = [ImageOps.contain(Image.open(file).convert("L"), (64, 64)) for file in files]
    np.savez(packed, x=np.stack(x), t=t, group=people)

    config = interp_jax.load_config("images:small")
    config.data.path = str(packed)
    config.data.fractions = (0.65, 0.0, 0.35)
    config.train.steps = flags.steps
    interp_jax.train_and_evaluate(config, flags.workdir)
    run = interp_jax.load(flags.workdir)
    data = run.read_data()
    print(interp_jax.evaluate_swaps(run.encode, run.decode, data), end="\n\n")
    print(interp_jax.evaluate_analogies(run.encode, run.decode, data))


if __name__ == "__main__":
    main()
