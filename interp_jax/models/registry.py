"""Every `model.name`: how it is built, what its training sees, and its objective."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import optax
from jaxtyping import Int
from ml_collections import ConfigDict

from interp_jax.data.labels import MAX_CLASSES, Label
from interp_jax.data.sequences import Sequences
from interp_jax.data.splits import members_by_group
from interp_jax.data.triplets import labelled_triplets
from interp_jax.errors import InputError
from interp_jax.models.bigan import BiGan
from interp_jax.models.cnn_vae import CnnVae
from interp_jax.models.deep_families import Def
from interp_jax.models.gan import Gan
from interp_jax.models.graph_vae import GraphVae
from interp_jax.models.hvae import Hvae
from interp_jax.models.lvae import Lvae
from interp_jax.models.mlvae import MlVae
from interp_jax.models.model import Model, halving_sizes
from interp_jax.models.pose import PoseModel
from interp_jax.models.semi import SemiVae
from interp_jax.models.timeline import Timeline
from interp_jax.models.vlae import Vlae
from interp_jax.models.vmf import VmfVae
from interp_jax.models.warp import WarpModel
from interp_jax.nn.networks import Network
from interp_jax.objectives import iat
from interp_jax.objectives.adversarial import adversarial
from interp_jax.objectives.augmented import warp_objective
from interp_jax.objectives.dip import Dip
from interp_jax.objectives.elbo import Elbo, elbo
from interp_jax.objectives.grouped import grouped_elbo
from interp_jax.objectives.groups import group_table
from interp_jax.objectives.mean_field import mean_field
from interp_jax.objectives.objective import Objective
from interp_jax.objectives.posed import pose_objective, timeline_objective
from interp_jax.objectives.semi_supervised import semi_supervised
from interp_jax.priors import for_prior

Summary = dict[str, Any]
Items = Int[np.ndarray, " items"]
# Training draws from all triplets of the labelled items, or from this many if there are more.
_TRIPLET_POOL = 10**6
_LADDER_WARMUP = 1000


class Entry(NamedTuple):
    """`extras` is what training sees beside the items themselves."""

    takes: str  # "images", "graphs" or "counts"
    build: Callable[[ConfigDict, Summary], Model]
    objective: Callable[[ConfigDict, Any], Objective]
    extras: Callable[[ConfigDict, Sequences, Items], dict[str, Any]] = lambda *_: {}


def _require(condition: object, message: str) -> None:
    if not condition:
        raise InputError(message)


def _network(config: ConfigDict, summary: Summary) -> Network:
    own, (height, width, channels) = config.model, summary["shape"]
    return Network((height, width, channels), own.widths, own.activation, own.dtype, own.network)


def _image_vae(kind: type[CnnVae], *keys: str) -> Callable[..., Model]:
    """`keys` are the `model` settings that the class takes beyond the plain VAE's."""

    def build(config: ConfigDict, summary: Summary, **more: Any) -> Model:
        names = ("latent_dim", "rank", "likelihood", *keys)
        return kind(_network(config, summary), **{key: config.model[key] for key in names}, **more)

    return build


def _semi(config: ConfigDict, summary: Summary) -> Model:
    label = Label.named(config.model.label, summary)
    _require(
        label.classes <= MAX_CLASSES,
        f"a label may have {MAX_CLASSES} classes; {label.name} has {label.classes:,}",
    )
    return _image_vae(SemiVae)(config, summary, label_size=label.size, discrete=bool(label.classes))


def _gan(kind: type[Gan]) -> Callable[..., Model]:
    return lambda config, summary: kind(
        _network(config, summary),
        config.model.latent_dim,
        config.model.prior,
        config.eval.inference_steps,
    )


def _graph_vae(config: ConfigDict, summary: Summary) -> Model:
    own = config.model
    return GraphVae(summary["nodes"], own.latent_dim, own.rank, own.hidden_dim, own.dtype)


def _def(config: ConfigDict, summary: Summary) -> Model:
    own = config.model
    latents = own.latents * own.layers if len(own.latents) == 1 else own.latents
    sizes = halving_sizes(own.latent_dim, own.layers)
    return Def(summary["shape"][0], sizes, latents, own.weights, config.eval.inference_steps)


