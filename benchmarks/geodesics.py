"""Time to reach stochman's geodesic energy: `python benchmarks/geodesics.py`.

Needs torch, stochman and an idle machine: torch's threads slow down badly on shared cores.

Both sides get the same decoder weights, the same batch of ends and the 20 points at which stochman
measures a path. stochman runs with its defaults. Ours gets just enough iterations to bring its
mean energy down to stochman's, both at those points and at four times as many, so that it gains
nothing from what lies between the points.
"""

import argparse
import itertools
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from timing import race

SEGMENTS, REFINEMENT, MOST_ITERATIONS = 19, 4, 200


class Case(NamedTuple):
    """Builders, not decoders, so that each rival's process imports only its own library."""

    name: str
    jax_decoder: Callable[[], Callable[[Any], Any]]
    torch_decoder: Callable[[], Callable[[Any], Any]]
    ends: np.ndarray  # (2, paths, D)


def mlp_layers(dim: int) -> list[tuple[np.ndarray, np.ndarray]]:
    rng = np.random.default_rng(dim)
    return [
        (np.float32(rng.normal(size=(m, n)) * np.sqrt(2 / m)), np.float32(0.1 * rng.normal(size=n)))
        for m, n in itertools.pairwise([dim, 256, 512, 784])
    ]


def jax_mlp(dim: int) -> Callable[[Any], Any]:
    import jax

    def decode(layers: Any, z: Any) -> Any:
        for matrix, bias in layers[:-1]:
            z = jax.numpy.tanh(z @ matrix + bias)
        return jax.nn.sigmoid(z @ layers[-1][0] + layers[-1][1])

    return jax.tree_util.Partial(decode, jax.device_put(mlp_layers(dim)))


def torch_mlp(dim: int) -> Callable[[Any], Any]:
    import torch

    layers = [tuple(map(torch.from_numpy, layer)) for layer in mlp_layers(dim)]

    def decode(z: Any) -> Any:
        for matrix, bias in layers[:-1]:
            z = torch.tanh(torch.addmm(bias, z, matrix))
        return torch.sigmoid(torch.addmm(layers[-1][1], z, layers[-1][0]))

    return decode


def mlp_case(dim: int, paths: int) -> Case:
    ends = np.float32(np.random.default_rng(1).normal(size=(2, paths, dim)))
    return Case(f"MLP, D = {dim}", partial(jax_mlp, dim), partial(torch_mlp, dim), ends)


def jax_cnn(workdir: str) -> Callable[[Any], Any]:
    import interp_jax

    return interp_jax.load(workdir).decode


def torch_cnn(variables: Any, shape: tuple[int, int, int], dim: int) -> Callable[[Any], Any]:
    import torch
    from torch_cnn_vae import TorchVae, torch_layout

    model = TorchVae(shape, dim).eval().requires_grad_(False)
    weights = torch_layout(variables["params"], variables["batch_stats"])
    model.load_state_dict({**model.state_dict(), **weights})
    model.to(memory_format=torch.channels_last)
    return lambda z: (model.decode(z).permute(0, 2, 3, 1).flatten(1) + 1) / 2


def cnn_case(workdir: str, paths: int) -> Case:
    """A trained run's decoder, between the ends of its test triplets."""
    import jax
    import torch

    import interp_jax
    from interp_jax.data.triplets import sample_triplets

    run = interp_jax.load(workdir)
    data, dim = run.read_data(), run.config.model.latent_dim
    items = sample_triplets(data, "test", paths, 0).items
    ends = np.stack([run.encode(data.x[items[:, end]]) for end in (0, 2)])
    peer = partial(torch_cnn, jax.device_get(run.decode.args[0]), data.x.shape[1:], dim)
    ours = np.reshape(run.decode(ends[0]), (paths, -1))
    np.testing.assert_allclose(peer()(torch.from_numpy(ends[0])), ours, atol=1e-4)
    return Case(f"CNN, D = {dim}", partial(jax_cnn, workdir), peer, ends)


