"""Score several models on the same triplets, beside the no-model rows."""

import argparse
import sys
from collections.abc import Sequence

from interp_jax.experiment import cli

_EXAMPLES = """examples:
  python -m interp_jax.compare --models=stabilityai/sd-vae-ft-mse,facebook/dinov2-small \\
      --data=clip.mp4 --image_size=64 --triplets=100
  python -m interp_jax.compare --models=mine=runs/mine,sd=stabilityai/sd-vae-ft-mse
  python -m interp_jax.compare --models=my_module:my_method --data=pairs/ --pairs

Any setting of the data can be changed with --config.data.KEY=VALUE.
To resume a comparison that was stopped, run the same command again."""


def _parser() -> argparse.ArgumentParser:
    parser = cli.parser("compare", __doc__, _EXAMPLES)
    add, switch = parser.add_argument, argparse.BooleanOptionalAction
    add(
        "--models",
        required=True,
        metavar="[NAME=]MODEL,...",
        help="hub names, models' folders, work directories, or module:object",
    )
    add("--data", help="a folder or file (default: the data of the first work directory)")
    add("--image_size", type=int, help="the longer side (default: the first run's, or 128)")
    add("--output", default="comparison", help="a folder for the results (default: comparison)")
    add("--triplets", type=int, default=200, help="how many to draw (default: 200)")
    add("--split", default="test", help="test (the default), validation, train or all")
    add("--seed", type=int, default=0, help="picks the triplets, and the split if no run has")
    add("--lpips", action=switch, default=True, help="score by LPIPS, which downloads VGG16")
    add("--interpolators", metavar="NAME,...", help="default: a run's own, else linear and slerp")
    add("--allow_trained_items", action="store_true", help="score runs on their training items")
    add = parser.add_argument_group("data with no true middles").add_argument
    add(
        "--pairs", action="store_true", help="score the path from each object's first to last image"
    )
    add("--frames", type=int, default=9, help="of each such path (default: 9)")
    add = parser.add_argument_group("published models").add_argument
    add("--device", help="a PyTorch device (default: the accelerator, if there is one)")
    add("--precision", choices=("float32", "bfloat16"), default="float32")
    add("--steps", type=int, default=50, help="a diffusion model's DDIM steps (default: 50)")
    return parser


def main(argv: Sequence[str] | None = None) -> None:
    flags, rest = _parser().parse_known_args(argv)
    with cli.one_line_errors():
        overrides = cli.config_overrides(rest)
        # Imported late, so that --help does not wait for JAX.
        from interp_jax.comparison.command import compare_from_flags

        comparison = compare_from_flags(flags, overrides)
    print(f"\n{comparison}\n\nreport: {flags.output.rstrip('/')}/report.html")
    if comparison.failed:
        sys.exit(f"error: not scored: {', '.join(comparison.failed)}")


if __name__ == "__main__":
    cli.cache_compilations()
    main()