def _pose(config: ConfigDict, summary: Summary) -> Model:
    views = summary["splits"]["train"] // summary["groups"]
    harmonics = int(np.clip(views // 4, 2, 64))
    return PoseModel(
        _network(config, summary), config.model.latent_dim, bool(summary["period"]), harmonics
    )


def optimiser(
    config: ConfigDict, b1: float = 0.9, speed: float = 1.0
) -> optax.GradientTransformation:
    train = config.train
    adam = optax.adam(speed * train.learning_rate, b1=b1, b2=train.adam_b2)
    return (
        optax.chain(optax.clip_by_global_norm(train.max_gradient_norm), adam)
        if train.max_gradient_norm
        else adam
    )


def supervision(config: ConfigDict, model: Model) -> iat.Supervision:
    own, (suited, reasons) = config.iat, for_prior(model.prior)
    _require(
        own.interpolator in suited,
        f"iat.interpolator={own.interpolator} {reasons.get(own.interpolator)}; "
        f"use {', '.join(suited)}",
    )
    return iat.Supervision(own.loss, suited[own.interpolator], own.weight, own.batch_size)


def _elbo_settings(config: ConfigDict, model: Model) -> Elbo:
    train = config.train
    # A graph's error is a mean over N^2 pairs, so a weight of 1 gives its (class-weighted) ELBO.
    kl_weight = train.kl_weight / (model.nodes**2 if isinstance(model, GraphVae) else 1)
    usual = _LADDER_WARMUP * isinstance(model, Lvae)
    return Elbo(train.batch_size, kl_weight, usual if train.kl_warmup is None else train.kl_warmup)


def _elbo(config: ConfigDict, model: Model) -> Objective:
    settings = (model, _elbo_settings(config, model), optimiser(config))
    if config.iat.loss == "none":
        return elbo(*settings)
    return iat.interpolation_aware(*settings, supervision(config, model))


def _dip(config: ConfigDict, model: Model) -> Objective:
    loss = Dip(config.model.dip, *map(float, config.model.dip_weights)).batch_loss
    return elbo(model, _elbo_settings(config, model), optimiser(config), loss, ("covariance",))


def _bound(objective: Callable[..., Objective], key: str) -> Callable[..., Objective]:
    """For a variant of the ELBO that takes one more `model` setting."""
    return lambda config, model: objective(
        model, _elbo_settings(config, model), optimiser(config), config.model[key]
    )


def _batched(objective: Callable[..., Objective]) -> Callable[..., Objective]:
    return lambda config, model: objective(model, config.train.batch_size, optimiser(config))


def _adversarial(config: ConfigDict, model: Gan) -> Objective:
    # Momentum makes two players overshoot each other.
    players = (optimiser(config, 0.5, speed) for speed in (1.0, config.model.critic_rate))
    return adversarial(model, config.train.batch_size, *players)


def _triplets(config: ConfigDict, data: Sequences, items: Items) -> dict[str, Any]:
    pool = labelled_triplets(data, items, config.iat.labels, _TRIPLET_POOL, config.seed)
    return {"triplets": np.searchsorted(items, pool.items).astype(np.int32), "lam": pool.lam}


def _triplets_if_supervised(config: ConfigDict, data: Sequences, items: Items) -> dict[str, Any]:
    return {} if config.iat.loss == "none" else _triplets(config, data, items)


def _groups(config: ConfigDict, data: Sequences, items: Items) -> dict[str, Any]:
    """The objects, or the classes of `model.label` if it is set or there is one object."""
    summary, name = data.summary(), config.model.label
    label = Label.named("group" if name == "auto" and summary["groups"] > 1 else name, summary)
    _require(
        label.classes, f"mlvae groups items by object or by a discrete label, not by {label.name}"
    )
    return {"groups": group_table(label.values(data)[items])}


def known_labels(config: ConfigDict, data: Sequences, items: Items) -> tuple[Label, Items]:
    """A semi-supervised run's label, and which of its training items have it."""
    label = Label.named(config.model.label, data.summary())
    return label, label.chosen(data, items, config.model.labels, config.seed)


def _labels(config: ConfigDict, data: Sequences, items: Items) -> dict[str, Any]:
    label, known = known_labels(config, data, items)
    return {
        "labelled": np.searchsorted(items, known).astype(np.int32),
        "labels": label.encoded(data, known)[known],
    }


def _places(config: ConfigDict, data: Sequences, items: Items) -> dict[str, Any]:
    """Each item's share of a turn, or of the stretch of t that its object's items cover."""
    place = data.t[items] / (data.period or 1)
    for _, own in [] if data.period else members_by_group(data.group[items]):
        place[own] = (place[own] - place[own].min()) / (np.ptp(place[own]) or 1)
    return {"place": place.astype(np.float32), "groups": group_table(data.group[items])}


def _timeline(config: ConfigDict, summary: Summary) -> Model:
    _require(
        summary["groups"] == 1 and not summary["period"],
        "timeline takes one graph, and a t with no period",
    )
    return Timeline(summary["nodes"], config.model.hidden_dim)


MODELS = {
    "vae": Entry("images", _image_vae(CnnVae), _elbo, _triplets_if_supervised),
    "gvae": Entry("graphs", _graph_vae, _elbo, _triplets_if_supervised),
    "vmf": Entry("images", _image_vae(VmfVae, "kappa"), _elbo, _triplets_if_supervised),
    "hvae": Entry("images", _image_vae(Hvae, "layers"), _elbo),
    "lvae": Entry("images", _image_vae(Lvae, "layers"), _elbo),
    "vlae": Entry("images", _image_vae(Vlae, "layers"), _elbo, _triplets_if_supervised),
    "dip": Entry("images", _image_vae(CnnVae), _dip),
    "mlvae": Entry(
        "images", _image_vae(MlVae, "style_dim"), _bound(grouped_elbo, "group_size"), _groups
    ),
    "semi": Entry("images", _semi, _bound(semi_supervised, "label_weight"), _labels),
    "bigan": Entry("images", _gan(BiGan), _adversarial),
    "gan": Entry("images", _gan(Gan), _adversarial),
    "def": Entry("counts", _def, lambda config, model: mean_field(model, optimiser(config))),
    "pose": Entry("images", _pose, _batched(pose_objective), _places),
    "warp": Entry(
        "images", lambda *a: WarpModel(_network(*a)), _batched(warp_objective), _triplets
    ),
    "timeline": Entry("graphs", _timeline, _batched(timeline_objective), _places),
}
# Those that `iat.loss` applies to.
SUPERVISABLE = tuple(
    name for name, entry in MODELS.items() if entry.extras is _triplets_if_supervised
)
