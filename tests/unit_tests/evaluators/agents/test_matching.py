import pytest

from langchain_customeval import InputError, ToolCallEvaluator, evaluate
from tests.support import outcome, outcomes, scores

WANTED = [{"name": "search", "args": {"query": "tea", "tags": ["a", "b"]}}]


def search(**arguments):
    return [{"name": "search", "args": {"query": "tea", "tags": ["a", "b"], **arguments}}]


@pytest.mark.parametrize(
    ("made", "options", "result"),
    [
        (search(tags=["b", "a"]), {}, False),
        (search(tags=["b", "a"]), {"ignore_order": True}, True),
        (search(tags=["a", "a"]), {"ignore_order": True}, False),
        (search(tags=["b", "a"]), {"matchers": {"search.tags": "ignore_order"}}, True),
        (search(query="TEA"), {"matchers": {"*.query": "ignore_case"}}, True),
        (search(query="TEA", tags=[]), {"matchers": {"*.query": "ignore_case"}}, False),
        (search(query="green tea"), {"matchers": {"search.query": lambda a, b: b in a}}, True),
        (search(page=2), {"matchers": {"search.page": "ignore"}}, True),
        (search(page=2), {"matchers": {"search": "partial"}}, True),
        (search(page=2), {"matchers": {"other": "partial"}}, False),
        (search(page=2), {"matchers": {"search": lambda a, b: a["query"] == b["query"]}}, True),
        (search(page=2), {"arguments": "ignore", "matchers": {"search": "exact"}}, False),
        (search(query="x"), {"arguments": "ignore", "matchers": {"search.query": "exact"}}, False),
        (search(tags=[]), {"arguments": "ignore", "matchers": {"search.query": "exact"}}, True),
    ],
)
def test_a_matcher_for_a_tool_or_an_argument(made, options, result):
    assert outcome(ToolCallEvaluator(WANTED, **options), made) is result


def test_an_unknown_matcher_is_refused():
    with pytest.raises(InputError, match=r"tool\.argument"):
        ToolCallEvaluator(matchers={"search": {"query": "ignore"}})


@pytest.mark.parametrize(
    ("made", "precision", "recall"),
    [(["a", "c", "d", "e"], 0.25, 0.5), (["b", "a"], 1, 1), ([], 0, 0)],
)
def test_partial_credit(made, precision, recall):
    found = scores(ToolCallEvaluator(["a", "b"], partial_credit=True).invoke({"prediction": made}))
    assert found == {"tool_calls": False, "tool_precision": precision, "tool_recall": recall}


def test_a_breach_shows_even_where_the_reference_cannot_be_read():
    check = ToolCallEvaluator(forbidden=["delete"], partial_credit=True)
    assert scores(check.invoke({"prediction": ["delete"]}))["forbidden_tools"] is False


UNIT = {"$optional": {"$one_of": ["km", "kilometres"]}}


@pytest.mark.parametrize(
    ("wanted", "made", "result"),
    [
        ({"unit": UNIT}, {}, True),
        ({"unit": UNIT}, {"unit": "kilometres"}, True),
        ({"unit": UNIT}, {"unit": "miles"}, False),
        ({"unit": UNIT}, {"unit": None}, True),
        ({"unit": UNIT}, {"days": 1}, False),
        ({"days": {"$one_of": [1, 2]}}, {}, False),
        ({"days": {"$one_of": [1, 2]}}, {"days": True}, False),
        ({"legs": [{"to": "Oslo", "unit": UNIT}]}, {"legs": [{"to": "Oslo"}]}, True),
        ({"legs": [{"to": "Oslo", "unit": UNIT}]}, {"legs": [{"unit": "km"}]}, False),
        ({"days": {"$one_of": "12"}}, {"days": "1"}, "unknown_shape"),
        ({"days": {"$one_of": [1], "$optional": True}}, {"days": 1}, "unknown_shape"),
    ],
)
@pytest.mark.parametrize("options", [{}, {"matchers": {"*.unit": "exact"}}, {"ignore_order": True}])
def test_an_expected_value_may_be_one_of_several_or_optional(wanted, made, result, options):
    check = ToolCallEvaluator([{"name": "route", "args": wanted}], **options)
    assert outcome(check, [{"name": "route", "args": made}]) == result


@pytest.mark.parametrize(
    ("wanted", "made", "result"),
    [
        ("April 1, 2024", "april 1 2024", True),
        (["x^2", "it's"], ["x**2", 'it"s'], True),
        ("x + 2", "x - 2", False),
        (15, 1.5, False),
        ("15", 15, False),
    ],
)
def test_loose_overlooks_case_and_separators_in_texts_only(wanted, made, result):
    expected = [{"name": "note", "args": {"text": wanted}}]
    calls = [{"name": "note", "args": {"text": made}}]
    assert outcome(ToolCallEvaluator(expected, arguments="loose"), calls) is result
    assert outcome(ToolCallEvaluator(expected), calls) is False


ASKED = [{"role": "user", "content": "What is the price?"}]


@pytest.mark.parametrize("reply", ["Which symbol do you mean?", "Sure.", "Hello, Ann!"])
@pytest.mark.parametrize(("calls", "result"), [([], 1), ([{"name": "price", "args": {}}], 0)])
def test_a_chat_that_ends_in_a_reply_expects_no_call(reply, calls, result):
    data = [{"messages": [*ASKED, {"role": "assistant", "content": reply}]}]
    run = evaluate(lambda _: {"output": "Hm.", "tool_calls": calls}, data, [ToolCallEvaluator()])
    assert outcomes(next(run.rows())) == {"tool_calls": result}


@pytest.mark.parametrize(
    ("given", "reference"),
    [
        ("What is the price?", "It is 7 euros."),
        (ASKED, "look_up, price"),
        (ASKED, "price(symbol='XYZ')"),
        (ASKED, '[{"name": "price", "args": '),
        (ASKED, "price"),
    ],
)
def test_an_answer_or_calls_written_as_text_let_no_idle_agent_pass(given, reference):
    assert outcome(ToolCallEvaluator(), [], input=given, reference=reference) is not True


def test_a_logged_chat_that_ends_in_words_made_no_call():
    chat = [("user", "Weather in Oslo?"), ("assistant", "Cold, I guess.")]
    logs = [{"messages": chat, "expected": calls} for calls in ([], ["weather"])]
    rows = evaluate(None, logs, [ToolCallEvaluator()]).rows()
    assert [row.score("tool_calls").score for row in rows] == [True, False]
