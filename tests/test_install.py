"""The main job runs from an install, far from the checkout, and never on a faulty jaxlib."""

import json
import subprocess
import sys
from pathlib import Path

import jax
import jaxlib
import pytest

from interp_jax import InputError, interpolate, vectors

ROOT = Path(__file__).parent.parent


def check(*command, **options):
    subprocess.run(list(map(str, command)), check=True, **options)


@pytest.mark.slow
@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_installed_copy_runs_the_main_job(source, tmp_path):
    if not (ROOT / ".git").exists():
        pytest.skip("needs a git checkout")
    pytest.importorskip("hatchling")
    pip = (sys.executable, "-m", "pip", "--quiet")
    offline = ("--no-deps", "--no-index", "--no-build-isolation")
    target = f"git+{ROOT.as_uri()}"
    if source == "wheel":
        check(*pip, "wheel", *offline, "--wheel-dir", tmp_path, ROOT)
        target = next(tmp_path.glob("*.whl"))
    # `python -m` looks in the current folder first, so this copy wins over the checkout's.
    site = tmp_path / "site"
    check(*pip, "install", *offline, "--target", site, target)
    where = "import interp_jax.config as c; assert c.shipped_configs().parents[1].name == 'site'"
    check(sys.executable, "-c", where, cwd=site)

    flags = [
        "--config=configs/quickstart.py",
        "--config.train.steps=2",
        "--config.model.widths=4,8",
        "--config.eval.triplets=40",
    ]
    check(sys.executable, "-m", "interp_jax.main", *flags, cwd=site)
    (results,) = site.glob("runs/quickstart-*/results.json")
    assert json.loads(results.read_text())["data"]["items"] == 1200


def test_the_faulty_jaxlib_is_refused_on_a_cpu_alone(monkeypatch):
    monkeypatch.setattr(jaxlib, "__version__", "0.10.2")
    monkeypatch.setattr(jax, "default_backend", lambda: "gpu")
    assert interpolate.linear([0], [4], 0.5) == 2
    monkeypatch.setattr(jax, "default_backend", lambda: "cpu")
    for call in (lambda: interpolate.linear([0], [4], 0.5), lambda: vectors.analogy([0], [1], [2])):
        with pytest.raises(InputError, match=r"jaxlib 0\.10\.2 gives wrong results"):
            call()
