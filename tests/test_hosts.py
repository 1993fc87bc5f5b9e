"""Graphs and supervised training on several devices, and on two real processes over loopback."""

import json
import signal
import socket
import time

import numpy as np
import pytest
from numpy.testing import assert_allclose

import interp_jax
from interp_jax.config import load_config, override
from interp_jax.experiment.workdir import locate
from interp_jax.training.checkpoints import latest_step

# Neither batch divides by the number of devices.
SUPERVISED = {"iat.loss": "mlp_decode", "train.batch_size": 5, "iat.batch_size": 3}


def losses(workdir):
    return [row["loss"] for row in interp_jax.load(workdir).history]


@pytest.fixture
def start_hosts(start_main):
    started = []

    def start(workdir, settings):
        with socket.create_server(("127.0.0.1", 0)) as free:
            address = f"127.0.0.1:{free.getsockname()[1]}"
        flags = ["--config=images", f"--workdir={workdir}", f"--coordinator={address}"]
        flags += ["--num_processes=2"]
        started.extend(
            start_main(*flags, f"--process_id={index}", settings=settings, devices=2)
            for index in (0, 1)
        )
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


def test_a_graph_run_is_the_same_on_one_device_and_on_four(tmp_path, run_main):
    rows = np.c_[np.random.default_rng(0).integers(0, 12, (40, 2)), np.r_[0:20, 60:80]]
    np.savetxt(tmp_path / "edges.txt", rows, "%d")
    settings = {
        **SUPERVISED,
        "data.path": str(tmp_path / "edges.txt"),
        "data.snapshots": 24,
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
    assert list(results.scores) == ["slerp", "mlp", "nearest", "crossfade", "reconstruction"]
    assert results.data["nodes"] == 12
    assert "Edges over time" in (tmp_path / "1" / "report.html").read_text()


@pytest.mark.slow
def test_two_hosts_equal_one_process(start_hosts, tiny_settings, tiny_config, tmp_path):
    changes = SUPERVISED | {"data.image_size": 12, "eval.triplets": 60}
    lead, other = finish(start_hosts(tmp_path / "two", tiny_settings | changes))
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
