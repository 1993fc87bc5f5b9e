"""A training step of the graph VAE, on cit-HepPh: the paper's graph, or its most active papers."""

from argparse import Namespace
from collections.abc import Callable
from functools import partial
from pathlib import Path

from benchmarks.race import COMPILED, Contest
from benchmarks.steps import step_contest
from interp_jax.config import load_config, override
from interp_jax.data.readers import citation
from interp_jax.data.readers.registry import read_data
from interp_jax.data.readers.temporal_edges import cut, sliced, with_snapshots
from interp_jax.data.sequences import Sequences

PAPER_NODES = 661


def citations(flags: Namespace) -> Path:
    return Path(flags.citations).resolve() if flags.citations else citation.download()


def _flops(nodes: int, batch: int, triplets: int, width: int = 512) -> int:
    """Of the dense layers and the logits, forwards and back, as if no node were isolated."""
    layers = 5 * batch + 11 * triplets
    return 6 * nodes * width * (layers * width + (batch + triplets) * nodes // 2)


def _contest(flags: Namespace, loss: str, nodes: int, triplets: int, name: str) -> Contest:
    changes = {"data.path": str(citations(flags)), "iat.loss": loss, "iat.batch_size": triplets}
    config = override(load_config("citation"), changes)
    peers = {"dense PyTorch": "graphs:dense_loss", "PyTorch Geometric": "graphs:sparse_loss"}
    flops = _flops(nodes, config.train.batch_size, triplets * (loss != "none"))
    if nodes == PAPER_NODES:
        data, steps = read_data(config.data, 0), 4 if loss == "none" else 1
        return step_contest(name, config, data, steps, peers, least_flops=flops)
    events, _ = citation.dated_citations(citations(flags))
    data = Sequences(**with_snapshots(sliced(cut(events, nodes, "active")[0], 200, 0, True, "")))
    contest = step_contest(name, config, data, 1, peers, rounds=1, least_flops=flops)
    # For all to fit in 24 GB, most dense peers (the slower) sit out.
    kept = ["PyTorch Geometric", "PyTorch Geometric" + COMPILED]
    kept += ["dense PyTorch"] * (loss == "none")
    return contest._replace(peers={peer: contest.peers[peer] for peer in kept})


def contests(flags: Namespace, scratch: Path) -> dict[str, Callable[[str], Contest]]:
    build = partial(partial, _contest, flags)
    return {
        "Graph step, plain, 661 nodes": build("none", PAPER_NODES, 20),
        "Graph step, mlp_decode on 20 triplets, 661 nodes": build("mlp_decode", PAPER_NODES, 20),
        "Graph step, plain, 6,600 nodes": build("none", 6600, 20),
        "Graph step, mlp_decode on 2 triplets, 6,600 nodes": build("mlp_decode", 6600, 2),
    }
