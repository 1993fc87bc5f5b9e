"""Make the frames between pictures, or a graph's edges between two snapshots."""

import argparse
import sys
import warnings
from collections.abc import Sequence
from pathlib import Path

from interp_jax.errors import InputError
from interp_jax.experiment import cli

_EXAMPLES = """examples:
  python -m interp_jax.morph --model=runs/mine a.jpg b.jpg --frames=16 --output=path.gif
  python -m interp_jax.morph --model=stabilityai/sd-vae-ft-mse a.jpg b.jpg c.jpg --output=path.mp4
  python -m interp_jax.morph --model=runs/mail --at=2001-03-05 --output=edges.csv"""


def _parser() -> argparse.ArgumentParser:
    parser = cli.parser("morph", __doc__, _EXAMPLES)
    add = parser.add_argument
    add("inputs", nargs="*", help="two or more pictures; with --at, two times to use as the ends")
    add("--model", required=True, help="a work directory, a hub name or a model's folder")
    add("--output", help=".gif, .webp, .mp4, .mov, .webm or a folder (default: morph.gif)")
    add("--interpolator", help="default: a run's learned one, slerp for diffusion, else linear")
    add = parser.add_argument_group("pictures").add_argument
    add("--frames", type=int, default=16, help="how many in all (default: 16)")
    add("--fps", type=float, default=12, help="frames a second (default: 12)")
    add("--even_speed", action="store_true", help="place the frames at equal LPIPS steps")
    add("--loop", action="store_true", help="return from the last picture to the first")
    add("--image_size", type=int, default=512, help="a hub model's longest side (default: 512)")
    add = parser.add_argument_group("graphs").add_argument
    add("--at", metavar="TIME", help="write the edges at this time as CSV (default: to the screen)")
    return parser


def _pictures(flags: argparse.Namespace) -> None:
    from interp_jax.comparison.morphing import morph_frames
    from interp_jax.comparison.movies import frame_writer

    output = flags.output or "morph.gif"
    if Path(output).resolve() in [Path(picture).resolve() for picture in flags.inputs]:
        raise InputError(f"{output} is one of the pictures; choose another --output")
    write = frame_writer(output, flags.fps)
    names = ("frames", "interpolator", "even_speed", "loop", "image_size")
    options = {name: getattr(flags, name) for name in names}
    frames = morph_frames(flags.model, flags.inputs, progress=True, **options)
    write(frames)
    print(f"{len(frames)} frames, {frames.shape[2]} wide and {frames.shape[1]} high: {output}")


def _edges(flags: argparse.Namespace) -> None:
    from interp_jax.comparison.edges_at import edges_at

    if flags.output and Path(flags.output).exists():
        raise InputError(f"{flags.output} exists, and may be your data; choose another --output")
    edges = edges_at(flags.model, flags.at, flags.inputs, interpolator=flags.interpolator)
    edges.to_csv(flags.output or sys.stdout, index=False, float_format="%.4f")
    print(f"{len(edges):,} edges, by {edges.attrs['note']}", file=sys.stderr)


def main(argv: Sequence[str] | None = None) -> None:
    flags = _parser().parse_intermixed_args(argv)
    with cli.one_line_errors(), warnings.catch_warnings():
        warnings.showwarning = lambda message, *_, **__: print(f"note: {message}", file=sys.stderr)
        (_pictures if flags.at is None else _edges)(flags)


if __name__ == "__main__":
    cli.cache_compilations()
    main()
