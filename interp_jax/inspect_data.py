"""Show what a path is read as, with a contact sheet, before any training."""

from collections.abc import Sequence
from os import PathLike
from typing import TYPE_CHECKING, Any

from ml_collections import ConfigDict

from interp_jax.config import load_config, override
from interp_jax.experiment import cli

if TYPE_CHECKING:
    from interp_jax.data.sequences import Sequences

_EXAMPLES = """examples:
  python -m interp_jax.inspect_data my_photos/
  python -m interp_jax.inspect_data frames.csv --config.data.split_by=object
  python -m interp_jax.inspect_data co3d/ --config=configs/co3d.py:small"""


def load_data(path: str | PathLike[str] = "", *, seed: int = 0, **settings: Any) -> "Sequences":
    """Reads a folder or a file just as a run would.

    Args:
        path: the data, in any form that docs/data.md or docs/edge-lists.md describes. Without
            it, the bundled stand-in chairs are read.
        seed: draws the split.
        **settings: any keys under `data`, such as `image_size=64` or `split_by="object"`. Data
            other than images needs a `kind`: "edges", "arrays", "counts", "mnist" or "citation".

    Returns:
        The items with their t, group and split. Its `left_out` and `notes` say what was not used
        and how the rest was read.

    Example:
        >>> import interp_jax
        >>> data = interp_jax.load_data(image_size=32, max_objects=2)
        >>> data.x.shape
        (120, 32, 32, 3)
    """
    values = {f"data.{key}": value for key, value in {"path": str(path), **settings}.items()}
    return _read(override(load_config("images" if path else "shapenet"), {"seed": seed, **values}))


def _read(config: ConfigDict) -> "Sequences":
    # Imported late, so that --help and a mistyped setting do not wait for JAX.
    from interp_jax.data.readers.registry import check_settings, read_data

    check_settings(config.data)
    return read_data(config.data, config.seed)


def main(argv: Sequence[str] | None = None) -> None:
    parser = cli.parser("inspect_data", __doc__, _EXAMPLES)
    add = parser.add_argument
    add("path", nargs="?", help="a folder or file (default: the config's data.path)")
    add("--config", metavar="FILE[:small]", default="configs/images.py", help="a config file")
    add("--sheet", metavar="PNG", help="where the contact sheet goes (default: contact_sheet.png)")
    flags, rest = parser.parse_known_args(argv)
    with cli.one_line_errors():
        path = {"data.path": flags.path} if flags.path else {}
        config = override(load_config(flags.config), cli.config_overrides(rest) | path)

        from interp_jax.experiment.checks import check

        check(config)
        data = _read(config)

        from interp_jax.data.readers.folders import CONTACT_SHEET
        from interp_jax.evaluation.question import scorable_triplets
        from interp_jax.report.overview import contact_sheet, overview

        print(overview(data))
        if data.item_kind.viewable:
            sheet = flags.sheet or CONTACT_SHEET
            contact_sheet(data).save(sheet, "png")
            print(f"\ncontact sheet: {sheet}")
        if data.known_t is None:
            return
        # Last, so that data which a run would refuse is shown before the reason.
        triplets = scorable_triplets(data, config.eval.split, config.eval.triplets, config.seed)
        print(f"a run would score {len(triplets.items):,} {config.eval.split} triplets")


if __name__ == "__main__":
    main()
