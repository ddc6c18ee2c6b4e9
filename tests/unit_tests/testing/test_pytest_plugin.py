SUITE = """
import pytest
from langchain_customeval import ExactMatchEvaluator
DATA, MATCH = [{"input": str(n), "reference": str(n)} for n in range(20)], [ExactMatchEvaluator()]

def test_good(customeval):
    customeval(lambda i: i["input"], DATA, MATCH, thresholds={"exact_match": 0.9})

def test_below(customeval):
    customeval(lambda i: "wrong text", DATA, MATCH, thresholds={"exact_match": 0.9})

def test_worse(customeval):
    old = customeval(lambda i: i["input"], DATA, MATCH)
    customeval(lambda i: "1", DATA, MATCH, baseline=old.name)

def test_unscored(customeval):
    customeval(lambda i: 1 / 0, DATA, MATCH)
"""


def test_the_fixture_works_under_xdist(pytester):
    pytester.makepyfile(SUITE)
    result = pytester.runpytest_subprocess("-n", "2")
    result.assert_outcomes(passed=1, failed=3)
    result.stdout.fnmatch_lines_random(
        ["*= customeval =*", "*test_good: data-*", "*wrong text*Expected '0'*", "*against*: fail*"]
    )
