import doctest
import importlib
import inspect

import pytest

from interp_jax import geometry

FUNCTIONS = [f for f in map(vars(geometry).get, geometry.__all__) if inspect.isfunction(f)]


@pytest.mark.slow
def test_every_public_function_has_an_example_that_runs():
    assert all(">>>" in function.__doc__ for function in FUNCTIONS)
    for module in sorted({function.__module__ for function in FUNCTIONS}):
        assert doctest.testmod(importlib.import_module(module)).failed == 0
