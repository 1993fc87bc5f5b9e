"""The paper's claims, each tested as paired differences between a study's runs."""

import io
from typing import NamedTuple

import numpy as np

from interp_jax.evaluation.intervals import Estimate, Units, estimate
from interp_jax.evaluation.metrics import METRICS
from interp_jax.objectives.iat import LOSSES
from interp_jax.studies.collect import Finished, Row, Study, on_common_seeds
from interp_jax.studies.tables import restricted

# A weighted sum of rows, the first of which the claim says is ahead.
Contrast = list[tuple[float, list[Row]]]


class Comparison(NamedTuple):
    words: str
    gain: Estimate  # in the primary metric; positive if it goes the paper's way
    seeds: int


class Claim(NamedTuple):
    words: str
    comparisons: list[Comparison]

    @property
    def verdict(self) -> str:
        signs = {comparison.gain.sign for comparison in self.comparisons}
        return "does not hold" if -1 in signs else "holds" if signs == {1} else "undecided"


def claims(study: Study) -> list[Claim]:
    """Those that the study has the runs for."""
    graph = "nodes" in study.example.results["data"]
    winner = "slerp" if graph else "normalised"
    trained = {loss: study.rows("", loss=loss) for loss in ("none", *LOSSES)}
    sizes, ranks = restricted(study)

    def over(*pairs: tuple[str, str]) -> dict[str, Contrast]:
        return {f"{a} over {b}": [(1, trained[a]), (-1, trained[b])] for a, b in pairs}

    wanted: dict[str, dict[str, Contrast]] = {
        f"{winner} wins on {'graphs' if graph else 'images'}": {
            f"{winner} over {other}": [(1, study.rows("", winner)), (-1, study.rows("", other))]
            for other in ("linear", "slerp", "normalised")
            if other != winner
        },
        "low rank beats low dimension": {
            f"{rank.label} over {size.label}": [(1, [rank]), (-1, [size])]
            for rank in ranks
            for size in sizes
            if rank.variant.rank == size.variant.latent_dim
        },
        "supervision helps": over(*((loss, "none") for loss in LOSSES)),
        "decode beats latent": over(("decode", "latent"), ("mlp_decode", "mlp_latent")),
        "the MLP helps": over(("mlp_decode", "decode"), ("mlp_latent", "latent")),
    }
    if graph:
        few = study.rows("", loss="mlp_decode", labels=25)
        wanted["graph labels saturate near 25"] = {
            "25 labels over 80% of the gain from all": [
                (1, few),
                (-0.8, trained["mlp_decode"]),
                (-0.2, trained["none"]),
            ]
        }
    tested = (Claim(words, _compare(study, contrasts)) for words, contrasts in wanted.items())
    return [claim for claim in tested if claim.comparisons]


def _compare(study: Study, contrasts: dict[str, Contrast]) -> list[Comparison]:
    comparisons = []
    for words, contrast in contrasts.items():
        # A missing run, or two that would both fit, leaves the comparison out.
        if any(len(rows) != 1 for _, rows in contrast):
            continue
        rows = on_common_seeds([rows[0] for _, rows in contrast])
        if any(row.runs.keys() != rows[0].runs.keys() for row in rows):
            continue
        weights = np.array([weight for weight, _ in contrast])
        weights = weights if METRICS[study.primary].higher_is_better else -weights
        if (seeds := len(rows[0].runs)) > 1:
            values = np.array([row.means(study.primary) for row in rows])
            units = Units(np.arange(seeds), np.zeros((seeds, 3), int))
        else:
            stored = [_scores(*row.runs.values()) for row in rows]
            keys = [f"{row.method}/{study.primary}" for row in rows]
            values = np.array([scores[key] for scores, key in zip(stored, keys, strict=True)])
            units = Units(stored[0]["object"], stored[0]["items"])
        gain = estimate(weights @ values, units, tests=len(contrasts))
        comparisons.append(Comparison(words, gain, seeds))
    return comparisons


def _scores(run: Finished) -> np.lib.npyio.NpzFile:
    return np.load(io.BytesIO((run.workdir / "scores.npz").read_bytes()), allow_pickle=False)
