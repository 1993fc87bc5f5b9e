"""The validation score in the training log, and stopping by it."""

import jax.numpy as jnp
import optax
import pytest
from etils import epath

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
