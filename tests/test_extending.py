"""The examples of docs/extending.md."""

import json
import re
import sys
import types
from pathlib import Path

import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose

import interp_jax
from interp_jax import InputError, Sequences
from interp_jax import config as configuration
from interp_jax.config import base, override
from interp_jax.data.readers import registry
from interp_jax.experiment import assembly, checks
from interp_jax.items import KINDS
from interp_jax.models.registry import MODELS
from interp_jax.nn.shard import DEVICE_AXIS

PAGE = (Path(__file__).parent.parent / "docs" / "extending.md").read_text()
MODULE, OWN_LOSS, MODEL, METRIC, READER, KIND = re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL)


def run(source):
    names = {}
    exec(source, names)
    return types.SimpleNamespace(**names)


def first_losses(config, data):
    checks.check(config)
    checks.refuse_unread_settings(config, data.summary())
    objective, key = assembly.build_objective(config, data.summary()), jax.random.key(0)

    def parts(step, visible):
        return objective.loss(objective.init(visible, key), visible, key, step)[0]

    loss = jax.jit(jax.vmap(parts, (0, None), axis_name=DEVICE_AXIS))
    return loss(np.zeros(1, int), assembly.training_data(config, data))


@pytest.mark.parametrize(("name", "part"), [("MyModel", "reconstruction"), ("Sparse", "error")])
def test_the_users_modules(name, part, spots, tmp_path, monkeypatch):
    (tmp_path / "my_module.py").write_text(MODULE + OWN_LOSS)
    monkeypatch.syspath_prepend(tmp_path)
    config = override(base(), {"model.name": f"my_module:{name}", "model.options.width": "4"})
    parts = first_losses(config, Sequences(**spots()))
    del sys.modules["my_module"]
    assert parts["loss"] > parts[part] > 0


def test_the_model(spots, tmp_path, monkeypatch):
    (tmp_path / "models").mkdir()
    (tmp_path / "models" / "denoising.py").write_text(MODEL)
    own = configuration._models_own_settings()
    with monkeypatch.context() as elsewhere:
        elsewhere.setattr(configuration, "__file__", str(tmp_path / "config.py"))
        added = configuration._models_own_settings.__wrapped__()
    monkeypatch.setattr(configuration, "_models_own_settings", lambda: own | added)
    monkeypatch.setitem(MODELS, "denoising", run(MODEL).SPEC)

    config, data = (
        override(base(), {"model.widths": "2,", "model.noise": 0.5}),
        Sequences(**spots()),
    )
    with pytest.raises(InputError, match=r"model\.noise applies to denoising, not to vae"):
        first_losses(config, data)
    parts = first_losses(override(config, {"model.name": "denoising"}), data)
    assert_allclose(parts["loss"], parts["reconstruction"] + 2.5e-4 * parts["kl"], 1e-5)


def test_the_metric():
    results = run(METRIC).results
    t1, t2, t3 = results.triplets.t.T
    # A chord misses a parabola by the product of the distances to its ends.
    assert_allclose(results.scores["linear"]["largest"], (t2 - t1) * (t3 - t2), atol=1e-5)


def test_the_reader(tmp_path, monkeypatch):
    monkeypatch.setitem(registry.READERS, "records", run(READER).read_records)
    path = tmp_path / "records.json"
    path.write_text(json.dumps([{"time": t, "values": [t, -t]} for t in range(30)]))
    data = interp_jax.load_data(path, kind="records")
    assert_allclose(data.x, np.column_stack([data.t, -data.t]))


def test_the_kind(monkeypatch, tmp_path):
    monkeypatch.setitem(KINDS, "angles", run(KIND).AngleKind())
    t = np.linspace(0, 3, 60)
    data = Sequences((t + 5) % (2 * np.pi), t, kind="angles", split_by="view")
    results = interp_jax.evaluate(lambda x: x, lambda z: z, data, triplets=50)
    assert results.mean("crossfade", "mse").mean < 1e-10 < 0.1 < results.mean("linear", "mse").mean
