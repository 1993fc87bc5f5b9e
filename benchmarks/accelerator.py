"""Checks, times and trains on a GPU or TPU. docs/accelerators.md has the figures."""

import argparse
import itertools
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import jax
from ml_collections import ConfigDict

from benchmarks import schedules, steps
from benchmarks.graph import citations
from benchmarks.race import Contest, Rival, Timing, differences, race, races
from benchmarks.worker import Entrant
from interp_jax import train_and_evaluate
from interp_jax.config import load_config, override
from interp_jax.data.readers.registry import read_data
from interp_jax.experiment import assembly

PARTS = ("check", "steps", "schedules")
PEER = "PyTorch"
# name: the config, its loss, and that loss in PyTorch
CASES = {
    "CNN, plain": ("shapenet", "none", "image_losses:vae"),
    "CNN, mlp_decode": ("shapenet", "mlp_decode", "image_losses:mlp_decode"),
    "Graph, plain": ("citation", "none", "graphs:dense_loss"),
    "Graph, mlp_decode": ("citation", "mlp_decode", "graphs:dense_loss"),
}
_STEPS_A_CALL = 50  # as between two rows of the training log
_BRIEF = {"train.steps": 300, "eval.triplets": 60, "eval.analogies": 10, "iat.loss": "mlp_decode"}


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.accelerator", description=__doc__)
    add = parser.add_argument
    add("parts", nargs="*", metavar="PART", help=f"any of {', '.join(PARTS)} (default: all)")
    add("--citations", metavar="FOLDER", help="cit-HepPh's two files (default: download them)")
    add("--small", action="store_true", help="use the :small configs, and allow a CPU")
    add = parser.add_argument_group("schedules").add_argument
    add("--minutes", type=float, default=9, help="then save and stop (default: %(default)s)")
    add("--sweep", default="interpolators,losses,restriction,labels", help="default: %(default)s")
    add("--seeds", type=int, default=3, help="default: %(default)s")
    add("--processes", type=int, default=4, help="that share a GPU (default: %(default)s)")
    add("--root", default="runs/paper", help="for the work directories (default: %(default)s)")
    return parser


def _device() -> tuple[str, str]:
    """The platform and its model, asked in another process so that this one never holds it."""
    ask = "import jax; own = jax.devices()[0]; print(own.platform, own.device_kind)"
    answer = subprocess.run([sys.executable, "-c", ask], check=True, stdout=subprocess.PIPE)
    platform, model = answer.stdout.decode().strip().split(maxsplit=1)
    return platform, model


def scores(platforms: str, config: ConfigDict, workdir: str) -> Entrant:
    """Trains unless that is done, then scores. With "" for `platforms`, JAX takes its fastest."""
    jax.config.update("jax_platforms", platforms)
    rows = train_and_evaluate(config, workdir).scores
    # Metrics with a threshold are left out: a last digit can move it by one step.
    smooth = ("mse", "ssim", "bce", "weighted_bce", "average_precision")
    return Entrant(
        lambda: {f"{row} {k}": own[k] for row, own in rows.items() for k in smooth if k in own}
    )


def training_steps(platforms: str, *arguments: Any) -> Entrant:
    """`steps.ours`, with its answer in full precision."""
    jax.config.update("jax_platforms", platforms)
    entrant = steps.ours(*arguments)
    with jax.default_matmul_precision("highest"):
        answer = entrant.answer(None)
    return entrant._replace(answer=lambda _: answer)


def _largest_gap(timings: dict[str, Timing], name: str) -> float:
    return max(differences(timings["ours"].answer, timings[name].answer).values())


