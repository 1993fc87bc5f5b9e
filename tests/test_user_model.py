"""`model.name=my_module:MyModel`. This file is itself the user's module."""

import dataclasses
import json
import shutil
import subprocess
import sys
from pathlib import Path

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose

import interp_jax
from interp_jax import InputError, Sequences, gather, train_and_evaluate
from interp_jax.config import base, override
from interp_jax.experiment import assembly, checks, job
from interp_jax.experiment.run import run_of
from interp_jax.experiment.scoring import score_run
from interp_jax.experiment.workdir import Experiment
from interp_jax.graphs import Factors, Snapshots
from interp_jax.nn.shard import DEVICE_AXIS


class Plain(nn.Module):
    item_shape: tuple
    latent_dim: int = 3

    def setup(self):
        self.down, self.up = nn.Dense(self.latent_dim), nn.Dense(int(np.prod(self.item_shape)))

    def encode(self, x):
        return self.down(x.reshape(len(x), -1))

    def decode(self, z):
        return self.up(z).reshape(-1, *self.item_shape)


class Regularised(Plain):
    dropout: float = 0.0

    def setup(self):
        super().setup()
        self.norm, self.drop = nn.BatchNorm(momentum=0.5), nn.Dropout(self.dropout)

    def encode(self, x, train=False):
        mean = self.drop(self.norm(super().encode(x), not train), deterministic=not train)
        return mean, jnp.full_like(mean, -4.0)


class OwnLoss(Plain):
    penalty: float = 0.0

    def loss(self, x, key):
        z = self.encode(x)
        error = jnp.abs(self.decode(z) - x).reshape(len(x), -1).mean(1)
        return {"loss": error + self.penalty, "l1": error, "noise": jax.random.uniform(key)}


class Degrees(nn.Module):
    item_shape: tuple

    def setup(self):
        self.down, self.up = nn.Dense(2), nn.Dense(4 * self.item_shape[0])

    def encode(self, x):
        return self.down(x.present.astype(float))

    def decode(self, z):
        source, target = jnp.split(self.up(z).reshape(len(z), -1, 4), 2, axis=-1)
        return Factors(source, target, jnp.zeros(len(z)))


def config_of(name, **changes):
    settings = {"model.name": f"{__name__}:{name}", "train.batch_size": 6, **changes}
    return override(base(), settings)


def parts_and_statistics(config, data, devices=1):
    """Of the first step, with the variables that it starts from."""
    objective, key = assembly.build_objective(config, data.summary()), jax.random.key(0)
    visible = jax.device_put(assembly.training_data(config, data))
    variables = jax.jit(objective.init)(visible, key)
    loss = jax.vmap(
        lambda step: objective.loss(variables, visible, key, step), axis_name=DEVICE_AXIS
    )
    return *jax.jit(loss)(np.zeros(devices, int)), variables


def signals():
    t = np.arange(40.0)
    return Sequences(50 * np.sin(t[:, None] / 9 + np.arange(5)[None]), t, kind="arrays")


@pytest.fixture(scope="module")
def settings(tiny_settings):
    kept = {key: value for key, value in tiny_settings.items() if not key.startswith("model.")}
    own = {"model.name": f"{__name__}:Regularised", "model.options.dropout": 0.2}
    return kept | own | {"iat.loss": "mlp_decode", "eval.analogies": 0, "train.steps": 6}


@pytest.fixture(scope="module")
def workdir(settings, tmp_path_factory):
    path = tmp_path_factory.mktemp("runs") / "mine"
    train_and_evaluate(override(base(), settings), path)
    return path


def test_it_is_trained_scored_and_loaded_with_its_options(workdir):
    results, run = json.loads((workdir / "results.json").read_text()), interp_jax.load(workdir)
    assert {"linear", "mlp", "crossfade"} <= results["methods"].keys()
    assert (results["model"]["latent_dim"], run.model.module.dropout) == (3, 0.2)
    assert f"{__name__}:Regularised" in (workdir / "report.html").read_text()
    # Out of training there is no dropout, and BatchNorm uses the statistics that it gathered.
    x, own = run.read_data().x[:4], jax.tree.map(np.asarray, run.variables)
    layers, norm = own["params"]["module"], own["batch_stats"]["module"]["norm"]
    z = x.reshape(4, -1) / 255 @ layers["down"]["kernel"] + layers["down"]["bias"]
    z = (z - norm["mean"]) / np.sqrt(norm["var"] + 1e-5)
    assert np.abs(norm["mean"]).min() > 0
    assert_allclose(run.encode(x), z * layers["norm"]["scale"] + layers["norm"]["bias"], atol=1e-3)
    assert run.sample(jax.random.key(0), 2).shape == (2, 12, 12, 3)


