import jax
import jax.numpy as jnp
import numpy as np

from interp_jax import Sequences, evaluate
from interp_jax.experiment.precompile import compiling_interpolators
from interp_jax.experiment.workdir import Experiment
from interp_jax.interpolate import normalised


def test_scoring_finds_the_interpolators_compiled(tiny_config, spots):
    data, config = Sequences(**spots()), tiny_config({"model.latent_dim": 13})
    with compiling_interpolators(Experiment(config, data.summary(), ""), data):
        pass

    def compiled_only(z1, z2, lam):
        with jax.no_tracing():
            return normalised(z1, z2, lam)

    def encode(x):
        return jnp.asarray(np.reshape(x, (len(x), -1))[:, :13])

    results = evaluate(encode, None, data, interpolators={"normalised": compiled_only}, triplets=9)
    assert results.methods == ["normalised"]
