import asyncio
import inspect

import pytest

from langchain_customeval import aevaluate, evaluate, sweep
from langchain_customeval.runner.options import GateOptions, RunOptions


def keywords(function):
    parameters = inspect.signature(function).parameters.values()
    return {
        parameter.name: (parameter.annotation, parameter.default)
        for parameter in parameters
        if parameter.kind is parameter.KEYWORD_ONLY and parameter.name != "dry_run"
    }


@pytest.mark.parametrize(
    ("function", "carrier"),
    [(evaluate, GateOptions), (aevaluate, GateOptions), (sweep, RunOptions)],
)
def test_a_signature_and_its_typed_options_agree(function, carrier):
    own = keywords(function)
    types = {name: own[name][0] for name in own.keys() - {"key", "grid"}}
    assert types == carrier.__annotations__


def test_the_defaults_are_the_same_except_that_a_sweep_stops_early():
    assert keywords(aevaluate) == keywords(evaluate)
    shared = keywords(sweep).keys() & keywords(evaluate).keys()
    assert [name for name in shared if keywords(sweep)[name] != keywords(evaluate)[name]] == [
        "stop_early"
    ]


def test_a_mistyped_option_is_refused_by_name():
    with pytest.raises(TypeError, match="repeat'"):
        asyncio.run(aevaluate(None, [], [], repeat=2))
    with pytest.raises(TypeError, match="baseline"):
        sweep({}, [], [], baseline="v1")