@pytest.mark.parametrize("dtype", [np.float32, np.int64])
def test_encode_refuses_pixels_of_0_to_255_that_are_not_uint8(workdir, dtype):
    with pytest.raises(InputError, match=r"encode takes uint8, or floats in \[0, 1\]"):
        interp_jax.load(workdir).encode(np.full((1, 12, 12, 3), 200, dtype))


def test_encode_works_under_jit_and_grad(workdir):
    encode, x = interp_jax.load(workdir).encode, jnp.full((4, 12, 12, 3), 0.5)
    assert_allclose(jax.jit(lambda f, x: f(x))(encode, x), jax.jit(lambda: encode(x))(), 1e-4)
    assert np.abs(jax.grad(lambda x: encode(x).sum())(x)).max() > 0


@pytest.mark.slow
def test_it_resumes_exactly_loads_in_a_fresh_process_and_is_gathered(
    workdir, settings, tiny_config, tmp_path, capsys
):
    for steps in (3, 6):
        job.train_together([(override(base(), settings | {"train.steps": steps}), tmp_path / "a")])
    assert interp_jax.load(tmp_path / "a").history == interp_jax.load(workdir).history

    code = f"import interp_jax; print(interp_jax.load({str(workdir)!r}).model.module.dropout)"
    options = {"cwd": Path(__file__).parent, "capture_output": True, "text": True}
    assert subprocess.run([sys.executable, "-c", code], **options).stdout == "0.2\n"

    train_and_evaluate(tiny_config({"eval.analogies": 0}), tmp_path / "paper")
    gather.main([str(workdir), str(tmp_path / "paper"), f"--out={tmp_path}"])
    lines = capsys.readouterr().out.split("Paired tests")[1].splitlines()
    paired = next(line for line in lines if " of vae " in line)
    assert paired.startswith(f"{__name__}:Regularised: ")
    assert "significant" in paired
    mine, paper = (
        json.loads((path / "results.json").read_text()) for path in (workdir, tmp_path / "paper")
    )
    best = [own["methods"][own["among_methods"]["best"]]["mse"]["mean"] for own in (mine, paper)]
    assert f" {best[1] - best[0]:+.4f} ±" in paired


def test_batch_norm_spans_the_devices():
    one, three = (parts_and_statistics(config_of("Regularised"), signals(), n) for n in (1, 3))
    jax.tree.map(lambda a, b: assert_allclose(b, np.repeat(a, 3, 0), 1e-4), one[:2], three[:2])


def test_its_own_loss_is_what_is_minimised_beside_the_interpolation_loss():
    changes = {"model.options.penalty": "7.0", "iat.loss": "decode", "iat.weight": 0.5}
    data = signals()
    data = Sequences(np.tile(data.x[:1], (40, 1)), data.t, kind="arrays")
    parts, _, variables = parts_and_statistics(config_of("OwnLoss", **changes), data)
    module, own = OwnLoss((5,)), {"params": variables["params"]["module"]}
    decoded = module.apply(own, module.apply(own, data.x, method="encode"), method="decode")
    assert_allclose(parts["l1"], np.abs(decoded - data.x).mean(), 1e-4)
    assert_allclose(parts["loss"], parts["l1"] + 7 + 0.5 * parts["interpolation"], 1e-5)
    assert 0 < parts["noise"] < 1


class Signed(OwnLoss):
    def decode(self, z):
        return super().decode(z) - 1


def test_with_its_own_loss_a_decoder_of_another_scale_is_not_scored(spots):
    data = Sequences(**spots())
    config = config_of("Signed")
    variables = parts_and_statistics(config, data)[2]
    with pytest.raises(InputError, match="decode returned pixels from"):
        score_run(run_of(Experiment(config, data.summary(), ""), variables), data)


