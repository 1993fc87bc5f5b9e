"""One training step of the CNN-VAE, ours against PyTorch's: `python benchmarks/cnn_step.py`.

Both sides draw a batch from uint8 images, sample the latent, and take an Adam step.
"""

import argparse
from collections.abc import Callable
from functools import partial

import numpy as np
from timing import print_race, race

KL_WEIGHT, LEARNING_RATE, STEPS = 2.5e-4, 5e-4, 20


def images(shape: tuple[int, int, int], count: int = 200) -> np.ndarray:
    return np.random.default_rng(0).integers(0, 256, (count, *shape), np.uint8)


def disagreement(shape: tuple[int, int, int], batch: int, latent_dim: int) -> dict[str, float]:
    """Relative differences between the two models, given the same weights, images and noise."""
    import jax
    import torch
    from torch_cnn_vae import TorchVae, torch_layout

    from interp_jax.distributions.gaussian import standard_normal
    from interp_jax.models.cnn_vae import CnnVae
    from interp_jax.models.networks import Network
    from interp_jax.objectives.elbo import batch_elbo
    from interp_jax.shard import whole_batch

    x = images(shape, batch)
    keys = jax.random.split(jax.random.key(1), batch)
    noise = np.array(standard_normal(keys, (latent_dim,)))
    model, shard = CnnVae(Network(shape), latent_dim), whole_batch(batch)

    def both(bound: CnnVae) -> tuple[jax.Array, jax.Array]:
        loss = batch_elbo(bound, x, keys, shard, KL_WEIGHT)["loss"]
        return loss, bound.decode(bound.posterior(x, shard).mean, shard)

    variables = jax.jit(partial(model.init, method=both))(jax.random.key(0))

    def forward(params: dict) -> tuple[jax.Array, jax.Array]:
        return model.apply({**variables, "params": params}, method=both, mutable=True)[0]

    (loss, decoded), grads = jax.jit(jax.value_and_grad(forward, has_aux=True))(variables["params"])

    # float64, so that what is left is our rounding alone.
    peer = TorchVae(shape, latent_dim).double()
    peer.load_state_dict({**peer.state_dict(), **torch_layout(variables["params"])})
    peer_x = torch.from_numpy(x).permute(0, 3, 1, 2).double() / 127.5 - 1
    peer_loss = peer(peer_x, torch.from_numpy(noise), KL_WEIGHT)
    peer_loss.backward()
    peer_decoded = (peer.decode(peer.encode(peer_x)[0]).permute(0, 2, 3, 1) + 1) / 2

    def relative(ours: object, theirs: torch.Tensor) -> float:
        truth = theirs.detach().numpy()
        # The floor is for gradients that are zero in exact arithmetic.
        return float(np.linalg.norm(np.asarray(ours) - truth) / max(np.linalg.norm(truth), 1e-4))

    gradients = torch_layout(grads)
    return {
        "loss": relative(loss, peer_loss),
        "pixels": relative(decoded, peer_decoded),
        "gradients": max(relative(gradients[name], p.grad) for name, p in peer.named_parameters()),
    }


def ours(shape: tuple[int, int, int], batch: int, latent_dim: int) -> Callable[[], None]:
    import optax
    from jax_steps import training_steps

    from interp_jax.models.cnn_vae import CnnVae
    from interp_jax.models.networks import Network
    from interp_jax.objectives.elbo import Elbo, elbo

    objective = elbo(
        CnnVae(Network(shape), latent_dim), Elbo(batch, KL_WEIGHT), optax.adam(LEARNING_RATE)
    )
    return training_steps(objective, {"items": images(shape)}, STEPS)


def pytorch(
    shape: tuple[int, int, int], batch: int, latent_dim: int, compiled: bool
) -> Callable[[], None]:
    import torch
    from torch_cnn_vae import TorchVae

    data = torch.from_numpy(images(shape))
    model = TorchVae(shape, latent_dim).to(memory_format=torch.channels_last)
    optimiser = torch.optim.Adam(model.parameters(), LEARNING_RATE, fused=True)
    loss = torch.compile(model) if compiled else model

    def work() -> None:
        for _ in range(STEPS):
            x = data[torch.randint(len(data), (batch,))].permute(0, 3, 1, 2) / 127.5 - 1
            optimiser.zero_grad()
            loss(x, torch.randn(batch, latent_dim), KL_WEIGHT).backward()
            optimiser.step()

    return work


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sizes", type=int, nargs="+", default=[64, 128])
    parser.add_argument("--batch", type=int, default=40)
    parser.add_argument("--latent_dim", type=int, default=512)
    parser.add_argument("--compile", action="store_true", help="also time torch.compile")
    flags = parser.parse_args()
    for size in flags.sizes:
        case = ((size, size, 3), flags.batch, flags.latent_dim)
        rivals = {"interp_jax": partial(ours, *case), "PyTorch": partial(pytorch, *case, False)}
        if flags.compile:
            rivals["PyTorch, compiled"] = partial(pytorch, *case, True)
        print_race(f"{size} x {size}, batch {flags.batch}", race(rivals, rounds=5), STEPS)
        print("  relative differences:", disagreement(*case))


if __name__ == "__main__":
    main()
