"""Train a model, then score how well its latent space interpolates."""

import argparse
from collections.abc import Sequence

from interp_jax.config import flatten, load_config, override
from interp_jax.errors import InputError
from interp_jax.experiment import cli

_EXAMPLES = """examples:
  python -m interp_jax.main --config=configs/quickstart.py
  python -m interp_jax.main --config=configs/images.py:small --config.data.path=my_photos/
  python -m interp_jax.main --workdir=runs/mine --eval_only --config.eval.split=validation

Any setting can be changed with --config.KEY=VALUE; --print_config lists them."""


def _parser() -> argparse.ArgumentParser:
    parser = cli.parser("main", __doc__, _EXAMPLES)
    add = parser.add_argument
    add("--config", metavar="FILE[:small]", help="a config file (default: the one in --workdir)")
    add("--workdir", help="where the run is kept (default: runs/<config>-<hash of its settings>)")
    add("--eval_only", action="store_true", help="score the latest checkpoint without training")
    add("--print_config", action="store_true", help="print every setting and stop")
    cli.add_host_flags(parser)
    return parser


def main(argv: Sequence[str] | None = None) -> None:
    flags, rest = _parser().parse_known_args(argv)
    with cli.one_line_errors():
        overrides = cli.config_overrides(rest)
        if flags.config:
            config = load_config(flags.config)
        elif flags.workdir:
            from interp_jax.experiment.workdir import read_experiment
            from interp_jax.files import locate

            config = read_experiment(locate(flags.workdir)).config
        else:
            raise InputError("give a config, such as --config=configs/quickstart.py")
        config = override(config, overrides)
        if flags.print_config:
            print(*(f"{key} = {value!r}" for key, value in flatten(config).items()), sep="\n")
            return

        cli.join_hosts(flags)
        # Imported late, so that --help and a mistyped setting do not wait for JAX.
        from interp_jax.experiment.job import train_and_evaluate
        from interp_jax.training import hosts

        results = train_and_evaluate(config, flags.workdir, eval_only=flags.eval_only)
        if hosts.is_lead():
            print(f"\n{results}\n\nreport: {results.folder}/report.html")


if __name__ == "__main__":
    cli.cache_compilations()
    main()
