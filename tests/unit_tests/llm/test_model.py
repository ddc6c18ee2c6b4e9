"""Each provider's model as a judge: its request, its price, its cache key and its copy."""

import json
import math
import pickle

import pytest
from langchain.chat_models.base import _BUILTIN_PROVIDERS
from langchain_core.runnables import ConfigurableField

from langchain_customeval import InputError, RelevanceEvaluator, RubricEvaluator, evaluate
from langchain_customeval.llm import naming
from langchain_customeval.llm.vendors import SETTINGS_PREFIXES
from langchain_customeval.messages.prices import cost_of
from tests.providers import HAIKU_ON_BEDROCK, KEY, PROVIDERS, anthropic_reply, chat_reply, in_turn
from tests.support import outcome

ROW = {"input": "q", "prediction": "a"}
WRAPPERS = [
    lambda llm: llm,
    lambda llm: llm.with_retry(),
    lambda llm: llm.with_config(tags=["judge"]).with_fallbacks([llm]),
]


def served(endpoint, name, *replies, **settings):
    provider = PROVIDERS[name]
    server = endpoint(in_turn(*replies or [provider.reply()]))
    return server, provider.build(server.url, **settings)


@pytest.mark.parametrize(
    ("name", "cost"),
    [
        ("openai", 0.0035),
        ("responses", 0.0035),
        ("azure", 0.0035),
        ("anthropic", 0.003),
        ("gemini", 0.00055),
        ("bedrock", 0.00165),
        ("ollama", None),
        ("openrouter", 0.0035),
    ],
)
@pytest.mark.parametrize("wrap", WRAPPERS)
def test_a_row_is_paid_once_with_a_schema_and_then_cached(endpoint, name, cost, wrap):
    server, llm = served(endpoint, name)
    first, second = (evaluate(None, [ROW], [RelevanceEvaluator(wrap(llm))]) for _ in range(2))
    assert second.summary()["scored_relevance"].mean == 0.7
    assert (len(server.requests), first.usage.cost) == (1, cost and pytest.approx(cost))
    assert (b"required" in server.requests[0].raw) == (name != "ollama")


@pytest.mark.parametrize("name", PROVIDERS)
@pytest.mark.parametrize("wrap", WRAPPERS)
def test_a_pickled_judge_sends_the_same_request(endpoint, name, wrap):
    server, llm = served(endpoint, name, stop=["END"])
    judge = RelevanceEvaluator(wrap(llm))
    judge.invoke(ROW)
    copy = pickle.loads(pickle.dumps(judge))
    assert copy.invoke(ROW)["score"] == 0.7
    assert server.requests[0].body == server.requests[1].body
    assert (copy.judge.model.identity, copy.spec) == (judge.judge.model.identity, judge.spec)
    assert KEY not in json.dumps(judge.spec)


def test_claude_is_not_made_to_call_a_tool(endpoint):
    server, llm = served(endpoint, "anthropic")
    RelevanceEvaluator(llm).invoke(ROW)
    [request] = server.requests
    assert "tools" not in request.body
    assert request.body["output_config"]["format"]["type"] == "json_schema"


@pytest.mark.parametrize(
    ("name", "setting"),
    [
        ("ollama", {"num_ctx": 8192}),
        ("ollama", {"reasoning": True}),
        ("gemini", {"cached_content": "cachedContents/1"}),
        ("gemini", {"thinking_budget": 64}),
        ("bedrock", {"additional_model_request_fields": {"top_k": 1}}),
        ("anthropic", {"max_tokens": 99}),
        ("openrouter", {"openrouter_provider": {"order": ["Azure"]}}),
        ("openai", {"extra_body": {"top_k": 1}}),
    ],
)
@pytest.mark.parametrize("wrap", WRAPPERS)
def test_what_decides_a_reply_is_in_the_cache_key_and_the_spec(name, setting, wrap):
    plain, changed = (
        RelevanceEvaluator(wrap(PROVIDERS[name].build("http://127.0.0.1:9", **settings)))
        for settings in ({}, setting)
    )
    assert plain.spec != changed.spec
    assert plain.judge.model.identity != changed.judge.model.identity


