"""Compiles the interpolators while the model trains, as they do not depend on its weights."""

import concurrent.futures
import contextlib
import math
from collections.abc import Iterator

import jax
import jax.numpy as jnp
import numpy as np

from interp_jax.data.sequences import Sequences
from interp_jax.evaluation.batches import Batches, full_precision
from interp_jax.evaluation.codes import Interpolator
from interp_jax.experiment.run import run_of
from interp_jax.experiment.workdir import Experiment
from interp_jax.interpolate import INTERPOLATORS


@contextlib.contextmanager
def compiling_interpolators(experiment: Experiment, data: Sequences) -> Iterator[None]:
    """Works in a thread, and waits for it at the end. A failure is left for scoring to meet.

    The interpolators take longer to compile than the model, and compiling leaves cores idle.
    """
    run = run_of(experiment, {})

    def call(interpolator: Interpolator) -> None:
        shape = Batches.of(data).size, math.prod(run.model.latent_shape)
        z, lam = (jnp.asarray(np.ones(own, np.float32)) for own in (shape, shape[:1]))
        with full_precision():
            interpolator(z, z, lam)

    # Several hosts must all start their programs in one order.
    wanted = data.known_t is not None and jax.process_count() == 1
    pool = concurrent.futures.ThreadPoolExecutor(1)
    try:
        for name, interpolator in run.interpolators.items():
            if wanted and name in INTERPOLATORS:
                pool.submit(call, interpolator)
        yield
        pool.shutdown()
    finally:
        pool.shutdown(cancel_futures=True)
