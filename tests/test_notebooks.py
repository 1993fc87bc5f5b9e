"""Each notebook runs from top to bottom, on small data, and calls only public names."""

import json
import os
import re
import shutil
import sys
from importlib import metadata
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

nbformat = pytest.importorskip("nbformat")

ROOT = Path(__file__).parent.parent
NOTEBOOKS = ROOT / "colab"
DEFAULT_SOURCE = "/content/interp_jax"
# The Python of a disposable environment with .ci/colab.txt, which the notebooks install into.
COLAB_PYTHON = os.environ.get("COLAB_PYTHON")
# Run after the last cell. A widget hides its function's errors, so that is also called directly.
CHECKS = {
    "train_and_evaluate": """
explorer.children[2].value = "slerp"
assert explorer.kwargs["method"] == "slerp"
for method in run.interpolators:
    show_path(data.group[-1], (0, 1), method)
show_path(data.group[0], (0.5, 0.5), "linear")
""",
    "own_model": """
scores = {name: row["mse"]["mean"] for name, row in results.to_dict()["methods"].items()}
assert scores["reconstruction"] < scores["eased"] != scores["linear"]
""",
    "geometry_and_vectors": "assert 0 < path.energy <= 1.001 * line_energy",
}


def read(name):
    return nbformat.read(NOTEBOOKS / f"{name}.ipynb", as_version=4)


def install_cell(notebook):
    return next(cell for cell in notebook.cells if cell.cell_type == "code")


def test_every_notebook_is_checked_and_imports_only_public_names():
    names = {file.stem for file in NOTEBOOKS.glob("*.ipynb")}
    assert names - {"compare_models"} == set(CHECKS)  # that one is run in tests/compare
    for name in names:
        cells = read(name).cells
        assert not any(cell.get("outputs") for cell in cells)
        assert not any(re.search(r"(from|import) interp_jax\.|\._", c.source) for c in cells)
    cells = {re.sub(r"EXTRAS = .*", "", install_cell(read(name)).source) for name in names}
    assert len(cells) == 1


@pytest.mark.parametrize(
    ("installed", "source", "expected"),
    [
        (["jax"], DEFAULT_SOURCE, f"{DEFAULT_SOURCE}[video]"),
        (["jax_cuda12_plugin"], "my copy", "my copy[video,cuda12]"),
        (["libtpu"], "git+file:///x", "interp-jax[video,tpu] @ git+file:///x"),
        (["interp_jax"], DEFAULT_SOURCE, None),
    ],
)
def test_the_install_follows_the_accelerator_and_keeps_numpy(
    installed, source, expected, monkeypatch
):
    transformer = pytest.importorskip("IPython.core.inputtransformer2").TransformerManager()
    monkeypatch.setattr(
        metadata, "distributions", lambda: [SimpleNamespace(name=name) for name in installed]
    )
    monkeypatch.setattr(metadata, "version", lambda name: "2.1.3")
    commands = []
    shell = SimpleNamespace(run_line_magic=lambda _, line: commands.append(line.format(**names)))
    names = {"get_ipython": lambda: shell}
    cell = install_cell(read("own_model")).source.replace(DEFAULT_SOURCE, source)
    exec(transformer.transform_cell(cell), names)
    assert commands == ([f'install --quiet "{expected}" numpy==2.1.3'] if expected else [])


@pytest.fixture(scope="module")
def content(tmp_path_factory):
    """Colab's working folder, where the clone looks like a namespace package.

    It is shared, so that a later notebook picks up an earlier one's run.
    """
    folder = tmp_path_factory.mktemp("content")
    unwanted = shutil.ignore_patterns(".*", "__pycache__", "runs", "tests")
    shutil.copytree(ROOT, folder / "interp_jax", ignore=unwanted)
    return folder


@pytest.mark.slow
@pytest.mark.parametrize("name", CHECKS)
def test_a_notebook_runs(name, content, spots, tmp_path, monkeypatch):
    nbclient = pytest.importorskip("nbclient")
    pytest.importorskip("torch" if name == "own_model" else "ipywidgets")
    python = sys.executable
    if COLAB_PYTHON and name != "own_model":  # that environment is spared PyTorch
        python = COLAB_PYTHON
        monkeypatch.delenv("PYTHONPATH", raising=False)
    kernel = tmp_path / "kernels" / "tested" / "kernel.json"
    kernel.parent.mkdir(parents=True)
    start = [python, "-m", "ipykernel_launcher", "-f", "{connection_file}"]
    kernel.write_text(json.dumps({"argv": start, "display_name": "tested", "language": "python"}))
    monkeypatch.setenv("JUPYTER_PATH", str(tmp_path))

    notebook = read(name)
    install = install_cell(notebook)
    install.source = install.source.replace(DEFAULT_SOURCE, str(content / "interp_jax"))
    (parameters,) = (cell for cell in notebook.cells if cell.metadata.get("tags") == ["parameters"])
    # Four objects are split by view. With three, each held-out triplet would have lam = 0.5.
    objects, steps = (4, 300) if name == "own_model" else (3, 10)
    np.savez(tmp_path / "spots.npz", **spots(objects))
    parameters.source += (
        f"\nDATA_PATH, STEPS, TRIPLETS = {str(tmp_path / 'spots.npz')!r}, {steps}, 30"
    )
    loaded_by_colab = "import matplotlib.pyplot, numpy, pandas, PIL.Image"
    notebook.cells.insert(0, nbformat.v4.new_code_cell(loaded_by_colab))
    notebook.cells.append(nbformat.v4.new_code_cell(CHECKS[name]))
    nbclient.execute(notebook, cwd=str(content), kernel_name="tested", timeout=1800)
