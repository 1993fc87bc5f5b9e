"""Each model shows, on real data, the property that it exists for. `-s` prints the figures."""

import functools
import tempfile

import jax
import numpy as np
import optax
import pytest
from sklearn.decomposition import LatentDirichletAllocation

import interp_jax
from interp_jax.config import load_config, override
from interp_jax.evaluation import documents
from interp_jax.experiment import assembly
from interp_jax.files import locate
from interp_jax.models.semi import label_loss
from interp_jax.nn.shard import local_shard
from interp_jax.objectives.elbo import observed
from interp_jax.objectives.objective import objective_of
from interp_jax.training import checkpoints
from interp_jax.training.loop import Member, Schedule, train

pytestmark = pytest.mark.slow


@pytest.fixture
def trained(real_data, tmp_path):
    def run(config, changes):
        folder = {"mnist": "mnist", "counts": "def-wikipedia"}.get(config)
        changes = changes | ({"data.path": str(real_data(folder))} if folder else {})
        workdir = tempfile.mkdtemp(dir=tmp_path)
        results = interp_jax.train_and_evaluate(
            override(load_config(f"{config}:small"), changes), workdir
        )
        print("\nMEASURED", changes, {k: v for k, v in results.model.items() if k != "topics"})
        return results, interp_jax.load(workdir)

    return run


@pytest.fixture
def mnist(trained):
    return functools.partial(trained, "mnist")


def test_a_sphere_fits_digits_better_than_a_plane(mnist):
    sphere, plane = (
        mnist(changes)[0].model["likelihood"]["log_likelihood"]["mean"]
        for changes in ({"model.name": "vmf", "model.latent_dim": 3}, {"model.latent_dim": 2})
    )
    assert sphere > plane


def test_the_ladder_uses_its_upper_layers_more(mnist):
    def use(name, changes=()):
        """The KL and the active units of each layer."""
        layers = mnist({"model.name": name, "model.layers": 4, **dict(changes)})[0].model["parts"]
        return np.array([(layer["kl"], layer["active_units"]) for layer in layers.values()])

    ladder, plain, warmed = use("lvae"), use("hvae"), use("hvae", {"train.kl_warmup": 1000})
    assert (ladder[1:].sum(0) > plain[1:].sum(0) + 1).all()
    # Warm-up alone wakes upper layers too, and how many depends on the processor's rounding. They
    # then hold a smaller share of the KL than the ladder's do.
    shares = [layers[1:, 0].sum() / layers[:, 0].sum() for layers in (ladder, warmed)]
    assert shares[0] > shares[1] + 0.03


def test_unlabelled_digits_improve_on_the_same_classifier(mnist, tmp_path):
    changes = {"model.name": "semi", "model.labels": 100, "train.steps": 2500, "eval.samples": 1}
    results, run = mnist(changes)
    data = run.read_data()

    def supervised(bound, visible, key, step):
        shard = local_shard(run.config.train.batch_size)
        rows = shard.choose(key, len(visible["labels"]))
        x = observed(bound, visible["items"][visible["labelled"][rows]], shard, key)
        return {
            "loss": shard.mean(
                label_loss(True, bound.classifier(x, shard), visible["labels"][rows])
            )
        }

    alone = objective_of(
        run.model, supervised, ("loss",), optax.adam(run.config.train.learning_rate)
    )
    member = Member(assembly.training_data(run.config, data), 0, locate(tmp_path))
    train(alone, [member], Schedule(2500, 2500, 500))
    variables = checkpoints.latest(locate(tmp_path / "checkpoints")).variables
    test = data.indices("test")
    guesses = run.model.apply(jax.device_put(variables), data.x[test], method="encode")[
        :, :10
    ].argmax(1)
    accuracy = np.mean(guesses == data.labels["label"][test])
    print("MEASURED alone", accuracy)
    assert results.model["label"]["accuracy"] > accuracy + 0.04 > 0.7


def test_a_bigans_encoder_inverts_its_generator(mnist):
    errors = mnist({"model.name": "bigan", "model.latent_dim": 8})[0].model["recovery"]
    assert errors["mean_error"] < 0.3 * errors["chance_error"]


def test_inversion_recovers_a_gans_codes(mnist):
    errors = mnist({"model.name": "gan", "model.latent_dim": 8, "eval.item_count": 200})[0].model[
        "recovery"
    ]
    assert errors["median_error"] < 0.02 * errors["chance_error"]


def test_a_def_predicts_articles_as_well_as_lda(trained):
    results, run = trained("counts", {})
    data = run.read_data()
    articles = data.x[data.indices("train")].to_scipy().astype(float)

    def perplexity(lda, split):
        seen, hidden = documents.halves(data.x[data.indices(split)], 0)
        shares = lda.transform(seen.to_scipy().astype(float))
        topics = lda.components_ / lda.components_.sum(1, keepdims=True)
        return documents.perplexity(
            documents.negative_log_likelihood(lambda rows: shares[rows] @ topics, hidden), hidden
        )

    options = {"n_components": run.config.model.latent_dim, "max_iter": 30, "random_state": 0}
    rivals = [
        LatentDirichletAllocation(topic_word_prior=p, **options).fit(articles)
        for p in (0.1, 0.3, 0.6)
    ]
    peer = perplexity(min(rivals, key=lambda lda: perplexity(lda, "validation")), "test")
    print("MEASURED LDA", peer, *results.model["topics"][:8], sep="\nMEASURED ")
    ours = results.model["perplexity"]
    assert ours["model"] < min(1.03 * peer, 0.75 * ours["unigram"])
    assert any({"city", "population"} <= set(topic["words"]) for topic in results.model["topics"])
