import pytest

from langchain_customeval import RelevanceEvaluator, as_evaluator, assert_passes, is_empty
from tests.support import Scripted


def test_a_failure_shows_the_text_and_the_reasoning():
    judge = RelevanceEvaluator(Scripted("It is about soup.\n30"))
    assert_passes("Soup.", [judge, is_empty], {"scored_relevance": 0.3}, input="Trains?")
    with pytest.raises(AssertionError, match=r"(?s)about soup.*prediction: Soup\.\ninput: Trains"):
        assert_passes("Soup.", [judge], input="Trains?")
    with pytest.raises(AssertionError, match="unscored"):
        assert_passes("Soup.", [RelevanceEvaluator(Scripted(""))], input="Trains?")


def test_a_rule_without_bounds_needs_no_threshold():
    swears = as_evaluator(lambda prediction: len(prediction), higher_is_better=False, is_rule=True)
    assert_passes("", [swears])
    with pytest.raises(AssertionError, match="failed with 2"):
        assert_passes("ab", [swears])
