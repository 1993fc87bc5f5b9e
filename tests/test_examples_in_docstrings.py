"""The examples in the docstrings of the data and scoring functions run as they stand."""

import doctest
import importlib

import pytest


@pytest.mark.parametrize(
    "module",
    [
        "comparison.protocol",
        "config",
        "data.sequences",
        "evaluation.analogies",
        "evaluation.latent_scores",
        "evaluation.protocol",
    ],
)
def test_the_examples_run(module):
    failed, tried = doctest.testmod(importlib.import_module(f"interp_jax.{module}"))
    assert tried > 0
    assert failed == 0
