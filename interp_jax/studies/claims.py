"""The paper's claims, each tested as paired differences between a study's runs."""

from typing import NamedTuple

from interp_jax.items import KINDS
from interp_jax.objectives.iat import LOSSES
from interp_jax.studies.collect import Row, Study
from interp_jax.studies.paired import Comparison, compare
from interp_jax.studies.tables import restricted

# A weighted sum of rows, the first of which the claim says is ahead.
Contrast = list[tuple[float, list[Row]]]


class Claim(NamedTuple):
    words: str
    comparisons: list[Comparison]

    @property
    def verdict(self) -> str:
        signs = {comparison.gain.sign for comparison in self.comparisons}
        return "does not hold" if -1 in signs else "holds" if signs == {1} else "undecided"


def claims(study: Study) -> list[Claim]:
    """Those that the study has the runs for."""
    kind = study.example.results["data"]["kind"]
    trained = {loss: study.rows("", loss=loss) for loss in ("none", *LOSSES)}
    sizes, ranks = restricted(study)

    def over(*pairs: tuple[str, str]) -> dict[str, Contrast]:
        return {f"{a} over {b}": [(1, trained[a]), (-1, trained[b])] for a, b in pairs}

    wanted: dict[str, dict[str, Contrast]] = {}
    if winner := KINDS[kind].best_in_paper:
        wanted[f"{winner} wins on {kind}"] = {
            f"{winner} over {other}": [(1, study.rows("", winner)), (-1, study.rows("", other))]
            for other in ("linear", "slerp", "normalised")
            if other != winner
        }
    wanted |= {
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
    if enough := KINDS[kind].enough_labels_in_paper:
        few = study.rows("", loss="mlp_decode", labels=enough)
        wanted[f"{kind.removesuffix('s')} labels saturate near {enough}"] = {
            f"{enough} labels over 80% of the gain from all": [
                (1, few),
                (-0.8, trained["mlp_decode"]),
                (-0.2, trained["none"]),
            ]
        }
    tested = (Claim(words, _compare(study, contrasts)) for words, contrasts in wanted.items())
    return [claim for claim in tested if claim.comparisons]


def _compare(study: Study, contrasts: dict[str, Contrast]) -> list[Comparison]:
    """A missing run, or two that would both fit, leaves a comparison out."""
    found = (
        compare(words, [(weight, rows[0]) for weight, rows in terms], study.primary, len(contrasts))
        for words, terms in contrasts.items()
        if all(len(rows) == 1 for _, rows in terms)
    )
    return [comparison for comparison in found if comparison]
