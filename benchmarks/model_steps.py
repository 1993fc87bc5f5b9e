"""Each model's training step, beside pythae's where it has the model.

python benchmarks/model_steps.py [--only vae,vmf] [--networks mlp] [--counts FOLDER]

The CNN is the quickstart's (64 x 64, batch 40) at D = 32. The MLP is that of configs/mnist.py.
pythae has fused Adam and channels-last images, and runs without its Trainer's overhead.
"""

import argparse
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from timing import print_race, race

MODELS = "vae,vmf,hvae,lvae,vlae,dip,mlvae,semi,bigan,gan"
STEPS = {"cnn": 10, "mlp": 100}


def settings(name: str, network: str) -> Any:
    from interp_jax.config import load_config, override

    changes = {
        "model.name": name,
        "model.latent_dim": 32,
        "model.layers": 2 if network == "mlp" else 3,
    }
    return override(load_config("quickstart" if network == "cnn" else "mnist"), changes)


def images(network: str) -> np.ndarray:
    return np.random.default_rng(0).integers(
        0, 256, (400, 64, 64, 3) if network == "cnn" else (400, 28, 28, 1), np.uint8
    )


def steps_of(config: Any, data: Any, steps: int) -> Callable[[], None]:
    from jax_steps import training_steps

    from interp_jax import recipe

    return training_steps(
        recipe.build_objective(config, data.summary()), recipe.training_data(config, data), steps
    )


def ours(name: str, network: str) -> Callable[[], None]:
    from interp_jax import Sequences

    x = images(network)
    group = np.arange(len(x)) % 10
    data = (
        Sequences(x, np.arange(len(x)), group)
        if network == "cnn"
        else Sequences(x, labels={"label": group})
    )
    return steps_of(settings(name, network), data, STEPS[network])


def ours_def(folder: str, latents: str) -> Callable[[], None]:
    from interp_jax.config import load_config, override
    from interp_jax.data.readers import read_data

    config = override(load_config("counts:small"), {"data.path": folder, "model.latents": latents})
    return steps_of(config, read_data(config.data, 0), 5)


def pythae(name: str, network: str) -> Callable[[], None]:
    import torch
    from pythae_models import pythae_model

    config, data = settings(name, network), torch.from_numpy(images(network))
    model = pythae_model(
        name, network, data.shape[1:], config.model.widths, config.model.latent_dim
    )
    optimiser = torch.optim.Adam(model.parameters(), config.train.learning_rate, fused=True)

    def work() -> None:
        for _ in range(STEPS[network]):
            x = data[torch.randint(len(data), (config.train.batch_size,))].permute(0, 3, 1, 2) / 255
            optimiser.zero_grad()
            model({"data": x if network == "cnn" else torch.bernoulli(x)}).loss.backward()
            optimiser.step()

    return work


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default=MODELS)
    parser.add_argument("--networks", default="cnn,mlp")
    parser.add_argument("--counts", help="also time the DEF on these counts")
    flags = parser.parse_args()
    for network in flags.networks.split(","):
        for name in flags.only.split(","):
            rivals = {"interp_jax": partial(ours, name, network)}
            rivals |= {"pythae": partial(pythae, name, network)} if name in ("vae", "vmf") else {}
            print_race(f"{name}, {network}", race(rivals, rounds=3 * len(rivals)), STEPS[network])
    for latents in ("gamma", "poisson", "bernoulli") if flags.counts else ():
        print_race(
            f"def, {latents}",
            race({"interp_jax": partial(ours_def, flags.counts, latents)}, rounds=3),
            5,
        )


if __name__ == "__main__":
    main()