def _check(configs: dict[str, ConfigDict], shared: bool) -> None:
    def gap(name: str) -> float:
        with tempfile.TemporaryDirectory() as workdir:
            config = override(configs[name], _BRIEF)
            ours, cpu = (Rival("accelerator:scores", (on, config, workdir)) for on in ("", "cpu"))
            contest = Contest(name, ours, {"CPU": cpu}, rounds=0, environment=schedules.SHARING)
            return _largest_gap(race(contest), "CPU")

    with ThreadPoolExecutor(len(configs) if shared else 1) as pool:
        for name, largest in zip(configs, pool.map(gap, configs), strict=True):
            print(f"{name}: the scores of one checkpoint are within {largest:.0e} of the CPU's")


def _step_contest(name: str, configs: dict[str, ConfigDict], platform: str) -> Contest:
    study, loss, peer = CASES[name]
    config = override(configs[study], {"iat.loss": loss})
    data, count = read_data(config.data, config.seed), 1 if platform == "cpu" else _STEPS_A_CALL
    inputs = (config, data.summary(), assembly.training_data(config, data))
    ours = Rival("accelerator:training_steps", ("", *inputs, count), count)
    peers = {"CPU": Rival("accelerator:training_steps", ("cpu", *inputs, 1))}
    if platform == "gpu":
        arguments = (peer, *steps.peer_inputs(config, data), count)
        peers[PEER] = Rival("peers.cuda_graphs:steps", arguments, count)
    return Contest(name, ours, peers, rounds=3, environment=schedules.SHARING)


def _time_steps(configs: dict[str, ConfigDict], platform: str) -> None:
    with ThreadPoolExecutor() as pool:
        contests = list(pool.map(lambda name: _step_contest(name, configs, platform), CASES))
    groups = [contests] if platform == "gpu" else [[contest] for contest in contests]
    found = itertools.chain.from_iterable(races(group, set_up_together=True) for group in groups)
    print(
        f"\n| Step | Ours, ms | {PEER}, ms | Ratio | CPU, ms | Largest gap |\n" + "|---" * 6 + "|"
    )
    gaps = {}
    for name, timings in zip(CASES, found, strict=True):
        ms = {rival: 1e3 * timing.warm_seconds for rival, timing in timings.items()}
        peer = f"{ms[PEER]:.2f} | {ms[PEER] / ms['ours']:.2f}" if PEER in ms else " | "
        gaps[name] = max(_largest_gap(timings, rival) for rival in timings)
        print(f"| {name} | {ms['ours']:.2f} | {peer} | {ms['CPU']:.0f} | {gaps[name]:.0e} |")
    # An input of a LeakyReLU that lies within rounding of zero changes a gradient by this much.
    if wrong := [name for name, gap in gaps.items() if not gap <= 5e-2]:
        sys.exit(f"error: the gradients differ for {'; '.join(wrong)}")


def main() -> None:
    parser = _parser()
    flags = parser.parse_args()
    if unknown := set(flags.parts) - set(PARTS):
        parser.error(f"no part {unknown.pop()}; there are {', '.join(PARTS)}")
    platform, model = _device()
    if platform == "cpu" and not flags.small:
        sys.exit("error: JAX finds no accelerator; docs/install.md says how to install its plugin")
    jax.config.update("jax_platforms", "cpu")
    print(f"{model}, jax {jax.__version__}; the images are the stand-in chairs", flush=True)

    variant, parts = ":small" * flags.small, flags.parts or PARTS
    changes = {"citation": {"data.path": str(citations(flags))}, "shapenet": {}}
    configs = {name: override(load_config(name + variant), own) for name, own in changes.items()}
    shared = platform == "gpu"  # a TPU serves one process at a time
    if "check" in parts:
        _check(configs, shared)
    if "steps" in parts:
        _time_steps(configs, platform)
    if "schedules" in parts:
        studies = {name + variant: own for name, own in changes.items()}
        runs = schedules.unfinished(studies, flags.sweep, flags.seeds, Path(flags.root).resolve())
        schedules.run_piece(runs, 60 * flags.minutes, flags.processes if shared else 1)


if __name__ == "__main__":
    main()
