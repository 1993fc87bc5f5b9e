import mmap
from pathlib import Path

import jax
import numpy as np
import pytest

import interp_jax
from interp_jax.interpolate import linear

LIMIT = Path("/proc/sys/vm/max_map_count")


@pytest.mark.skipif(
    not LIMIT.exists() or int(LIMIT.read_text()) > 2**17, reason="needs Linux's usual limit"
)
@pytest.mark.parametrize("entry", ["evaluate", "train_and_evaluate"])
def test_programs_are_forgotten_only_when_memory_maps_run_short(
    entry, spots, tiny_config, tmp_path
):
    traces = []
    bystander = jax.jit(lambda x: traces.append(x) or x + 1)

    def call():
        bystander(1)
        if entry == "evaluate":
            data, options = interp_jax.Sequences(**spots()), {"interpolators": {"linear": linear}}
            interp_jax.evaluate(np.copy, np.copy, data, triplets=3, **options)
        else:
            with pytest.raises(interp_jax.InputError, match="no checkpoint"):
                interp_jax.train_and_evaluate(tiny_config(), tmp_path, eval_only=True)
        bystander(1)

    def maps():
        return Path("/proc/self/maps").read_text().count("\n")

    jax.clear_caches()
    call()
    assert len(traces) == 1
    held = [mmap.mmap(-1, 1) for _ in range(int(LIMIT.read_text()) // 2 - maps() + 100)]
    call()
    del held
    assert len(traces) == 2
