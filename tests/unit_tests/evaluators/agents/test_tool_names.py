import pytest

from langchain_customeval import InputError, OutcomeEvaluator, ToolCallEvaluator
from tests.support import outcome


@pytest.mark.parametrize(
    ("written", "called", "result"),
    [
        ("refnud", "refund", "invalid_input"),
        ("refud", "refund", "invalid_input"),
        ("cancelOrder", "cancel_order", "invalid_input"),
        ("set_price", "get_price", True),
        ("book", "look", True),
        ("pay_v1", "pay_v2", "invalid_input"),
        ("refund", "shop_refund", "invalid_input"),
        ("refunds", "refund", "invalid_input"),
    ],
)
def test_a_name_that_nearly_matches_a_call_earns_no_pass(written, called, result):
    for check in (OutcomeEvaluator([written]), ToolCallEvaluator(forbidden=[written])):
        assert outcome(check, [{"name": called, "args": {}}], reference=[]) == result


def test_known_tools_settle_the_spelling():
    tools = ["refund", "refunds"]
    assert outcome(OutcomeEvaluator(["refund"], tools=tools), ["refunds"], reference=[]) is True
    with pytest.raises(InputError, match="refnud"):
        ToolCallEvaluator(forbidden=["refnud"], tools=tools)


def test_an_idle_agent_does_not_pass_on_a_misspelt_pattern_or_an_answer():
    check = OutcomeEvaluator(["cancle_*"])
    assert outcome(check, ["look_up"], reference=["cancel_order"]) == "invalid_input"
    assert outcome(check, ["look_up"], reference="Paris") == "unknown_shape"


def test_a_misspelt_argument_of_a_forbidden_call_earns_no_pass():
    check = ToolCallEvaluator(forbidden=[{"name": "refund", "args": {"eruos": 5}}])
    assert outcome(check, [{"name": "refund", "args": {"euros": 5}}]) == "invalid_input"
