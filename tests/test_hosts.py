"""Graphs and supervised training on several devices, and on two real processes over loopback."""

import json
import os
import signal
import socket
import sys
import time
from pathlib import Path
from subprocess import PIPE, Popen

import fsspec
import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose

import interp_jax
from interp_jax.config import load_config, override
from interp_jax.files import locate
from interp_jax.training import hosts
from interp_jax.training.checkpoints import latest_step

# Neither batch divides by the number of devices.
SUPERVISED = {"iat.loss": "mlp_decode", "train.batch_size": 5, "iat.batch_size": 3}


def losses(workdir):
    return [row["loss"] for row in interp_jax.load(workdir).history]


# Like gcsfs by default, this keeps the first listing of the checkpoints that it ever made.
WITH_STALE_LISTINGS = """
import functools, runpy, sys
from etils import epath
path_type = type(epath.Path())
fresh = path_type.iterdir
first = functools.cache(lambda path: list(fresh(path)))
path_type.iterdir = lambda path: iter(first(path)) if path.name == "checkpoints" else fresh(path)
runpy.run_module(sys.argv.pop(1), run_name="__main__")
"""


@pytest.fixture
def start_hosts(monkeypatch):
    monkeypatch.setenv("JAX_PLATFORMS", "cpu")
    started = []

    def start(workdir, settings, *flags, program="main", stale=False):
        with socket.create_server(("127.0.0.1", 0)) as free:
            address = f"127.0.0.1:{free.getsockname()[1]}"
        flags += (f"--{'root' if program == 'sweep' else 'workdir'}={workdir}", "--config=images")
        flags += (f"--coordinator={address}", "--num_processes=2")
        flags += tuple(f"--config.{key}={value}" for key, value in settings.items())
        own = {"JAX_NUM_CPU_DEVICES": "2", "JAX_COORDINATOR_BIND_ADDRESS": address}
        for index in (0, 1):
            python = ["-c", WITH_STALE_LISTINGS] if stale and index else ["-m"]
            command = [sys.executable, *python, f"interp_jax.{program}", f"--process_id={index}"]
            options = {"cwd": Path(__file__).parent.parent, "env": os.environ | own, "text": True}
            started.append(Popen([*command, *flags], stdout=PIPE, stderr=PIPE, **options))
        return started[-2:]

    yield start
    for process in started:
        process.kill()
        process.communicate()


def finish(processes, status=0):
    outputs = ["".join(process.communicate(timeout=600)) for process in processes]
    assert [process.returncode for process in processes] == [status] * 2, outputs
    return outputs


def wait_for_checkpoint(workdir, processes):
    while not [path for path in workdir.glob("checkpoints/*") if path.name.isdigit()]:
        assert all(process.poll() is None for process in processes), finish(processes)
        time.sleep(0.05)


@pytest.mark.slow
def test_a_graph_run_is_the_same_on_one_device_and_on_four(tmp_path, run_main):
    rows = np.c_[np.random.default_rng(0).integers(0, 12, (40, 2)), np.r_[0:20, 60:80]]
    np.savetxt(tmp_path / "edges.txt", rows, "%d")
    settings = {
        **SUPERVISED,
        "data.path": str(tmp_path / "edges.txt"),
        "data.snapshots": 24,
        "data.split_by": "view",
        "data.window": 15,  # which leaves some snapshots empty
        "model.latent_dim": 4,
        "model.hidden_dim": 4,
        "train.steps": 6,
        "train.log_every": 1,
        "eval.interpolators": "slerp",
    }
    results = interp_jax.train_and_evaluate(
        override(load_config("graph"), settings), tmp_path / "1"
    )
    run_main("--config=graph", f"--workdir={tmp_path}/4", settings=settings, devices=4)
    assert_allclose(losses(tmp_path / "4"), losses(tmp_path / "1"), rtol=1e-5)
    assert list(results.scores) == [
        "slerp",
        "mlp",
        "nearest",
        "crossfade",
        "lookup",
        "reconstruction",
    ]
    assert results.data["nodes"] == 12
    assert (tmp_path / "1" / "figures" / "traces_1.pdf").exists()  # the edges over time
    on_four = json.loads((tmp_path / "4" / "results.json").read_text())["methods"]
    assert_allclose(on_four["mlp"]["bce"]["mean"], results.mean("mlp", "bce").mean, rtol=1e-3)


