"""Draws what each named part of some runs' codes controls, as their reports do.

python examples/draw_parts.py docs/parts.png WORKDIR...
"""

import argparse

import numpy as np
from matplotlib.figure import Figure

import interp_jax


def as_floats(images: np.ndarray) -> np.ndarray:
    """The data's own images are uint8, and decoded ones are floats in [0, 1]."""
    return np.asarray(images) / (255 if images.dtype == np.uint8 else 1)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("picture")
    parser.add_argument("workdirs", nargs="+")
    flags = parser.parse_args()
    rows = {}
    for run in map(interp_jax.load, flags.workdirs):
        data = run.read_data()
        originals, *_, last = interp_jax.model_grids(run, data).values()
        rows["the part is taken from"] = originals["truth"]
        rows |= {f"{run.config.model.name}: {name}": images for name, images in last.items()}

    sheet = np.vstack([np.hstack(list(as_floats(images))) for images in rows.values()])
    figure = Figure((7, 0.3 + 0.5 * len(rows)), layout="constrained")
    axes = figure.subplots()
    axes.imshow(sheet, cmap="gray", vmin=0, vmax=1)
    axes.set(xticks=[], frame_on=False)
    axes.set_yticks((np.arange(len(rows)) + 0.5) * len(sheet) / len(rows), list(rows))
    axes.tick_params(length=0)
    figure.supxlabel(data.source, fontsize="small")
    figure.savefig(flags.picture, dpi=100, bbox_inches="tight")


if __name__ == "__main__":
    main()
