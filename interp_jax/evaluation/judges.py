from interp_jax.data.sequences import Sequences
from interp_jax.evaluation.scorer import Scorer


def judge_for(data: Sequences, triplets: int, seed: int) -> Scorer:
    return Scorer.of(data, triplets, seed)
