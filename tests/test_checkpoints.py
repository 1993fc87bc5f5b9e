"""A damaged checkpoint is named and passed over, and hosts agree on the one that they read."""

import json
import os
import shutil

import jax
import numpy as np
import pytest
from etils import epath
from numpy.testing import assert_array_equal

import interp_jax
from interp_jax.errors import InputError
from interp_jax.training import checkpoints, hosts
from interp_jax.training.step import State


def state(step):
    weights = np.random.default_rng(step).normal(size=(2, 100, 100)).astype(np.float32)
    return State({"params": {"w": weights[0]}}, (np.array(step), weights[1]))


def save(folder, step):
    checkpoints.save(epath.Path(folder), step, state(step), [{"step": step}])


def assert_latest(folder, step):
    found = checkpoints.latest(epath.Path(folder))
    assert (found.step, found.history) == (step, [{"step": step}])
    jax.tree.map(
        assert_array_equal, State(found.variables, (*found.optimiser_leaves,)), state(step)
    )


@pytest.fixture(scope="module")
def intact(tmp_path_factory):
    folder = tmp_path_factory.mktemp("run") / "checkpoints"
    for step in (5, 10):
        save(folder, step)
    return folder


@pytest.fixture
def folder(intact, tmp_path):
    return shutil.copytree(intact, tmp_path / "checkpoints")


def largest_file(folder):
    return max((f for f in folder.rglob("*") if f.is_file()), key=lambda f: f.stat().st_size)


def flip_a_bit(file):
    content = bytearray(file.read_bytes())
    content[len(content) // 2] ^= 1
    file.write_bytes(content)


DAMAGE = {
    "cut short": lambda last: os.truncate(largest_file(last / "variables"), 1000),
    "one bit": lambda last: flip_a_bit(largest_file(last / "variables")),
    "no optimiser": lambda last: shutil.rmtree(last / "optimiser"),
    "no data file": lambda last: largest_file(last / "optimiser").unlink(),
    "empty history": lambda last: (last / "history/metadata").write_text(""),
    "empty files": lambda last: [f.write_text("") for f in last.rglob("*") if f.is_file()],
    "empty folder": lambda last: (shutil.rmtree(last), last.mkdir()),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_checkpoint_is_named_and_kept_and_the_one_before_is_used(folder, damage, capfd):
    DAMAGE[damage](folder / "10")
    assert_latest(folder, 5)
    (line,) = capfd.readouterr().err.splitlines()
    assert f"{folder / '10'} is damaged" in line
    assert line.endswith("step 5")
    save(folder, 10)
    assert_latest(folder, 10)
    assert sorted(os.listdir(folder)) == ["10", "5"]
    assert len(list(folder.parent.glob("damaged-10-*"))) == 1


def test_with_no_intact_checkpoint_nothing_starts_again_in_silence(folder):
    for step in ("5", "10"):
        DAMAGE["cut short"](folder / step)
    with pytest.raises(InputError, match=r"10 is damaged.*5 is damaged.*from the start"):
        checkpoints.latest(epath.Path(folder))
    assert checkpoints.latest(epath.Path(folder / "absent")) is None


def test_a_run_goes_on_from_the_checkpoint_before_to_the_same_results(tiny_config, tmp_path):
    interp_jax.train_and_evaluate(tiny_config(), tmp_path)
    unbroken = json.loads((tmp_path / "results.json").read_text())["methods"]
    DAMAGE["cut short"](tmp_path / "checkpoints/10")
    assert interp_jax.load(tmp_path).step == 5
    assert interp_jax.train_and_evaluate(tiny_config(), tmp_path).to_dict()["methods"] == unbroken
    assert interp_jax.load(tmp_path).step == 10


def test_a_host_whose_listing_is_stale_reads_the_step_that_the_lead_names(folder, monkeypatch):
    list_folder = type(epath.Path(folder)).iterdir
    monkeypatch.setattr(
        type(epath.Path(folder)),
        "iterdir",
        lambda path: (entry for entry in list_folder(path) if entry.name != "10"),
    )
    assert_latest(folder, 5)
    monkeypatch.setattr(hosts, "is_lead", lambda: False)
    monkeypatch.setattr(hosts, "from_lead", lambda own: 10)
    assert_latest(folder, 10)
    monkeypatch.setattr(hosts, "from_lead", lambda own: 15)
    with pytest.raises(InputError, match="15 is damaged or unreadable"):
        checkpoints.latest(epath.Path(folder))
