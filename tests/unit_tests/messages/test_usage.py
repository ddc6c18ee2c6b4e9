import pytest
from langchain_core.caches import InMemoryCache

from langchain_customeval import (
    CostLimitEvaluator,
    RelevanceEvaluator,
    Step,
    TokenLimitEvaluator,
    Trace,
    evaluate,
)
from langchain_customeval.messages.usage import read_tokens
from tests.providers import PROVIDERS, anthropic_reply, chat_reply
from tests.support import only_row, outcomes

NO_COUNTS = [
    None,
    {"prompt_tokens": None, "completion_tokens": None, "total_tokens": None},
    {"prompt_tokens": 0, "completion_tokens": 0, "total_tokens": 0},
    {"total_tokens": 110},
    {"prompt_tokens": None, "completion_tokens": 1},
    {"prompt_tokens": 1, "completion_tokens": None},
]


def model_that_reports(endpoint, usage, **settings):
    server = endpoint(lambda _: chat_reply() | {"usage": usage})
    return PROVIDERS["openai"].build(server.url, **settings)


@pytest.mark.parametrize("usage", NO_COUNTS)
def test_an_application_without_token_counts_passes_no_limit(endpoint, usage):
    limits = [TokenLimitEvaluator(5), CostLimitEvaluator(1.0)]
    row = only_row(model_that_reports(endpoint, usage), limits)
    assert outcomes(row) == {"tokens_ok": "no_evidence", "cost_ok": "no_evidence"}
    assert row.app_usage.unreported == 1


@pytest.mark.parametrize("usage", NO_COUNTS)
def test_a_judge_without_token_counts_is_not_free(endpoint, usage):
    judge = RelevanceEvaluator(model_that_reports(endpoint, usage))
    rows = [{"input": "q", "prediction": str(n)} for n in range(20)]
    experiment = evaluate(None, rows, [judge], max_cost=0.02)
    assert experiment.usage.unreported == experiment.usage.requests
    assert experiment.stopped.kind == "budget"


@pytest.mark.parametrize(
    ("usage", "outcome"),
    [(None, "no_evidence"), ({"prompt_tokens": 100, "completion_tokens": 10}, False)],
)
def test_a_reply_from_langchains_cache_counts_as_the_first_did(endpoint, usage, outcome):
    llm = model_that_reports(endpoint, usage, cache=InMemoryCache())
    for _ in range(2):
        assert outcomes(only_row(llm, [TokenLimitEvaluator(5)])) == {"tokens_ok": outcome}


def test_a_fully_cached_prompt_is_reported(endpoint):
    reply = anthropic_reply(sent=0, cache_read_input_tokens=900)
    llm = PROVIDERS["anthropic"].build(endpoint(lambda _: reply).url)
    assert only_row(llm).app_usage.input_tokens == 900
    assert read_tokens(reply["usage"])["input_tokens"] == 900


def test_a_stored_step_with_zeros_is_unreported():
    step = Step("model", "m", usage={"input_tokens": 0, "output_tokens": 0}, cost=0.0)
    assert Trace([step]).usage().unreported == 1


@pytest.mark.parametrize(
    ("received", "reasoning"),
    [(2100, 2000), (100, 2000), (100, None)],
    ids=["openai", "xai", "gemini"],
)
def test_reasoning_counts_as_output_once(endpoint, received, reasoning):
    usage = {"prompt_tokens": 1000, "completion_tokens": received, "total_tokens": 3100}
    usage["completion_tokens_details"] = {"reasoning_tokens": reasoning}
    llm = model_that_reports(endpoint, usage)
    judged = evaluate(None, [{"input": "q", "prediction": "a"}], [RelevanceEvaluator(llm)])
    assert judged.usage.output_tokens == 2100
    assert only_row(llm).app_usage.output_tokens == 2100
    assert read_tokens(usage)["output_tokens"] == 2100


def test_cached_input_that_only_the_total_counts_is_no_output():
    usage = {"input_tokens": 10, "output_tokens": 5, "total_tokens": 915}
    assert read_tokens(usage | {"input_token_details": {"cache_read": 900}})["output_tokens"] == 5
    assert read_tokens(usage | {"cache_read_input_tokens": 900})["output_tokens"] == 5
