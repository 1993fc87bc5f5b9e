"""Settings, and the command line's answers to bad ones."""

import contextlib
import subprocess
import sys
from pathlib import Path

import pytest

from interp_jax import InputError, load_config
from interp_jax.config import base, default_workdir, flatten, override, shipped_configs
from interp_jax.experiment.checks import check, refuse_unread_settings
from interp_jax.main import main
from interp_jax.models.registry import MODELS


@pytest.mark.parametrize("variant", ["", ":small"])
@pytest.mark.parametrize("file", sorted(shipped_configs().glob("*.py")), ids=lambda file: file.stem)
def test_shipped_configs_are_valid_and_found_from_any_folder(file, variant, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    config = load_config(f"configs/{file.name}{variant}")
    check(config)
    assert config.name == file.stem


def test_every_setting_is_documented():
    page = (Path(__file__).parent.parent / "docs" / "configuration.md").read_text()
    assert [key for key in flatten(base()) if f"`{key}`" not in page] == []


def test_text_takes_the_settings_type():
    texts = {
        "train.steps": "1e4",
        "train.kl_weight": "0",
        "data.period": "360",
        "data.path": "007",
        "model.widths": "(4, 8)",
        "eval.interpolators": "linear, slerp",
    }
    settings = flatten(override(base(), texts))
    expected = [10_000, 0.0, 360.0, "007", (4, 8), ("linear", "slerp")]
    assert [repr(settings[key]) for key in texts] == list(map(repr, expected))


def test_the_default_work_directory_follows_what_is_learned():
    def workdir(changes):
        return default_workdir(override(base("a"), changes))

    assert workdir({}) == workdir({"train.steps": 7, "eval.triplets": 9, "train.log_every": 3})
    assert workdir({"data.path": "x/"}) == workdir({"data.path": "./x"})
    assert len({workdir(c) for c in ({}, {"seed": 1}, {"model.rank": 2}, {"data.path": "x"})}) == 4


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("", "give a config"),
        ("--config=configs/nope.py", "the shipped configs are .*quickstart"),
        ("--config=quickstart:tiny", "the only one is :small"),
        ("--config=quickstart --config.train.step=3", "did you mean 'train.steps'"),
        ("--config=quickstart --config.train=3", "unknown config key 'train'"),
        ("--config=quickstart --config.train.steps=many", "must be a whole number"),
        ("--config=quickstart --config.train.steps=0", "must be from 1 to"),
        ("--config=quickstart --config.model.widths=a,b", "model.widths must be"),
        ("--config=quickstart --config.data.fractions=a,b,c", "data.fractions must be"),
        ("--config=quickstart --config.model.name=flow", "cannot be 'flow'; use vae"),
        ("--config=quickstart --config.seed", "needs a value"),
        ("--config=quickstart --steps=3", "unknown argument"),
        ("--config=images", "needs data"),
        ("--config=images --config.data.path nowhere", "does not exist: nowhere"),
        ("--config=quickstart:small --config.data.fractions=0.98,0,0.02", "too few views"),
        ("--config=quickstart:small --eval_only", "no checkpoint"),
        ("--workdir=nowhere", "not a work directory"),
    ],
)
def test_a_mistake_gets_one_line_and_leaves_nothing_behind(flags, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(SystemExit, match=f"^error: .*{message}.*$"):
        main(flags.split())
    assert not list(tmp_path.iterdir())


def test_help_and_configs_do_not_import_jax():
    code = "import sys, interp_jax.main; interp_jax.load_config('counts')\n"
    code += "sys.exit('jax' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_released_runs_keep_their_default_work_directories():
    """The hashes are those that version 0.3.0 gave."""
    changes = {
        "model.name": "def",
        "model.layers": "3",
        "model.latents": "poisson",
        "data.window": "90",
    }
    assert default_workdir(override(base(), changes)) == "runs/run-2975b81f"
    changes = {"data.split_by": "paper", "data.split_version": 1, "model.name": "best"}
    assert (
        default_workdir(override(load_config("best_images:small"), changes))
        == "runs/best_images-27890d01"
    )


def test_every_models_own_settings_are_the_configs():
    for spec in MODELS.values():
        assert {key: base().model[key] for key in spec.settings} == spec.settings
        assert {*spec.keys, *spec.choices, *spec.ranges} <= flatten(base()).keys()


def test_an_extra_key_is_refused_before_training():
    config = base()
    with config.unlocked():
        config.train.learnig_rate = 0.1
    with pytest.raises(InputError, match=r"did you mean 'train\.learning_rate'"):
        check(config)


@pytest.mark.parametrize(
    ("file", "changes", "refused"),
    [
        ("best_images:small", {}, None),
        ("best_images", {"model.name": "warp"}, None),
        ("graph:small", {"model.name": "timeline"}, None),
        ("best_images", {"model.widths": "4,8"}, "model.widths applies to .*, not to warp"),
        ("images", {"model.name": "warp", "model.latent_dim": 34}, "model.latent_dim"),
        ("best_images", {"iat.labels": 5}, "iat.labels"),
        ("best_graph", {"model.latent_dim": 8}, "model.latent_dim applies to .*, not to timeline"),
        ("best_graph", {"train.kl_weight": 1}, "train.kl_weight"),
        ("images", {"model.hidden_dim": 8}, "applies to gvae, timeline, switch, not to vae"),
        ("images", {"model.options.depth": 8}, "a Flax module of your own"),
    ],
)
def test_a_changed_setting_that_the_model_ignores_is_refused(file, changes, refused):
    summary = {
        "kind": "images",
        "shape": [8, 8, 3],
        "split_by": "object",
        "groups": 1,
        "period": None,
    }
    summary |= {"kind": "graphs", "nodes": 4} if "graph" in file else {}
    with pytest.raises(InputError, match=refused) if refused else contextlib.nullcontext():
        refuse_unread_settings(override(load_config(file), changes), summary)
