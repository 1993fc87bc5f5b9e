"""The main job from end to end: resuming, devices, work directories and outputs."""

import json
import re
import shutil
import signal
import time

import jax
import numpy as np
import optax
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import interp_jax
from interp_jax import InputError, train_and_evaluate
from interp_jax.errors import Diverged
from interp_jax.experiment.job import is_finished
from interp_jax.experiment.scoring import encoding_once
from interp_jax.experiment.workdir import claimed
from interp_jax.files import locate
from interp_jax.main import main
from interp_jax.training import checkpoints


def losses(workdir):
    return [row["loss"] for row in interp_jax.load(workdir).history]


def contents(folder):
    return {file: file.read_bytes() for file in folder.rglob("*") if file.is_file()}


@pytest.fixture(scope="module")
def finished(tiny_config, tmp_path_factory):
    workdir = tmp_path_factory.mktemp("finished")
    train_and_evaluate(tiny_config(), workdir)
    return workdir


@pytest.fixture
def copy(finished, tmp_path):
    return shutil.copytree(finished, tmp_path / "copy")


def test_ten_steps_equal_five_and_five(finished, tiny_config, tmp_path):
    train_and_evaluate(tiny_config({"train.steps": 5}), tmp_path)
    train_and_evaluate(tiny_config(), tmp_path)
    assert losses(tmp_path) == losses(finished)
    assert len(losses(finished)) == 10
    weights = (interp_jax.load(workdir).encode.args for workdir in (tmp_path, finished))
    jax.tree.map(assert_array_equal, *weights)
    assert (tmp_path / "results.json").read_text() == (finished / "results.json").read_text()


# With 5, one device is half padding and one all.
@pytest.mark.parametrize("batch", [pytest.param(8, marks=pytest.mark.slow), 5])
def test_four_devices_equal_one(batch, tiny_settings, tiny_config, run_main, tmp_path):
    changes = {"train.batch_size": batch}
    train_and_evaluate(tiny_config(changes), tmp_path / "one")
    settings = tiny_settings | changes
    run_main("--config=images", f"--workdir={tmp_path}/four", settings=settings, devices=4)
    assert_allclose(losses(tmp_path / "four"), losses(tmp_path / "one"), rtol=1e-5)
    variables = (interp_jax.load(tmp_path / name).encode.args for name in ("one", "four"))
    jax.tree.map(lambda a, b: assert_allclose(a, b, atol=2e-5), *variables)

    for name in ("one", "four"):  # and a checkpoint from four devices resumes on one
        train_and_evaluate(tiny_config(changes | {"train.steps": 12}), tmp_path / name)
    assert_allclose(losses(tmp_path / "four"), losses(tmp_path / "one"), rtol=1e-5)


@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
def test_training_learns_to_beat_the_nearer_end(dtype, tiny_config, tmp_path):
    changes = {"train.steps": 500, "train.learning_rate": 0.01, "train.checkpoint_every": 500}
    results = train_and_evaluate(tiny_config(changes | {"model.dtype": dtype}), tmp_path)
    assert results.mean("linear", "mse").mean < results.mean("nearest", "mse").mean
    assert not results.latent["collapsed"]


def test_a_loaded_run_gives_the_stored_scores(finished):
    run = interp_jax.load(finished)
    data, stored = run.read_data(), json.loads((finished / "results.json").read_text())
    # The job encodes in whole batches, and a shorter one may round differently.
    results = interp_jax.evaluate(encoding_once(run, data).encode, run.decode, data, triplets=30)
    assert results.to_dict()["methods"]["linear"] == stored["methods"]["linear"]
    plain = interp_jax.evaluate(run.encode, run.decode, data, triplets=30)
    assert_allclose(plain.scores["linear"]["mse"], results.scores["linear"]["mse"], rtol=1e-5)
    assert (run.step, run.config.model.latent_dim) == (10, 6)


def test_another_scoring_goes_to_a_subfolder_and_changes_nothing_else(copy, tiny_config, capsys):
    before = contents(copy)
    main([f"--workdir={copy}", "--eval_only", "--config.eval.split=validation"])
    output = " ".join(capsys.readouterr().out.split())
    assert "from the validation split" in output
    assert f"report: {copy}/evaluations/split=validation/report.html" in output
    fewer = tiny_config({"eval.triplets": 9, "eval.interpolators": "linear"})
    assert not is_finished(fewer, copy)
    results = train_and_evaluate(fewer, copy)
    assert results.folder == str(copy / "evaluations" / "interpolators=linear,triplets=9")
    assert list(results.scores)[:2] == ["linear", "nearest"]
    assert is_finished(fewer, copy)
    assert {file: file.read_bytes() for file in before} == before