def stochman_solver(case: Case) -> Callable[[], Any]:
    import torch
    from stochman.manifold import EmbeddedManifold

    decode = case.torch_decoder()

    class Manifold(EmbeddedManifold):
        def embed(self, points: Any, jacobian: bool = False) -> Any:
            return decode(points.flatten(0, 1)).reshape(*points.shape[:2], -1)

    return lambda: Manifold().connecting_geodesic(*torch.from_numpy(case.ends))[0]


def our_solver(case: Case, **options: Any) -> Callable[..., Any]:
    import jax

    from interp_jax import geometry

    solve = partial(geometry.geodesic, case.jax_decoder(), *case.ends, **options)
    return lambda **more: jax.block_until_ready(solve(**more))


def subdivided(points: np.ndarray) -> np.ndarray:
    shares = np.arange(REFINEMENT, dtype=np.float32)[:, None] / REFINEMENT
    between = points[:, :-1, None] + shares * np.diff(points, axis=1)[:, :, None]
    return np.concatenate([between.reshape(len(points), -1, points.shape[-1]), points[:, -1:]], 1)


def compare(case: Case, rounds: int) -> None:
    import torch

    decode = case.torch_decoder()

    def energies(dense: np.ndarray) -> np.ndarray:
        """At the 20 points and at all of them, (2, paths). The peer's decoder scores both sides."""
        outputs = decode(torch.from_numpy(dense).flatten(0, 1)).reshape(*dense.shape[:2], -1)
        steps = [np.diff(outputs.numpy()[:, ::stride], axis=1) for stride in (REFINEMENT, 1)]
        return np.array([s.shape[1] / 2 * np.sum(s**2, axis=(1, 2)) for s in steps])

    curve = stochman_solver(case)()
    target = energies(curve(torch.linspace(0, 1, SEGMENTS * REFINEMENT + 1)).detach().numpy())
    solve = our_solver(case, segments=SEGMENTS)

    def our_energies(**options: Any) -> np.ndarray:
        return energies(subdivided(np.asarray(solve(**options).points)))

    iterations = 0
    while ((reached := our_energies(max_iterations=iterations)).mean(1) > target.mean(1)).any():
        if iterations >= MOST_ITERATIONS:
            print(f"{case.name}: stochman's energy was not reached in {iterations} iterations")
            return
        iterations += 1 + iterations // 4

    rivals = {
        "stochman": partial(stochman_solver, case),
        "ours, to its energy": partial(
            our_solver, case, segments=SEGMENTS, max_iterations=iterations
        ),
        "ours, default limits": partial(our_solver, case, segments=SEGMENTS),
    }
    timings = race(rivals, rounds)
    print(f"{case.name}, {target.shape[1]} paths; {iterations} iterations reach stochman's energy")
    for (name, timing), energy in zip(
        timings.items(), (target, reached, our_energies()), strict=True
    ):
        print(
            f"  {name:<22}{timing.warm_seconds:7.3f} s"
            f"{timings['stochman'].warm_seconds / timing.warm_seconds:6.1f}x"
            f"{timing.cold_seconds:6.1f} s cold"
            f"  energy {energy[0].mean():.2f}, subdivided {energy[1].mean():.2f},"
            f" no higher on {np.sum(energy[0] <= target[0])} paths",
            flush=True,
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--dims", type=int, nargs="+", default=[2, 32, 512])
    parser.add_argument("--runs", nargs="+", help="work directories of CNN-VAEs, to use instead")
    parser.add_argument("--paths", type=int, default=16)
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()

    if arguments.runs:
        cases = [partial(cnn_case, workdir) for workdir in arguments.runs]
    else:
        cases = [partial(mlp_case, dim) for dim in arguments.dims]
    for case in cases:
        compare(case(arguments.paths), arguments.rounds)
    many = cases[-1](100)
    timing = race({"ours": partial(our_solver, many, max_iterations=2)}, rounds=1)["ours"]
    print(f"{many.name}, 100 paths of 32 segments: {timing.peak_megabytes:.0f} MB at the peak")


if __name__ == "__main__":
    main()