@pytest.mark.slow
def test_two_hosts_equal_one_process_though_one_has_stale_listings(
    start_hosts, tiny_settings, tiny_config, tmp_path
):
    changes = SUPERVISED | {"data.image_size": 12, "eval.triplets": 60}
    lead, other = finish(start_hosts(tmp_path / "two", tiny_settings | changes, stale=True))
    assert "report.html" in lead
    assert "report.html" not in other
    alone = interp_jax.train_and_evaluate(tiny_config(changes), tmp_path / "one").to_dict()
    assert_allclose(losses(tmp_path / "two"), losses(tmp_path / "one"), rtol=1e-5)
    for name, row in json.loads((tmp_path / "two" / "results.json").read_text())["methods"].items():
        assert row["mse"] == pytest.approx(alone["methods"][name]["mse"], rel=1e-4)


@pytest.mark.slow
@pytest.mark.parametrize("stop", [signal.SIGKILL, signal.SIGTERM], ids=["killed", "told to stop"])
def test_one_host_stops_and_the_restart_resumes(
    stop, start_hosts, tiny_settings, tiny_config, tmp_path
):
    workdir = tmp_path / "two"
    lead, other = start_hosts(workdir, tiny_settings | SUPERVISED | {"train.steps": 10**6})
    wait_for_checkpoint(workdir, [lead, other])
    other.send_signal(stop)
    if stop == signal.SIGTERM:
        assert all("stopped and saved" in text for text in finish([lead, other], 128 + stop))
    lead.kill()  # as a scheduler would
    lead.wait()
    saved = latest_step(locate(workdir) / "checkpoints")
    changes = SUPERVISED | {"train.steps": saved + 5}
    assert f"at step {saved}" in finish(start_hosts(workdir, tiny_settings | changes))[0]
    interp_jax.train_and_evaluate(tiny_config(changes), tmp_path / "one")
    assert_allclose(losses(workdir), losses(tmp_path / "one"), rtol=1e-4)


@pytest.mark.slow
def test_every_host_takes_part_in_each_trial_of_a_sweep(start_hosts, tiny_settings, tmp_path):
    """As the workers of a TPU pod slice must."""
    flags = ("--sweep=interpolators", "--seeds=2")
    settings = tiny_settings | {"train.steps": 2, "model.widths": "4"}
    lead, other = finish(start_hosts(tmp_path, settings, *flags, program="sweep"))
    assert len(list(tmp_path.rglob("results.json"))) == 2
    assert "crossfade" in lead
    assert "crossfade" not in other


@pytest.fixture
def join(monkeypatch):
    """`hosts.join` as far as JAX's door. It returns what JAX would have been given."""
    given, cached = {}, jax.config.jax_enable_compilation_cache
    monkeypatch.setattr(jax.distributed, "initialize", lambda *_, **named: given.update(named))
    monkeypatch.setattr(fsspec.config, "conf", {})

    def join(**environment):
        monkeypatch.setattr(os, "environ", environment)
        hosts.join(None, None, None)
        return given

    yield join
    jax.config.update("jax_enable_compilation_cache", cached)


@pytest.mark.parametrize(
    ("visible", "tasks", "more", "expected"),
    [
        pytest.param("0", "8", {"SLURM_GPUS_PER_TASK": "1"}, [0], id="a GPU bound to each task"),
        pytest.param("3", "8", {}, [0], id="bound without renumbering"),
        pytest.param("2,3", "4", {"SLURM_GPUS_PER_TASK": "a100:2"}, [0, 1], id="two a task"),
        pytest.param("0,1,2,3", "2", {}, [0, 1, 2, 3], id="one task a node"),
        pytest.param("0,1,2,3", "8", {}, None, id="all tasks see all"),
        pytest.param("0,1,2,3", "8", {"SLURM_GPUS_PER_TASK": "1"}, None, id="no binding"),
        pytest.param("0", "8", {"JAX_LOCAL_DEVICE_IDS": "0"}, None, id="the user's choice"),
        pytest.param("", "8", {}, None, id="no GPU"),
    ],
)
def test_a_slurm_task_takes_the_gpus_that_are_its_own(join, visible, tasks, more, expected):
    slurm = {"SLURM_LOCALID": "1", "SLURM_NTASKS": tasks, "SLURM_STEP_NUM_NODES": "2"}
    assert join(CUDA_VISIBLE_DEVICES=visible, **slurm, **more)["local_device_ids"] == expected


def test_hosts_keep_neither_listings_nor_compiled_programs(join):
    class Bucket(fsspec.AbstractFileSystem):
        protocol, cachable = ("gs", "gcs"), False

    assert Bucket().dircache.use_listings_cache
    join()
    assert not Bucket().dircache.use_listings_cache
    assert not jax.config.jax_enable_compilation_cache