def test_training_sees_the_train_split_alone(finished, tiny_config, spots, tmp_path):
    arrays = spots()
    arrays["x"][interp_jax.Sequences(**arrays).split != "train"] //= 2
    np.savez(tmp_path / "altered.npz", **arrays)
    train_and_evaluate(tiny_config({"data.path": str(tmp_path / "altered.npz")}), tmp_path)
    assert losses(tmp_path) == losses(finished)


def test_another_experiment_is_refused_and_nothing_changes(copy, tiny_config, spots, tmp_path):
    before = contents(copy)
    arrays = spots()
    arrays["x"][0, 0, 0, 0] ^= 1
    np.savez(tmp_path / "spots.npz", **arrays)
    for changes, message in [
        ({"model.rank": 2}, "model.rank is 0 there and 2 here"),
        ({"data.path": str(tmp_path / "spots.npz")}, "the data has changed"),
        ({"train.steps": 3}, "at step 10, past train.steps=3"),
    ]:
        with pytest.raises(InputError, match=message):
            train_and_evaluate(tiny_config(changes), copy)
    assert contents(copy) == before


def test_someone_elses_results_are_not_overwritten(tiny_config, tmp_path):
    (tmp_path / "results.json").write_text("theirs")
    with pytest.raises(InputError, match="another program's"):
        train_and_evaluate(tiny_config(), tmp_path)
    assert (tmp_path / "results.json").read_text() == "theirs"


def test_a_work_directory_in_use_is_refused(tiny_config, tmp_path):
    with claimed(locate(tmp_path)), pytest.raises(InputError, match="another run is using"):
        train_and_evaluate(tiny_config(), tmp_path)


@pytest.mark.parametrize(("steps", "what"), [(20, "the loss"), (11, "a weight")])
def test_divergence_keeps_the_last_good_checkpoint(steps, what, copy, tiny_config, monkeypatch):
    before, adam = contents(copy / "checkpoints"), optax.adam
    monkeypatch.setattr(optax, "adam", lambda *_, **__: adam(np.nan))
    with pytest.raises(Diverged, match=f"{what} was not finite .* step 10 is intact"):
        train_and_evaluate(tiny_config({"train.steps": steps}), copy)
    assert contents(copy / "checkpoints") == before


def test_sigterm_saves_before_exit(tiny_settings, start_main, tmp_path):
    settings = tiny_settings | {
        "train.steps": 10**8,
        "train.checkpoint_every": 10**8,
        "train.log_every": 10**8,
    }
    process = start_main("--config=images", f"--workdir={tmp_path}", settings=settings)
    while not (tmp_path / "tensorboard").exists() and process.poll() is None:
        time.sleep(0.1)
    process.terminate()
    message = process.communicate()[1]
    assert process.returncode == 128 + signal.SIGTERM
    assert f"saved at step {checkpoints.latest_step(locate(tmp_path) / 'checkpoints')};" in message
    assert interp_jax.load(tmp_path).step > 0


def test_a_logged_value_is_the_mean_since_the_last(finished, tiny_config, tmp_path):
    train_and_evaluate(tiny_config({"train.log_every": 5}), tmp_path)
    assert_allclose(losses(tmp_path), np.reshape(losses(finished), (2, 5)).mean(1), rtol=1e-6)


def test_the_logs_hold_every_step(finished):
    table = np.genfromtxt(finished / "metrics.csv", delimiter=",", names=True)
    assert table["loss"].tolist() == losses(finished)
    assert next((finished / "tensorboard").iterdir()).read_bytes().count(b"train/loss") == 10


def test_the_report_stands_alone_names_stand_ins_and_keeps_text_as_text(
    tiny_config, spots, tmp_path
):
    arrays = spots() | {"group": np.repeat(["<script>", "b", "c"], 24)}
    np.savez(tmp_path / "a.npz", **arrays, source="<b>spots", stand_in=True)
    results = train_and_evaluate(tiny_config({"data.path": str(tmp_path / "a.npz")}), tmp_path)
    page = (tmp_path / "report.html").read_text()
    assert "STAND-IN DATA: &lt;b&gt;spots" in page
    assert "STAND-IN DATA" in str(results)
    assert "<script>" not in page
    assert {uri[:10] for uri in re.findall(r'(?:src|href)="([^"]*)', page)} == {"data:image"}