def test_a_timeout_or_a_key_is_in_neither():
    plain, changed = (
        RelevanceEvaluator(PROVIDERS["anthropic"].build("http://127.0.0.1:9", **settings))
        for settings in ({}, {"timeout": 5, "max_retries": 7, "api_key": "made-up-key-2"})
    )
    assert (plain.spec, plain.judge.model.identity) == (changed.spec, changed.judge.model.identity)


def test_ollamas_host_is_in_the_cache_key_and_the_spec(monkeypatch):
    judges = []
    for port in (8, 9):
        monkeypatch.setenv("OLLAMA_HOST", f"127.0.0.1:{port}")
        judges.append(RelevanceEvaluator(PROVIDERS["ollama"].build(None)))
    assert judges[0].spec != judges[1].spec
    assert judges[0].judge.model.identity != judges[1].judge.model.identity


@pytest.mark.parametrize(
    ("name", "variables"),
    [
        ("ollama:qwen3:8b", ["OLLAMA_HOST"]),
        ("openrouter:openai/gpt-4o", ["OPENROUTER_API_BASE", "OPENROUTER_API_KEY"]),
        ("google_genai:gemini-3.1-pro-preview", ["GOOGLE_GEMINI_BASE_URL", "GOOGLE_API_KEY"]),
    ],
)
def test_a_prefixed_name_gets_a_temperature_of_zero(endpoint, monkeypatch, name, variables):
    provider = PROVIDERS[name.partition(":")[0].replace("google_genai", "gemini")]
    server = endpoint(in_turn(provider.reply()))
    for variable, value in zip(variables, (server.url, KEY), strict=False):
        monkeypatch.setenv(variable, value)
    monkeypatch.setenv("CUSTOMEVAL_MODEL", name)
    assert RelevanceEvaluator().invoke(ROW)["score"] == 0.7
    assert b'"temperature":0' in server.requests[0].raw.replace(b" ", b"")


def test_only_the_setting_that_was_refused_is_dropped(endpoint, monkeypatch):
    refusal = {"message": "Not supported.", "code": "unsupported_value", "param": "temperature"}
    server = endpoint(
        lambda r: (400, {"error": refusal}) if "temperature" in r.body else chat_reply()
    )
    monkeypatch.setenv("OPENAI_BASE_URL", server.url)
    judge = RelevanceEvaluator("gateway/model")
    assert [judge.invoke(ROW)["score"] for _ in range(2)] == [0.7, 0.7]
    assert ["response_format" in request.body for request in server.requests] == [True] * 3


def test_the_responses_api_is_asked_for_logprobs_in_its_own_form(endpoint):
    choices = [{"token": n, "logprob": math.log(0.5), "bytes": []} for n in "45"]
    tokens = [
        {"token": text, "logprob": 0, "bytes": [], "top_logprobs": choices if text == "4" else []}
        for text in ('{"score": ', "4", "}")
    ]
    reply = PROVIDERS["responses"].reply('{"score": 4}', logprobs=tokens)
    server, llm = served(endpoint, "responses", reply)
    assert outcome(RubricEvaluator("helpfulness", llm, weighted=True), "a", input="q") == 0.875
    assert server.requests[0].body["include"] == ["message.output_text.logprobs"]


def test_a_fallback_is_priced_as_itself(endpoint):
    _, first = served(endpoint, "openai", (500, {}), max_retries=0)
    _, second = served(endpoint, "anthropic")
    result = RelevanceEvaluator(first.with_fallbacks([second])).invoke(ROW)
    assert (result["model"], result["usage"]["cost"]) == ("claude-sonnet-5-6", pytest.approx(0.003))


WRITTEN = {"prompt_tokens_details": {"cache_write_tokens": 1000}}
FOR_AN_HOUR = {"ephemeral_5m_input_tokens": 0, "ephemeral_1h_input_tokens": 1000}


