"""What this machine can do at best, and what it runs."""

import platform
import timeit
from importlib.metadata import version

import jax
import jax.numpy as jnp


def versions() -> str:
    libraries = ", ".join(f"{name} {version(name)}" for name in ("jaxlib", "torch"))
    return f"Python {platform.python_version()}, {libraries}"


def rates() -> tuple[float, float]:
    """Operations a second in a large float32 product, and bytes a second in a large sum."""
    side, length, passes = 2048, 2**26, 10
    matrix, vector, product = jnp.ones((side, side)), jnp.ones(length), jax.jit(jnp.dot)
    add, total = jax.jit(jnp.add, donate_argnums=0), jnp.zeros(length)

    def accumulate() -> None:
        nonlocal total
        total = add(total, vector).block_until_ready()

    seconds = [
        min(timeit.repeat(work, number=1, repeat=passes))
        for work in (lambda: product(matrix, matrix).block_until_ready(), accumulate)
    ]
    return 2 * side**3 / seconds[0], 3 * 4 * length / seconds[1]
