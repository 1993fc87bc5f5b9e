"""Our models against the benchmarks' PyTorch versions of them; and the race itself."""

import jax
import numpy as np
import pytest
from test_graph_vae import random_graphs

from benchmarks import race, steps, survey
from interp_jax import Sequences
from interp_jax.config import load_config, override
from interp_jax.experiment import assembly

torch = pytest.importorskip("torch")
pytestmark = pytest.mark.slow


def differences(config, data, loss, dtype=torch.float32, scale=1):
    """Of the loss, and the largest of the gradients', given the same weights, items and noise."""
    from benchmarks.peers.training import loss_and_gradients

    settings, variables, plain = steps.peer_inputs(config, data)
    variables["params"] = jax.tree.map(lambda weight: scale * weight, variables["params"])
    objective = assembly.build_objective(config, data.summary())
    with jax.default_matmul_precision("highest"):
        ours = steps.loss_and_gradients(objective, variables, assembly.training_data(config, data))
    theirs = loss_and_gradients(loss, settings, variables, plain, dtype)
    assert set(theirs) - {"flops"} == set(ours)
    gaps = race.differences(ours, theirs)
    return gaps.pop("loss"), max(gaps.values())


@pytest.mark.parametrize(
    ("name", "shape"),
    [("shapenet", (64, 64, 3)), ("shapenet", (28, 45, 1)), ("images", (33, 40, 3))],
)
def test_the_cnn_vae_equals_pytorch(name, shape):
    from benchmarks.peers import networks, weights

    config = override(load_config(name), {"train.batch_size": 8, "model.latent_dim": 32})
    data = steps.noise_sequences(shape)
    # float64, so that what is left is our rounding alone.
    loss, gradients = differences(config, data, "image_losses:vae", torch.float64)
    assert loss < 1e-5
    # A LeakyReLU input within rounding of zero changes slope between float32 and float64.
    assert gradients < 5e-3

    variables, z = steps.peer_inputs(config, data)[1], np.float32(30 * np.eye(4, 32))
    model = assembly.build_model(config, data.summary())
    ours = model.apply(jax.device_put(variables), jax.device_put(z), method="render")
    folded = weights.for_inference(weights.to_torch(variables))["decoder"]
    theirs = networks.render(folded, torch.tensor(z), (shape[2], *shape[:2])).permute(0, 2, 3, 1)
    assert race.differences({"x": ours}, {"x": theirs.numpy()})["x"] < 1e-4


@pytest.mark.filterwarnings("ignore:Sparse")
@pytest.mark.parametrize("gcn", ["dense", "sparse"])
def test_the_graph_vae_equals_pytorch(gcn):
    pytest.importorskip("torch_geometric")
    changes = {"model.latent_dim": 8, "model.hidden_dim": 8, "train.batch_size": 4}
    config, x = override(load_config("citation"), changes), random_graphs()
    data = Sequences(x, np.arange(len(x)), split=["train"] * len(x))
    # Larger weights than at the start of training, so that the logits are not all near zero.
    assert max(differences(config, data, f"graphs:{gcn}_loss", scale=3)) < 1e-4


@pytest.mark.parametrize("model", [name for name in survey.MODELS if name != "vmf"])
def test_the_surveys_models_equal_pytorch(model):
    pytest.importorskip("pythae")
    config, data = survey.case(model, "mlp")
    # A LeakyReLU input within rounding of zero has another slope in float64, and which weights have
    # one depends on the processor. A wrong gradient would show with any weights.
    for seed in (0, 1):
        peer = survey.peer_loss(model)
        loss, gradients = differences(override(config, {"seed": seed}), data, peer, torch.float64)
        assert loss < 1e-5
        assert gradients < 5e-2
        if gradients < 5e-3:
            break
    assert gradients < 5e-3


def test_a_race_refuses_a_peer_that_computes_something_else():
    ours = race.Rival("interpolators:ours", ("slerp", (4, 8), False))

    def against(rule):
        peer = race.Rival("peers.interpolators:with_numpy", (rule, (4, 8)))
        return race.race(race.Contest("slerp", ours, {"NumPy": peer}, rounds=1))

    assert list(against("slerp")) == ["ours", "NumPy"]
    with pytest.raises(ValueError, match="NumPy computes something else"):
        against("linear")
