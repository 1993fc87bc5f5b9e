"""The validation score in the training log, and stopping by it."""

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from etils import epath

import interp_jax
from interp_jax.experiment import assembly
from interp_jax.experiment.run import run_of
from interp_jax.experiment.validation import validator
from interp_jax.experiment.workdir import Experiment
from interp_jax.objectives.objective import Objective
from interp_jax.training import checkpoints
from interp_jax.training.loop import Member, Schedule, train
from interp_jax.training.stopping import Validation

# Each step adds 1 to the one weight.
COUNTING = Objective(
    init=lambda data, key: {"params": {"count": jnp.float32(0)}},
    loss=lambda variables, *_: ({"loss": -variables["params"]["count"]}, {}),
    parts=("loss",),
    optimiser=optax.sgd(1.0, momentum=0.0),
)


@pytest.mark.parametrize(
    ("scores", "patience", "higher_is_better", "stalled"),
    [
        ([3, 2, 2, 4], 2, False, True),  # a tie is no gain
        ([3, 2, 2, 4], 3, False, False),
        ([3, 2, 2, 4], 2, True, False),
        ([3, 2, 2, 4], 0, False, False),
        ([], 1, False, False),
    ],
)
def test_a_run_stalls_after_so_many_scores_without_a_gain(
    scores, patience, higher_is_better, stalled
):
    history = [row for score in scores for row in ({"loss": 0}, {"loss": 0, "score": score})]
    assert Validation("score", float, higher_is_better).has_stalled(history, patience) is stalled


def test_each_member_stops_by_its_own_curve_and_stays_stopped(tmp_path):
    def best_at(step):
        validation = Validation("distance", lambda own: abs(float(own["params"]["count"]) - step))
        return Member(jnp.zeros(1), 0, epath.Path(tmp_path / str(step)), validation)

    early, late = best_at(3), best_at(9)
    schedule = Schedule(steps=99, checkpoint_every=50, log_every=2, validate_every=3, patience=2)
    train(COUNTING, [early, late], schedule)
    train(COUNTING, [early], schedule)
    for member, distances in ((early, [0, 3, 6]), (late, [6, 3, 0, 3, 6])):
        saved = checkpoints.latest(member.folder)
        assert saved.step == saved.variables["params"]["count"] == 3 * len(distances)
        assert [row["distance"] for row in saved.history if "distance" in row] == distances


def test_the_logged_score_is_that_of_evaluate_on_the_validation_split(tiny_config, tmp_path):
    changes = {"train.validate_every": 5, "train.validation_triplets": 30}
    results = interp_jax.train_and_evaluate(
        tiny_config(changes | {"eval.split": "validation"}), tmp_path
    )
    log = np.genfromtxt(tmp_path / "metrics.csv", delimiter=",", names=True)
    assert log["step"][~np.isnan(log["validation_mse"])].tolist() == [5, 10]
    assert log["validation_mse"][-1] == pytest.approx(results.mean("normalised", "mse").mean, 1e-5)


def test_data_without_t_is_scored_by_its_reconstruction(tiny_config, spots):
    data, config = interp_jax.Sequences(spots()["x"], None), tiny_config()
    experiment = Experiment(config, data.summary(), data.fingerprint)
    objective = assembly.build_objective(config, experiment.data)
    variables = jax.jit(objective.init)({"items": data.x}, jax.random.key(0))
    run, x = run_of(experiment, variables), data.x[data.indices("validation")] / 255
    expected = np.mean(np.square(2 * run.decode(run.encode(x)) - 2 * x))  # pixels in [-1, 1]
    assert validator(experiment, data).score(variables) == pytest.approx(expected, 1e-4)


def test_only_patience_needs_a_validation_split(tiny_config, spots):
    data = interp_jax.Sequences(**spots(), split=["train"] * 24 + ["test"] * 48)

    def validation(patience):
        config = tiny_config({"train.patience": patience})
        return validator(Experiment(config, data.summary(), data.fingerprint), data)

    assert validation(0) is None
    with pytest.raises(interp_jax.InputError, match="needs a validation score"):
        validation(3)
