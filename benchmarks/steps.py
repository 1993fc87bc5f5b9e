"""Our side of a training step: the very function that the training loop calls."""

import functools
import itertools
from typing import Any
from unittest import mock

import jax
import numpy as np
from flax.traverse_util import flatten_dict
from ml_collections import ConfigDict

from benchmarks import draws
from benchmarks.race import Contest, Rival, both_ways
from benchmarks.worker import Entrant
from interp_jax import inversion
from interp_jax.config import flatten
from interp_jax.data.sequences import Sequences
from interp_jax.distributions import gaussian
from interp_jax.experiment import assembly
from interp_jax.nn.shard import DEVICE_AXIS
from interp_jax.objectives.objective import Objective
from interp_jax.training.step import initial_state, make_advance, no_sums, replicate


def noise_images(shape: tuple[int, int, int], count: int = 400) -> np.ndarray:
    return np.random.default_rng(0).integers(0, 256, (count, *shape), np.uint8)


def noise_sequences(shape: tuple[int, int, int]) -> Sequences:
    """Ten objects. A step takes as long on noise as on pictures."""
    x = noise_images(shape)
    return Sequences(x, np.arange(len(x)), np.arange(len(x)) % 10)


def loss_and_gradients(objective: Objective, variables: Any, data: Any) -> dict[str, np.ndarray]:
    """With `draws` for random numbers."""

    def normal(key: Any, shape: tuple[int, ...]) -> jax.Array:
        return jax.numpy.asarray(draws.normal(shape))

    def randint(key: Any, shape: tuple[int], low: int, high: Any) -> jax.Array:
        return jax.numpy.asarray(draws.integers(*shape)) % high

    def loss(params: Any, data: Any) -> jax.Array:
        def device(step: jax.Array) -> jax.Array:
            arguments = ({**variables, "params": params}, data, jax.random.key(0), step)
            return objective.loss(*arguments)[0]["loss"]

        return jax.vmap(device, axis_name=DEVICE_AXIS)(np.array([10**6]))[0]

    fixed = {"normal": normal, "randint": randint, "bernoulli": lambda key, p: p > 0.5}
    with (
        mock.patch.multiple(jax.random, **fixed),
        mock.patch.object(gaussian, "normal", normal),
        mock.patch.dict(inversion.PRIOR_DRAWS, gaussian=normal),
    ):
        value, gradients = jax.jit(jax.value_and_grad(loss))(variables["params"], data)
    return jax.device_get({"loss": value, **flatten_dict(gradients, sep="/")})


def ours(config: ConfigDict, summary: dict[str, Any], visible: Any, steps: int) -> Entrant:
    objective = assembly.build_objective(config, summary)
    data, key = replicate((visible, jax.random.key(0)))
    state = replicate(jax.jit(functools.partial(initial_state, objective))(data, key))
    first = jax.tree.map(np.array, state.variables)
    advance, sums, starts = make_advance(objective), no_sums(objective), itertools.count(0, steps)

    def work() -> None:
        nonlocal state
        start = next(starts)
        state, _ = jax.block_until_ready(advance(state, sums, data, key, start, start + steps))

    return Entrant(work, lambda _: loss_and_gradients(objective, first, visible))


def plain(tree: Any) -> Any:
    """Dictionaries of NumPy arrays, which a peer can take without importing anything of ours."""
    arrays = jax.device_get(tree)
    if isinstance(arrays, dict):
        return {name: plain(value) for name, value in arrays.items()}
    if isinstance(arrays, np.ndarray):
        return arrays
    return {k: v for k, v in vars(arrays).items() if isinstance(v, np.ndarray | int)}


def peer_inputs(config: ConfigDict, data: Sequences) -> tuple[dict[str, Any], Any, Any]:
    """The settings, the first weights and the training data."""
    visible = assembly.training_data(config, data)
    init = jax.jit(assembly.build_objective(config, data.summary()).init)
    return flatten(config), plain(init(visible, jax.random.key(config.seed))), plain(visible)


def step_contest(
    name: str,
    config: ConfigDict,
    data: Sequences,
    steps: int,
    peers: dict[str, str],
    own_steps: int = 0,
    **more: Any,
) -> Contest:
    """`peers` gives each peer's name and its loss, as "module:function" under `peers`.

    A call runs `steps` steps, or on our side `own_steps` if that is given.
    """
    inputs, visible = peer_inputs(config, data), assembly.training_data(config, data)
    rivals: dict[str, Rival] = {}
    for peer, loss in peers.items():
        rivals |= both_ways(peer, "peers.training:steps", loss, *inputs, steps, units=steps)
    own_steps = own_steps or steps
    own = Rival("steps:ours", (config, data.summary(), visible, own_steps), own_steps)
    # An input of a LeakyReLU that lies within rounding of zero changes a gradient by this much.
    return Contest(name, own, rivals, **{"tolerance": 5e-2, **more})
