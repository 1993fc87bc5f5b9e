"""PyTorch modules in `evaluate`."""

import re
from pathlib import Path

import numpy as np
import pytest

from interp_jax import InputError, Sequences, evaluate

torch = pytest.importorskip("torch")

MIDPOINT = {"mine": lambda z1, z2, lam: (torch.from_numpy(z1) + torch.from_numpy(z2)) / 2}


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_tensors_that_need_gradients_are_scored_as_a_plain_loop_does(spots, dtype):
    data = Sequences(**spots())
    gain = torch.nn.Parameter(torch.ones((), dtype=dtype))
    results = evaluate(
        lambda x: gain * torch.from_numpy(x).permute(0, 3, 1, 2).to(dtype),
        lambda z: gain * torch.from_numpy(z).permute(0, 2, 3, 1).to(dtype),
        data,
        interpolators=MIDPOINT,
        triplets=30,
    )
    first, middle, last = (data.x[items] / 127.5 for items in results.triplets.items.T)
    expected = (((first + last) / 2 - middle) ** 2).mean((1, 2, 3))
    tolerance = 1e-6 if dtype == torch.float32 else 2e-3
    assert results.scores["mine"]["mse"] == pytest.approx(expected, abs=tolerance)


@pytest.mark.parametrize(
    ("decode", "message"),
    [
        (lambda z: z.permute(0, 3, 1, 2), "channels last"),
        (lambda z: torch.logit(z, 1e-3), r"floats in \[0, 1\]"),
        (lambda z: {"reconstruction": z}, "decode returned a dict"),
        (lambda z: None, "decode returned a NoneType"),
        (lambda z: torch.distributions.Normal(z, 1), "decode returned a Normal"),
    ],
)
def test_a_wrong_output_is_refused_with_the_cause(spots, decode, message):
    with pytest.raises(InputError, match=message):
        evaluate(torch.from_numpy, lambda z: decode(torch.from_numpy(z)), Sequences(**spots()))


def test_the_pythae_example_in_the_docs_learns_and_is_scored():
    pytest.importorskip("pythae")
    page = (Path(__file__).parent.parent / "docs" / "own-model.md").read_text()
    names = {}
    exec(re.search(r"```python\n(.*?)```", page, re.DOTALL)[1], names)
    results, data = names["results"], names["data"]
    middles = data.x[results.triplets.items[:, 1]] / 255
    with torch.no_grad():
        codes = names["model"].encoder(torch.tensor(middles).float().permute(0, 3, 1, 2)).embedding
        decoded = names["model"].decoder(codes).reconstruction.permute(0, 2, 3, 1).numpy()
    errors = 4 * np.mean((decoded - middles) ** 2, (1, 2, 3))
    assert results.scores["reconstruction"]["mse"] == pytest.approx(errors, rel=1e-3)
    assert errors.mean() < 4 * middles.var()
    assert "eased" in str(results)
