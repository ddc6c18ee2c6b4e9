import pytest
from langchain_classic.evaluation.schema import PairwiseStringEvaluator

from langchain_customeval import (
    PairwiseEvaluator,
)
from tests.support import Scripted, section


@pytest.mark.parametrize(
    ("script", "expected"),
    [
        (lambda p: "[[A]]" if section(p, "response_A") == "good" else "[[B]]", (1, "A", False)),
        (lambda p: "[[B]]" if section(p, "response_A") == "good" else "[[A]]", (0, "B", False)),
        ("[[A]]", (0.5, "tie", True)),
        ('{"winner": "tie"}', (0.5, "tie", False)),
        (lambda p: "[[A]]" if section(p, "response_A") == "good" else "Hm.", (None, None, None)),
    ],
)
def test_pairwise_asks_both_orders_and_a_flip_is_a_tie(script, expected):
    judge = PairwiseEvaluator(Scripted(script))
    assert isinstance(judge, PairwiseStringEvaluator)
    result = judge.evaluate_string_pairs(input="q", prediction="good", prediction_b="poor")
    assert (result["score"], result.get("value"), result.get("flipped")) == expected
