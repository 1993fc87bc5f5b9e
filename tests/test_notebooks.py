"""Each notebook runs from top to bottom, on small data, and calls only public names."""

import re
from pathlib import Path

import pytest

nbformat = pytest.importorskip("nbformat")

NOTEBOOKS = Path(__file__).parent.parent / "colab"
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


def test_every_notebook_is_checked_and_imports_only_public_names():
    assert {file.stem for file in NOTEBOOKS.glob("*.ipynb")} == set(CHECKS)
    for name in CHECKS:
        cells = nbformat.read(NOTEBOOKS / f"{name}.ipynb", as_version=4).cells
        assert not any(cell.get("outputs") for cell in cells)
        assert not any(re.search(r"(from|import) interp_jax\.|\._", c.source) for c in cells)


@pytest.mark.slow
@pytest.mark.parametrize("name", CHECKS)
def test_a_notebook_runs(name, tiny_settings, tmp_path_factory, monkeypatch):
    nbclient = pytest.importorskip("nbclient")
    pytest.importorskip("torch" if name == "own_model" else "ipywidgets")
    monkeypatch.setenv("PYTHONPATH", str(NOTEBOOKS.parent))
    notebook = nbformat.read(NOTEBOOKS / f"{name}.ipynb", as_version=4)
    (parameters,) = (cell for cell in notebook.cells if cell.metadata.get("tags") == ["parameters"])
    steps = 300 if name == "own_model" else 10
    parameters.source += (
        f"\nDATA_PATH, STEPS, TRIPLETS = {tiny_settings['data.path']!r}, {steps}, 30"
    )
    notebook.cells.append(nbformat.v4.new_code_cell(CHECKS[name]))
    # One folder for all, as on Colab: a later notebook picks up an earlier one's run.
    folder = tmp_path_factory.getbasetemp() / "notebooks"
    folder.mkdir(exist_ok=True)
    nbclient.execute(notebook, cwd=str(folder), timeout=1800)
