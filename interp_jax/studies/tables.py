"""Which rows make up each of the paper's tables."""

import collections

from interp_jax.objectives.iat import LOSSES
from interp_jax.studies.collect import REFERENCES, Row, Study, on_common_seeds

INTERPOLATORS_TITLE = "Interpolators (Table 1)"
RESTRICTION_TITLE = "Latent size D against encoder rank R (Tables 2 and 5)"
LOSSES_TITLE = "Interpolation-aware training (Tables 3 and 4)"
LABELS_TITLE = "Labelled training items (Figure 3)"


def restricted(study: Study, method: str | None = None) -> tuple[list[Row], list[Row]]:
    """The runs of each latent size, and those of each rank; the largest first."""
    sizes = study.rows("D = {latent_dim}", method, latent_dim=None)
    ranks = [row for row in study.rows("R = {rank}", method, rank=None) if row.variant.rank]
    return sizes[::-1], ranks[::-1]


def tables(study: Study) -> dict[str, list[Row]]:
    """Title -> rows, for the tables that the study has runs for."""
    plain = study.rows("unsupervised")
    runs = (run for variant, runs in study.variants.items() for run in runs.values())
    methods = dict.fromkeys(name for run in runs for name in run.results["methods"])
    interpolators = [name for name in methods if name not in REFERENCES]
    supervised = [row for loss in LOSSES for row in study.rows(loss, loss=loss)]
    budgets = study.rows("{labels} labels", loss="mlp_decode", labels=None)
    budgets = [row for row in budgets if row.variant.labels]
    sizes, ranks = restricted(study)
    chosen = {
        INTERPOLATORS_TITLE: [row for name in interpolators for row in study.rows(name, name)],
        RESTRICTION_TITLE: sizes + ranks if len(sizes + ranks) > 1 else [],
        LOSSES_TITLE: supervised and plain + supervised,
        LABELS_TITLE: budgets and plain + budgets + study.rows("all labels", loss="mlp_decode"),
    }
    return {
        title: _with_references(on_common_seeds(_told_apart(rows)))
        for title, rows in chosen.items()
        if rows
    }


def _with_references(rows: list[Row]) -> list[Row]:
    """Adds each no-model row from the first model that has it on every seed.

    Models that train on all labels come first, so that `lookup` has them all too, and competes.
    """
    sources = sorted(rows, key=lambda row: (bool(row.variant.labels), row.variant.loss == "none"))
    offers = ([row._replace(label=name, method=name) for row in sources] for name in REFERENCES)
    return rows + [found[0] for own in offers if (found := [row for row in own if row.complete])]


def _told_apart(rows: list[Row]) -> list[Row]:
    counts = collections.Counter(row.label for row in rows)
    return [
        row._replace(label=f"{row.label}, weight {row.variant.weight:g}, {row.variant.steps} steps")
        if counts[row.label] > 1
        else row
        for row in rows
    ]