def test_a_graph_module_gets_the_weighted_cross_entropy():
    x = Snapshots.of([0, 1, 2], [1, 2, 3], np.ones((20, 3)), 4)
    parts, _, variables = parts_and_statistics(config_of("Degrees"), Sequences(x, np.arange(20)))
    module, own = Degrees((4, 4)), {"params": variables["params"]["module"]}
    factors = module.apply(own, module.apply(own, x[:1], method="encode"), method="decode")
    logits, edges = np.asarray(factors.source[0] @ factors.target[0].T), np.eye(4, k=1, dtype=bool)
    others = ~edges & ~np.eye(4, dtype=bool)
    truth = (np.logaddexp(0, -logits[edges]).mean() + np.logaddexp(0, logits[others]).mean()) / 2
    assert_allclose(parts["loss"], truth, 1e-4)


class NoDecoder(nn.Module):
    def encode(self, x):
        return x


class WrongShape(Plain):
    def decode(self, z):
        return self.up(z)[:, :2]


class ThreeOutputs(Plain):
    def encode(self, x):
        return (super().encode(x),) * 3


class Integers(Plain):
    def encode(self, x):
        return super().encode(x).astype(int)


class AlwaysDrops(Plain):
    @nn.compact
    def encode(self, x):
        return nn.Dropout(0.5, deterministic=False)(super().encode(x))


class AlwaysNormalises(Plain):
    @nn.compact
    def encode(self, x):
        return nn.BatchNorm(use_running_average=False)(super().encode(x))


class Unnamed(nn.Module):
    @nn.compact
    def encode(self, x):
        return nn.Dense(5)(x)

    @nn.compact
    def decode(self, z):
        return nn.Dense(5)(z)


class Crashes(Plain):
    def decode(self, z):
        return z @ jnp.ones((7, 7))


class NeedsAWidth(Plain):
    width: int = dataclasses.field(kw_only=True)


class LossPerValue(Plain):
    def loss(self, x):
        return x


@pytest.mark.parametrize(
    ("name", "changes", "message"),
    [
        ("Absent", {}, "defines no Absent"),
        ("signals", {}, "not a subclass of flax.linen.Module"),
        ("NoDecoder", {}, "needs a method named decode"),
        ("WrongShape", {}, r"must return shape \(3, 5\), not float32\[3,2\]"),
        ("ThreeOutputs", {}, r"or \(mean, log_variance\)"),
        ("Integers", {}, r"must return floats .* int32\[3,3\]"),
        ("AlwaysDrops", {}, "give them a `train` argument"),
        ("AlwaysNormalises", {}, "give them a `train` argument"),
        ("Unnamed", {}, "both make a layer that Flax names Dense_0"),
        ("Crashes", {}, r"TypeError: dot_general.*\(in decode, line \d+ of .*test_user_model.py"),
        ("NeedsAWidth", {}, "width"),
        ("LossPerValue", {}, "one value for each item"),
        ("Plain", {"model.options.depth": 2}, "depth is not one of its fields, .*latent_dim"),
        ("Plain", {"model.widths": "4,8"}, "model.widths applies to vae"),
        ("Plain", {"train.kl_weight": 1}, "train.kl_weight applies to vae"),
    ],
)
def test_a_module_that_does_not_fit_is_told_why(name, changes, message):
    with pytest.raises(InputError, match=message):
        checks.refuse_unread_settings(config_of(name, **changes), signals().summary())


@pytest.mark.parametrize("value", [nn.relu, "64", {"a": 1}])
def test_an_option_that_would_not_load_again_is_refused(value):
    config = config_of("Plain")
    config.model.options.widths = [1, [2, 3]]
    checks.check(config)
    config.model.options.other = value
    with pytest.raises(InputError, match="cannot be saved"):
        checks.check(config)


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("planted:Model", "no module planted on the Python path"),
        ("theirs.planted:Model", "code is never run from one"),
        ("theirs/planted.py:Model", "must have the form"),
        ("subprocess:Popen", "not a subclass of flax.linen.Module"),
        ("this:Model", "a part of Python itself"),
        ("pytest.__main__:Model", "is a program"),
    ],
)
def test_a_work_directory_is_data(name, message, workdir, tmp_path, monkeypatch):
    theirs = shutil.copytree(workdir, tmp_path / "theirs")
    (theirs / "planted.py").write_text("raise SystemExit('it ran')")
    record = json.loads((theirs / "experiment.json").read_text())
    record["config"]["model.name"] = name
    (theirs / "experiment.json").write_text(json.dumps(record))
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises(InputError, match=message):
        interp_jax.load(theirs)
