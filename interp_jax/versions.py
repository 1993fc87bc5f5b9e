"""Releases of dependencies that give wrong answers."""

import jax
import jaxlib

from interp_jax.errors import InputError


def refuse_faulty_jaxlib() -> None:
    """Installing `jax[cuda13]` or `jax[tpu]` by itself can bring in the release that we exclude."""
    if jaxlib.__version__ == "0.10.2" and jax.default_backend() == "cpu":
        raise InputError(
            "jaxlib 0.10.2 gives wrong results on a CPU, from a jitted and vmapped product and "
            "sum; run pip install jaxlib==0.10.1"
        )
