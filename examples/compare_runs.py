"""Draws the README's picture: the paths of some runs of one seed, under the true frames.

python examples/compare_runs.py docs/paths.png WORKDIR...
"""

import argparse

import numpy as np
from matplotlib.figure import Figure

import interp_jax
from interp_jax.data.triplets import sample_triplets
from interp_jax.experiment.run import Run
from interp_jax.report.pictures import example_paths, strip_times


def method_and_label(run: Run) -> tuple[str, str]:
    if "own" in run.interpolators:
        return "own", run.config.name + "\nwith no labels" * (run.config.train.t == "recovered")
    if "mlp" in run.interpolators:
        return "mlp", f"the paper's\n{run.config.iat.loss}"
    return "linear", "the paper's\nVAE, linear"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("picture")
    parser.add_argument("workdirs", nargs="+")
    flags = parser.parse_args()
    runs = [interp_jax.load(workdir) for workdir in flags.workdirs]
    methods, names = zip(*map(method_and_label, runs), strict=True)
    data = runs[0].read_data()

    panels = []
    for path in example_paths(data, sample_triplets(data, "test", 2000, 0))[:2]:
        triplets = path.triplets(strip_times(path)[::2])
        first, truth, last = data.x[triplets.items.T] / np.float32(255)
        lam = triplets.lam[:, None, None, None]
        rows = [truth, (1 - lam) * first + lam * last]
        for run, method in zip(runs, methods, strict=True):
            z = run.interpolators[method](run.encode(first), run.encode(last), triplets.lam)
            rows.append(run.decode(z))
        panels.append(np.vstack([np.hstack(list(row)) for row in rows]).clip(0, 1))

    labels = ("truth", "cross-fade\n(no model)", *names)
    figure = Figure((9, 0.3 + 0.75 * len(labels)), layout="constrained")
    for axes, panel in zip(figure.subplots(1, 2, sharey=True), panels, strict=True):
        axes.imshow(panel)
        axes.set(xticks=[], frame_on=False)
        axes.set_yticks((np.arange(len(labels)) + 0.5) * len(panel) / len(labels), labels)
        axes.tick_params(length=0)
    figure.supxlabel(f"{data.source}. Only each row's two ends are given.", fontsize="small")
    figure.savefig(flags.picture, dpi=100)


if __name__ == "__main__":
    main()