@pytest.mark.parametrize(
    ("name", "reply", "micro_dollars"),
    [
        ("openai", chat_reply(model="gpt-6-luna"), 100 + 50),
        ("openai", chat_reply(model="gpt-6-luna", usage=WRITTEN), 125 + 50),
        ("openai", chat_reply(model="gpt-6-luna", service_tier="flex"), 50 + 25),
        ("openai", chat_reply(model="gpt-6-luna", service_tier="flex", usage=WRITTEN), 62.5 + 25),
        ("openai", chat_reply(service_tier="priority"), 4250 + 1700),
        ("azure", chat_reply(model="gpt-4o-mini-2024-07-18"), 150 + 60),
        ("openrouter", chat_reply(usage={"cost": 0.5}), 500_000),
        ("anthropic", anthropic_reply(sent=0, cache_creation_input_tokens=1000), 2500 + 1000),
        ("anthropic", anthropic_reply(sent=0, cache_creation=FOR_AN_HOUR), 4000 + 1000),
    ],
)
def test_a_call_is_priced_as_billed(endpoint, name, reply, micro_dollars):
    cost = RelevanceEvaluator(served(endpoint, name, reply)[1]).invoke(ROW)["usage"]["cost"]
    assert cost == pytest.approx(micro_dollars / 1e6)


@pytest.mark.parametrize(
    ("model", "tokens", "rate"),
    [
        ("claude-sonnet-4-5", 199_999, 3),
        ("claude-sonnet-4-5", 200_001, 6),
        (HAIKU_ON_BEDROCK, 1000, 1.1),
    ],
)
def test_the_rate_follows_the_calls_size_and_host(model, tokens, rate):
    cost = cost_of(model, None, None, {"input_tokens": tokens, "output_tokens": 0})
    assert cost == pytest.approx(tokens * rate / 1e6)


@pytest.mark.parametrize(
    "choose",
    [
        lambda llm: llm.bind(model="gpt-4o-mini"),
        lambda llm: llm.bind(extra_body={"model": "gpt-4o-mini"}),
        lambda llm: (
            llm.configurable_fields(model_name=ConfigurableField("model"))
            .with_retry()
            .with_config(configurable={"model": "gpt-4o-mini"})
        ),
    ],
)
def test_a_model_that_a_wrapper_chooses_is_the_one_that_is_cached_and_priced(endpoint, choose):
    server, llm = served(endpoint, "openai")
    plain, chosen = RelevanceEvaluator(llm), RelevanceEvaluator(choose(llm))
    costs = [evaluate(None, [ROW], [one], dry_run=True).cost for one in (plain, chosen)]
    assert costs[1] == pytest.approx(costs[0] * 0.06)
    assert plain.spec != chosen.spec
    for judge in (plain, chosen, chosen):
        evaluate(None, [ROW], [judge])
    assert [request.body["model"] for request in server.requests] == ["gpt-4o", "gpt-4o-mini"]


def test_a_blocked_prompt_leaves_the_runs_cost_known(endpoint):
    _, llm = served(endpoint, "gemini", {"promptFeedback": {"blockReason": "OTHER"}})
    assert evaluate(None, [ROW], [RelevanceEvaluator(llm)]).usage.cost > 0


def test_every_provider_that_langchain_knows_is_kept_from_openai():
    assert _BUILTIN_PROVIDERS.keys() - {"openai"} <= naming._PROVIDERS


def test_an_unknown_prefix_is_a_models_name_only_on_another_server(monkeypatch):
    monkeypatch.delenv("OPENAI_BASE_URL", raising=False)
    with pytest.raises(InputError, match="'newcloud' is not a known provider"):
        naming.named_model("newcloud:big")
    assert naming.named_model("ft:gpt-4o:shop::1").model_name == "ft:gpt-4o:shop::1"
    monkeypatch.setenv("OPENAI_BASE_URL", "http://127.0.0.1:1")
    assert naming.named_model("llama3:8b").model_name == "llama3:8b"


def test_the_gateways_key_is_not_displaced_by_a_stand_in(monkeypatch):
    for name in ("OPENAI_API_KEY", "OPENAI_BASE_URL"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("LANGSMITH_GATEWAY", "http://127.0.0.1:1")
    monkeypatch.setenv("LANGSMITH_GATEWAY_API_KEY", "lsv2_gateway")
    assert naming.named_model("gpt-4o").root_async_client.api_key == "lsv2_gateway"
    assert "LANGSMITH_GATEWAY_API_KEY".startswith(SETTINGS_PREFIXES)
