"""The comparison notebook's cells run, with a small local autoencoder in place of the hub's."""

import json
from pathlib import Path

import pytest
from hub_models import downloaded, tiny_autoencoder

from interp_jax.evaluation.lpips import BACKBONE, LPIPS


@pytest.mark.slow
def test_the_comparison_notebook_runs(tmp_path, monkeypatch):
    pytest.importorskip("IPython")
    downloaded(LPIPS, BACKBONE)
    notebook = json.loads((Path(__file__).parents[2] / "colab/compare_models.ipynb").read_text())
    _install, parameters, *rest = (
        "".join(cell["source"]) for cell in notebook["cells"] if cell["cell_type"] == "code"
    )
    monkeypatch.chdir(tmp_path)
    tiny_autoencoder(tmp_path / "vae")
    small = "IMAGE_SIZE, TRIPLETS, DECODERS, ENCODERS = 16, 10, {'tiny': 'vae'}, {}"
    names = {}
    for source in (parameters, small, *rest):
        exec(source, names)
    assert not names["comparison"].failed
    assert "tiny: slerp" in names["paths"].tables["paths"].scores
    assert names["frames"].shape == (6, 16, 16, 3)
