import json

import numpy as np
import pytest
from scipy.optimize import linear_sum_assignment

import langchain_customeval as ce
from langchain_customeval.core.score import JudgeCall, Score
from langchain_customeval.evaluators.heuristics.assignment import best_pairs
from tests.support import make_example, make_run, scores


def match(value, expected, **options):
    row = {"prediction": json.dumps(value), "reference": json.dumps(expected)}
    return ce.JsonMatchEvaluator(**options).invoke(row)


def test_each_field_is_reported():
    result = match({"a": 1, "b": [1, 2], "x": 0}, {"a": 1, "b": [1, 3], "c": 1}, per_field=True)
    assert scores(result) == {
        "json_match": 0.4,
        "json_match.a": 1,
        "json_match.b": 0.5,
        "json_match.c": 0,
    }


def test_a_reply_that_is_not_json_counts_against_every_field():
    data = [{"prediction": text, "reference": '{"a": 1}'} for text in ('{"a": 1}', "no")]
    experiment = ce.evaluate(None, data, [ce.JsonMatchEvaluator(per_field=True, key="order")])
    assert sorted(row.scores["order.a"].score for row in experiment.rows()) == [0, 1]


@pytest.mark.parametrize(
    ("value", "expected", "share"),
    [
        ([[2, 1], 3], [3, [1, 2]], 1),
        ([1, 1, 2], [2, 2, 1], 2 / 3),
        ([3, 2, 1], [1, 2], 2 / 3),
        ([True], [1], 0),
        ([{"id": 2, "n": 0}, {"id": 1, "n": 0}], [{"id": 1, "n": 5}, {"id": 2, "n": 6}], 0.5),
    ],
)
def test_list_order_can_be_ignored(value, expected, share):
    assert match(value, expected, ignore_order=True)["score"] == pytest.approx(share)


def test_only_unequal_items_count_towards_the_limit():
    items = [{"id": n} for n in range(300)]
    assert match(items[::-1], items, ignore_order=True)["score"] == 1
    assert match([{"id": -1}] * 300, items, ignore_order=True)["error"]["kind"] == "too_long"


@pytest.mark.parametrize("shape", [(1, 1), (3, 7), (7, 3), (12, 12)])
def test_the_pairing_is_as_good_as_scipys(shape):
    for gains in np.random.default_rng(0).integers(0, 6, (30, *shape)):
        best = gains[linear_sum_assignment(gains, maximize=True)].sum()
        assert sum(gains[pair] for pair in best_pairs(gains.tolist())) == best


def test_a_field_can_have_its_own_evaluator():
    result = match(
        {"total": 9.99, "tags": ["cart", "blue"]},
        {"total": 10, "tags": ["blue", "card"]},
        evaluators={"total": ce.NumericEvaluator(0.05), "tags.*": ce.EditSimilarityEvaluator()},
        ignore_order=True,
    )
    assert (result["score"], result["fields"]) == (pytest.approx(2.75 / 3), ["tags.1"])


@pytest.mark.parametrize("given", [None, 5])
def test_a_field_without_a_share_leaves_the_row_unscored(given):
    result = match({"a": "x"}, {"a": "y"}, evaluators={"a": lambda prediction: given})
    assert (result["score"], result["error"]["kind"]) == (None, "invalid_score")


def test_a_fields_judge_calls_are_kept():
    def judge(prediction):
        return Score("judge", 1.0, calls=(JudgeCall(model="small", reply="yes"),))

    assert match({"a": "x"}, {"a": "y"}, evaluators={"a": judge})["reply"] == "yes"


def test_an_evaluator_where_lower_is_better_is_refused():
    with pytest.raises(ce.InputError, match="higher is better"):
        ce.JsonMatchEvaluator(evaluators={"a": ce.RefusalEvaluator()})


def test_json_in_a_named_field_is_what_is_checked():
    assert ce.ValidJsonEvaluator().evaluate_run(make_run({"answer": "not JSON"})).score is False
    run = make_run({"answer": '{"count": 1}'})
    for expected in ({"count": 1}, {"answer": {"count": 1}}, {"answer": '{"count": 1}'}):
        assert ce.JsonMatchEvaluator().evaluate_run(run, make_example(expected)).score == 1


def test_json_match_goes_field_by_field():
    run = make_run({"a": 1.0, "b": {"c": [1, 2]}, "d": 1, "e": 0})
    example = make_example({"a": 1, "b": {"c": [1, 3]}, "d": True})
    result = ce.JsonMatchEvaluator().evaluate_run(run, example)
    assert (result.score, result.comment) == (
        pytest.approx(0.4),
        "These fields differ: 'b.c.1', 'd', 'e'.",
    )
    assert ce.JsonMatchEvaluator(ignore_extra=True).evaluate_run(run, example).score == 0.5
