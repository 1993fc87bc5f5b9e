"""A whole `compare_models` of SD-VAE, beside a batched loop over diffusers and `lpips`."""

from argparse import Namespace
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import interp_jax
from benchmarks.peers.pretrained import import_torchvision
from benchmarks.race import Contest, Rival, both_ways
from benchmarks.worker import Entrant
from interp_jax.comparison.protocol import compare_models
from interp_jax.data.sequences import Sequences
from interp_jax.data.triplets import sample_triplets

_MODEL, _TRIPLETS = "stabilityai/sd-vae-ft-mse", 24


def ours(data: Sequences, precision: str) -> Entrant:
    """It also computes what the peer does not: SSIM, flow, the look-up and the codes' scores."""
    import_torchvision()  # diffusers imports it wherever it is installed
    model = interp_jax.pretrained(_MODEL, precision=precision)
    # Each call makes its own LPIPS, so that no features are kept from the call before.
    score = partial(compare_models, {"sd": model}, data, triplets=_TRIPLETS, examples=0)

    def answer(comparison: Any) -> dict[str, Any]:
        rows = comparison.models["sd"].scores.items()
        return {f"{row}/{metric}": own[metric] for row, own in rows for metric in own}

    return Entrant(score, answer)


def _contest(precision: str, name: str) -> Contest:
    data, half = interp_jax.load_data(image_size=64, max_objects=4), precision == "bfloat16"
    drawn = sample_triplets(data, "test", _TRIPLETS, 0)
    triplets = {"items": drawn.items, "lam": drawn.lam}
    peers = both_ways("diffusers", "peers.pretrained:comparison", _MODEL, data.x, triplets, half)
    own = Rival("comparison:ours", (data, precision))
    return Contest(name, own, peers, rounds=1, tolerance=2e-2 if half else 2e-4)


def contests(flags: Namespace, scratch: Path) -> dict[str, Callable[[str], Contest]]:
    has_bfloat16 = "_bf16" in Path("/proc/cpuinfo").read_text()
    return {
        f"Comparison, SD-VAE and LPIPS, 64 x 64, {_TRIPLETS} triplets, {p}": partial(_contest, p)
        for p in ["float32"] + ["bfloat16"] * has_bfloat16
    }
