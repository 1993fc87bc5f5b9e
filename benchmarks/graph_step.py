"""One training step of the graph VAE, ours against dense PyTorch's and PyTorch Geometric's.

python benchmarks/graph_step.py [--data FOLDER_OF_CIT_HEPPH] [--nodes 6600]

Without --nodes the graph is the paper's; with it, that many of cit-HepPh's most active papers.
"""

import argparse
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from timing import print_race, race

BATCH, LEARNING_RATE = 10, 5e-4


def graphs(folder: str, nodes: int | None) -> Any:
    from interp_jax import load_config
    from interp_jax.config import override
    from interp_jax.data import citation
    from interp_jax.data.readers import read_data
    from interp_jax.data.temporal_edges import cut, to_sequences

    if nodes is None:
        return read_data(override(load_config("citation"), {"data.path": folder}).data, 0).x
    events, _ = citation.dated_citations(Path(folder) if folder else citation.download())
    return to_sequences(cut(events, nodes, "active")[0], 200, 0, True, "")["x"]


def initial_params(model: Any, x: Any) -> Any:
    import jax

    return jax.jit(partial(model.init, method="exercise"))(jax.random.key(0), x[:1])["params"]


def disagreement(x: Any, width: int, mode: str) -> dict[str, float]:
    """Relative differences from the peer, given the same weights, snapshots and noise."""
    import jax
    import torch
    from torch_graph_vae import TorchGraphVae, torch_layout

    from interp_jax.distributions.gaussian import standard_normal
    from interp_jax.models.graph_vae import GraphVae
    from interp_jax.objectives.elbo import batch_elbo
    from interp_jax.shard import whole_batch

    model = GraphVae(x.nodes, width, 0, width)
    # Larger than at the start of training, so that the logits are not all near zero.
    params = jax.tree.map(lambda weight: 3 * weight, initial_params(model, x))
    keys = jax.random.split(jax.random.key(0), len(x))
    noise = np.array(standard_normal(keys, (x.nodes, width)))

    def loss(params: Any, x: Any) -> jax.Array:
        arguments = (x, keys, whole_batch(len(x)), x.nodes**-2)
        return model.apply({"params": params}, *arguments, method=batch_elbo)["loss"]

    value, gradients = jax.jit(jax.value_and_grad(loss))(params, x)
    peer = TorchGraphVae(params, torch.tensor(np.stack([x.senders, x.receivers])).long(), mode)
    peer_loss = peer(torch.tensor(x.present), torch.from_numpy(noise), x.nodes**-2)
    peer_loss.backward()
    theirs = {name: weight.grad for name, weight in peer.weights.items()}
    gaps = [(g - theirs[name]).norm() / g.norm() for name, g in torch_layout(gradients).items()]
    return {"loss": abs(float(value) / peer_loss.item() - 1), "gradients": float(max(gaps))}


def ours(folder: str, nodes: int | None, steps: int) -> Callable[[], None]:
    import optax
    from jax_steps import training_steps

    from interp_jax.models.graph_vae import GraphVae
    from interp_jax.objectives.elbo import Elbo, elbo

    x = graphs(folder, nodes)
    objective = elbo(GraphVae(x.nodes), Elbo(BATCH, x.nodes**-2), optax.adam(LEARNING_RATE))
    return training_steps(objective, {"items": x}, steps)


def pytorch(file: str, mode: str, compiled: bool, steps: int) -> Callable[[], None]:
    import torch
    from torch_graph_vae import TorchGraphVae

    stored = torch.load(file, weights_only=True)
    model, present = TorchGraphVae(stored["params"], stored["edges"], mode), stored["present"]
    optimiser = torch.optim.Adam(model.parameters(), LEARNING_RATE, fused=True)
    if compiled:
        model.sparse_gcn = torch.compiler.disable(model.sparse_gcn)  # it cannot trace CSR tensors
    loss = torch.compile(model) if compiled else model

    def work() -> None:
        for _ in range(steps):
            batch = present[torch.randint(len(present), (BATCH,))]
            optimiser.zero_grad()
            loss(batch, torch.randn(BATCH, model.nodes, 512), model.nodes**-2).backward()
            optimiser.step()

    return work


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", default="", help="the folder of SNAP's files (default: download)")
    parser.add_argument("--nodes", type=int)
    parser.add_argument("--compile", action="store_true", help="also time torch.compile")
    flags = parser.parse_args()

    import jax
    import torch

    from interp_jax.models.graph_vae import GraphVae

    x, steps = graphs(flags.data, flags.nodes), 1 if flags.nodes else 8
    with tempfile.NamedTemporaryFile() as file:
        arrays = {
            "params": initial_params(GraphVae(x.nodes), x),
            "edges": np.stack([x.senders, x.receivers]).astype(np.int64),
            "present": x.present,
        }
        torch.save(jax.tree.map(lambda array: torch.tensor(np.array(array)), arrays), file.name)
        rivals = {"interp_jax": partial(ours, flags.data, flags.nodes, steps)}
        for mode in ("dense", "geometric"):
            for compiled in (False, True)[: 1 + flags.compile]:
                name = f"PyTorch {mode}{', compiled' * compiled}"
                rivals[name] = partial(pytorch, file.name, mode, compiled, steps)
        print_race(f"{x.nodes} nodes, {len(x.senders)} edges", race(rivals, rounds=5), steps)
    for mode in ("dense", "geometric"):
        print(f"relative differences from {mode}:", disagreement(x[20::80], 512, mode))


if __name__ == "__main__":
    main()
