"""Draws the README's picture: the paths of some runs of one seed, under the true frames.

python examples/compare_runs.py docs/paths.png WORKDIR...
"""

import argparse

import numpy as np
from matplotlib.figure import Figure

import interp_jax

COLUMNS = 5


def method_and_label(run: interp_jax.Run) -> tuple[str, str]:
    if "own" in run.interpolators:
        return "own", run.config.name + "\nwith no labels" * (run.config.train.t == "recovered")
    if "mlp" in run.interpolators:
        return "mlp", f"the paper's\n{run.config.iat.loss}"
    return "linear", "the paper's\nVAE, linear"


def example_path(data: interp_jax.Sequences, name: str) -> np.ndarray:
    """Some test items of one object in order of t, within a third of a turn if t is circular."""
    items = np.flatnonzero((data.group == name) & (data.split == "test"))
    items = items[np.argsort(data.t[items])]
    items = items[data.t[items] - data.t[items[0]] <= (data.period or np.inf) / 3]
    return items[np.linspace(0, len(items) - 1, COLUMNS).round().astype(int)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("picture")
    parser.add_argument("workdirs", nargs="+")
    flags = parser.parse_args()
    runs = [interp_jax.load(workdir) for workdir in flags.workdirs]
    methods, names = zip(*map(method_and_label, runs), strict=True)
    data = runs[0].read_data()

    panels = []
    for name in np.unique(data.group[data.indices("test")])[[0, -1]]:
        items = example_path(data, name)
        truth, t = data.x[items] / np.float32(255), data.t[items]
        lam = np.float32((t - t[0]) / (t[-1] - t[0]))
        rows = [truth, truth[:1] + lam[:, None, None, None] * (truth[-1:] - truth[:1])]
        for run, method in zip(runs, methods, strict=True):
            first, last = run.encode(truth[[0, -1]])
            z = run.interpolators[method](first.ravel(), last.ravel(), lam)
            rows.append(run.decode(z.reshape(-1, *first.shape)))
        panels.append(np.vstack([np.hstack(list(row)) for row in rows]).clip(0, 1))

    labels = ("truth", "cross-fade\n(no model)", *names)
    figure = Figure((9, 0.3 + 0.75 * len(labels)), layout="constrained")
    for axes, panel in zip(figure.subplots(1, 2, sharey=True), panels, strict=True):
        axes.imshow(panel, cmap="gray", vmin=0, vmax=1)
        axes.set(xticks=[], frame_on=False)
        axes.set_yticks((np.arange(len(labels)) + 0.5) * len(panel) / len(labels), labels)
        axes.tick_params(length=0)
    figure.supxlabel(f"{data.source}. Only each row's two ends are given.", fontsize="small")
    figure.savefig(flags.picture, dpi=100)


if __name__ == "__main__":
    main()
