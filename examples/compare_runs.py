"""Draws the README's picture: an unsupervised and a supervised run's paths under the true frames.

python examples/compare_runs.py UNSUPERVISED_WORKDIR MLP_DECODE_WORKDIR docs/paths.png
"""

import argparse

import numpy as np
from matplotlib.figure import Figure

import interp_jax
from interp_jax.data.triplets import sample_triplets
from interp_jax.report.pictures import example_paths, strip_times


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("unsupervised", "supervised", "picture"):
        parser.add_argument(name)
    flags = parser.parse_args()
    plain, supervised = interp_jax.load(flags.unsupervised), interp_jax.load(flags.supervised)
    data = plain.read_data()

    panels = []
    for path in example_paths(data, sample_triplets(data, "test", 2000, 0))[:2]:
        triplets = path.triplets(strip_times(path)[::2])
        first, truth, last = data.x[triplets.items.T] / np.float32(255)
        lam = triplets.lam[:, None, None, None]
        rows = [truth, (1 - lam) * first + lam * last]
        for run, method in ((plain, "linear"), (supervised, "mlp")):
            z = run.interpolators[method](run.encode(first), run.encode(last), triplets.lam)
            rows.append(run.decode(z))
        panels.append(np.vstack([np.hstack(list(row)) for row in rows]).clip(0, 1))

    figure = Figure((9, 3.3), layout="constrained")
    labels = ("truth", "cross-fade\n(no model)", "VAE, linear", "VAE trained\nwith mlp_decode")
    for axes, panel in zip(figure.subplots(1, 2, sharey=True), panels, strict=True):
        axes.imshow(panel)
        axes.set(xticks=[], frame_on=False)
        axes.set_yticks((np.arange(4) + 0.5) * len(panel) / 4, labels)
        axes.tick_params(length=0)
    figure.supxlabel(f"{data.source}. Only each row's two ends are given.", fontsize="small")
    figure.savefig(flags.picture, dpi=100)


if __name__ == "__main__":
    main()
