"""Prints a Markdown table of our speed beside other tools'. It needs an idle Linux machine."""

import argparse
import importlib
import re
import sys
import tempfile
from pathlib import Path

from benchmarks.race import COMPILED, Contest, Timing, race

GROUPS = ("cnn", "graph", "evaluation", "interpolators", "geodesics", "survey")
GROUPS += ("reading", "rendering", "startup", "comparison")
_HEADER = ("Work", "Ours", "Fastest peer", "Ratio", "Limit", "Cold, s", "Peak, GB")


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    add = parser.add_argument
    add("groups", nargs="*", metavar="GROUP", help=f"any of {', '.join(GROUPS)} (default: all)")
    add("--only", default="", metavar="REGEX", help="run only the rows whose names match")
    add("--eager", action="store_true", help="leave out torch.compile, which takes most time")
    add("--citations", metavar="FOLDER", help="cit-HepPh's two files (default: download them)")
    add("--renderer", metavar="PYTHON", help="that of data_prep/environment.yml, for rendering")
    add("--furniture", metavar="FOLDER", default="/usr/share/sweethome3d/furniture")
    return parser


def _time(seconds: float) -> str:
    scale, unit = (1, "s") if seconds >= 1 else (1e3, "ms") if seconds >= 1e-3 else (1e6, "µs")
    return f"{seconds * scale:.3g} {unit}"


def row(contest: Contest, timings: dict[str, Timing], rates: tuple[float, float]) -> list[str]:
    """`rates` are the machine's, in operations and in bytes a second."""
    ours = timings["ours"]
    best = min(contest.peers, key=lambda name: timings[name].warm_seconds, default="")
    shown = [ours, timings[best]] if best else [ours]
    counts = [timing.answer["flops"] for timing in timings.values() if "flops" in timing.answer]
    flops = contest.least_flops or min(counts, default=0)
    limit = max(flops / rates[0], contest.least_bytes / rates[1])
    return [
        contest.name,
        _time(ours.warm_seconds),
        best and f"{_time(shown[1].warm_seconds)}, {best}",
        best and f"{shown[1].warm_seconds / ours.warm_seconds:.2f}",
        _time(limit) if limit else "",
        ", ".join(f"{timing.cold_seconds:.1f}" for timing in shown),
        ", ".join(f"{timing.peak_bytes / 1e9:.1f}" for timing in shown),
    ]


def _run(contest: Contest, eager: bool, rates: tuple[float, float]) -> None:
    peers = {name: peer for name, peer in contest.peers.items() if not (eager and COMPILED in name)}
    contest = contest._replace(peers=peers)
    timings = race(contest)
    print("|", " | ".join(row(contest, timings, rates)), "|", flush=True)
    every = (f"{name} {_time(timing.warm_seconds)}" for name, timing in timings.items())
    print("   ", "; ".join(every), file=sys.stderr)


def main() -> None:
    parser = _parser()
    flags = parser.parse_args()
    if unknown := set(flags.groups) - set(GROUPS):
        parser.error(f"no group {unknown.pop()}; there are {', '.join(GROUPS)}")
    from benchmarks import machine

    rates = machine.rates()
    print(f"{machine.versions()}; {rates[0] / 1e9:.0f} GFLOP/s, {rates[1] / 1e9:.0f} GB/s\n")
    print("|", " | ".join(_HEADER), "|\n" + "|---" * len(_HEADER) + "|", flush=True)
    failed = []
    for group in flags.groups or GROUPS:
        with tempfile.TemporaryDirectory() as scratch:
            builders = importlib.import_module(f"benchmarks.{group}").contests(flags, Path(scratch))
            for name in filter(re.compile(flags.only).search, builders):
                try:
                    _run(builders[name](name), flags.eager, rates)
                except (ValueError, EOFError) as error:  # the answers differ, or a rival crashed
                    print(f"{name}: {error!r}", file=sys.stderr)
                    failed.append(name)
    if failed:
        sys.exit(f"error: no result for {'; '.join(failed)}")


if __name__ == "__main__":
    main()
