"""Kills, a full disk, a rival run and changed data never cost a checkpoint or half a result."""

import csv
import json
import multiprocessing
import os
import random
import shutil
import time

import jax
import numpy as np
import pytest
from PIL import Image

import interp_jax
from interp_jax.main import main

resource = pytest.importorskip("resource")
pytestmark = pytest.mark.slow

PATIENCE = 900


def run(flags, log, compilations, largest_file):
    """The command line, in a process that has already imported everything."""
    jax.config.update("jax_compilation_cache_dir", compilations)
    os.dup2(log.fileno(), 2)
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
    if largest_file is not None:
        resource.setrlimit(resource.RLIMIT_FSIZE, (largest_file, largest_file))
    main(flags)


@pytest.fixture(scope="module")
def start(tiny_settings, tmp_path_factory):
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["interp_jax.experiment.job", "pytest"])
    # Kills leave damaged entries, which the other tests should not meet.
    compilations = str(tmp_path_factory.mktemp("xla"))
    started = []

    def start(workdir, steps, largest_file=None, **changes):
        settings = tiny_settings | {"train.steps": steps, "train.checkpoint_every": 2} | changes
        flags = [f"--config.{key}={value}" for key, value in settings.items()]
        flags += ["--config=images", f"--workdir={workdir}"]
        reader, writer = context.Pipe(duplex=False)  # a pipe, since files may be cut short
        process = context.Process(target=run, args=(flags, writer, compilations, largest_file))
        process.start()
        writer.close()
        process.log = reader
        started.append(process)
        return process

    yield start
    for process in started:
        process.kill()


def finish(process):
    """The exit code and what was said."""
    process.join(PATIENCE)
    assert process.exitcode is not None, "the run hangs"
    return process.exitcode, os.read(process.log.fileno(), 2**16).decode()


def succeed(process):
    code, said = finish(process)
    assert code == 0, said


@pytest.fixture(scope="module")
def four_steps(start, tmp_path_factory):
    workdir = tmp_path_factory.mktemp("four_steps")
    succeed(start(workdir, 4))
    return workdir


@pytest.fixture
def workdir(four_steps, tmp_path):
    return shutil.copytree(four_steps, tmp_path / "run")


def intact_step(workdir):
    """The step that loads, having checked that every result is whole."""
    assert json.loads((workdir / "results.json").read_text())["methods"]["linear"]
    assert (workdir / "report.html").read_text().rstrip().endswith("</html>")
    with np.load(workdir / "scores.npz") as scores:
        assert dict(scores)
    rows = list(csv.DictReader((workdir / "metrics.csv").read_text().splitlines()))
    assert [int(row["step"]) for row in rows] == list(range(1, len(rows) + 1))
    assert all(all(row.values()) for row in rows)
    loaded = interp_jax.load(workdir)
    assert len(loaded.history) == loaded.step
    return loaded.step


def saved_step(workdir):
    return max(int(name) for name in os.listdir(workdir / "checkpoints") if name.isdigit())


def wait_for(condition, process):
    deadline = time.monotonic() + PATIENCE
    while process.is_alive() and not condition():
        assert time.monotonic() < deadline
        time.sleep(0.002)


def test_twenty_kills_end_where_an_unbroken_run_does(start, workdir, tmp_path):
    began = time.monotonic()
    succeed(start(workdir, 8))
    whole_run, step, rng = time.monotonic() - began, 8, random.Random(0)
    for kill in range(20):
        process = start(workdir, step + 6)
        # Chance alone would seldom hit the short moments in which files are written.
        if kill % 4 == 0:
            time.sleep(rng.uniform(0, whole_run))
        elif kill % 4 == 1:
            before = (workdir / "metrics.csv").read_bytes()
            wait_for(lambda old=before: (workdir / "metrics.csv").read_bytes() != old, process)
            time.sleep(rng.uniform(0, whole_run / 3))
        else:
            wait_for(lambda old=step: saved_step(workdir) > old, process)
            time.sleep(rng.uniform(0, 0.15))
        seen = saved_step(workdir)
        process.kill()
        code, said = finish(process)
        assert code in (0, -9), said
        previous, step = step, intact_step(workdir)
        assert step >= max(previous, seen)

    succeed(start(workdir, step + 2))
    succeed(start(tmp_path / "unbroken", step + 2))
    for name in ("results.json", "metrics.csv"):
        assert (workdir / name).read_text() == (tmp_path / "unbroken" / name).read_text()
    assert all(name.isdigit() for name in os.listdir(workdir / "checkpoints"))


def test_a_kill_while_an_old_checkpoint_is_being_removed(start, workdir):
    (workdir / "checkpoints/2/_CHECKPOINT_METADATA").unlink()
    shutil.rmtree(workdir / "checkpoints/2/variables")
    succeed(start(workdir, 6))
    assert sorted(os.listdir(workdir / "checkpoints")) == ["4", "6"]


@pytest.mark.parametrize(
    ("largest_file", "steps", "unwritten", "kept"),
    [
        (100, 6, "experiment.json", 4),
        (5000, 200, "tensorboard", 4),  # well above the size of experiment.json
        (5000, 6, "checkpoints/6", 4),
        (120_000, 6, "report.html", 6),
    ],
)
def test_a_full_disk_gets_one_line_and_loses_nothing(
    start, workdir, largest_file, steps, unwritten, kept
):
    """A cap on the size of files fails a write part of the way through, as a full disk does."""
    code, said = finish(start(workdir, steps, largest_file, **{"train.checkpoint_every": 200}))
    assert code == 1
    assert "Traceback" not in said
    assert said.splitlines()[-1] == f"error: cannot write {workdir / unwritten}: File too large"
    assert intact_step(workdir) == kept
    assert not list(workdir.glob("*.partial"))
    succeed(start(workdir, 6))
    assert intact_step(workdir) == 6


def test_of_two_runs_on_one_work_directory_one_is_turned_away(start, workdir):
    rivals = [start(workdir, 10**6), start(workdir, 10**6)]
    wait_for(lambda: not rivals[1].is_alive(), rivals[0])
    loser, winner = sorted(rivals, key=lambda process: process.is_alive())
    assert finish(loser) == (1, f"error: another run is using {workdir}\n")
    wait_for(lambda: saved_step(workdir) > 4, winner)
    winner.terminate()
    assert finish(winner)[0] == 128 + 15
    assert intact_step(workdir) > 4


def test_a_changed_folder_is_neither_taken_from_the_cache_nor_resumed(
    tiny_config, spots, data_cache, tmp_path
):
    arrays = spots()
    for number, (x, group) in enumerate(zip(arrays["x"], arrays["group"], strict=True)):
        (tmp_path / "frames" / str(group)).mkdir(parents=True, exist_ok=True)
        Image.fromarray(x).save(tmp_path / "frames" / str(group) / f"{number}.bmp")
    settings = {"data.path": str(tmp_path / "frames")}
    interp_jax.train_and_evaluate(tiny_config(settings), tmp_path / "run")
    assert list(data_cache.glob("*.images"))
    Image.fromarray(np.flip(arrays["x"][0])).save(tmp_path / "frames/0/0.bmp")
    with pytest.raises(interp_jax.InputError, match="the data has changed"):
        interp_jax.train_and_evaluate(tiny_config(settings | {"train.steps": 12}), tmp_path / "run")
    assert intact_step(tmp_path / "run") == 10
