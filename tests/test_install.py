"""The main job runs from an install, far from the checkout."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
pytestmark = pytest.mark.slow


def check(*command, **options):
    subprocess.run(list(map(str, command)), check=True, **options)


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
