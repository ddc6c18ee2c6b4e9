import asyncio
import logging
import pickle

import pytest
import tenacity

from langchain_customeval import InputError, evaluate
from langchain_customeval.providers import (
    BaseEvaluator,
    ChatModelEvaluator,
    EvaluationConfig,
    EvaluationService,
    IonosEvaluator,
)
from tests.support import Scripted, StatusError, completion, section

LOGGER = logging.getLogger("test")
VERDICT = '{"justification": "Close.", "match_level": 4}'


class Custom(BaseEvaluator):
    def __init__(self, config, logger, reply=VERDICT):
        super().__init__(config, logger)
        self.reply = reply
        self.prompts = []

    def build_prompt(self, generated_text, expected_text):
        return f"{generated_text} / {expected_text}"

    async def call_llm(self, prompt):
        self.prompts.append(prompt)
        if isinstance(self.reply, Exception):
            raise self.reply
        return self.reply(self) if callable(self.reply) else self.reply


def rate(reply, kind=Custom):
    provider = kind(EvaluationConfig(model_id="mine"), LOGGER, reply)
    return asyncio.run(provider.evaluate("a", "b")), provider


@pytest.mark.parametrize("method", ["build_prompt", "call_llm"])
def test_both_methods_are_abstract(method):
    with pytest.raises(TypeError, match=method):
        BaseEvaluator(EvaluationConfig(), LOGGER)


@pytest.mark.parametrize(
    "reply",
    [
        VERDICT,
        {"match_level": 4, "justification": "Close."},
        lambda self: self._parse_json_output(
            "Sure:\n```json\n{'match_level': 4, 'justification': 'Close.',}\n```"
        ),
    ],
)
def test_a_dict_or_text_is_read(reply):
    result, _ = rate(reply)
    assert (result.match_level, result.justification, result.error) == (4, "Close.", None)
    assert result.metadata.keys() == {"inputTokens", "outputTokens", "model", "timestamp"}


def test_metadata_from_call_llm_is_kept():
    result, _ = rate(
        {"match_level": 0, "metadata": {"inputTokens": 7, "outputTokens": 2, "region": "eu"}}
    )
    assert result.match_level == 0
    assert (
        result.metadata.items()
        >= {"inputTokens": 7, "outputTokens": 2, "region": "eu", "model": "mine"}.items()
    )


@pytest.mark.parametrize(
    ("reply", "kind", "calls"),
    [
        ({"error": "API request failed", "details": "503"}, "provider_error", 1),
        ({"match_level": 9}, "out_of_range", 2),
        (lambda self: self._parse_json_output("No verdict here."), "unreadable_reply", 2),
        (StatusError(503), "provider_error", 3),
        (KeyError("choices"), "provider_error", 1),
    ],
)
def test_a_failure_is_none_and_never_zero(waits, reply, kind, calls):
    result, provider = rate(reply)
    assert (result.match_level, result.error["kind"], len(provider.prompts)) == (None, kind, calls)


@pytest.mark.parametrize("reraise", [True, False])
def test_the_users_own_retry_is_not_multiplied(waits, reraise):
    class Retrying(Custom):
        @tenacity.retry(stop=tenacity.stop_after_attempt(2), reraise=reraise)
        async def call_llm(self, prompt):
            return await super().call_llm(prompt)

    result, provider = rate(StatusError(503, "down"), Retrying)
    assert len(provider.prompts) == 2
    assert "down" in result.error["message"]


def test_the_key_formats_as_itself_and_hides_everywhere_else():
    config = EvaluationConfig(api_key="made-up-secret")
    assert (
        f"Bearer {config.api_key}"
        == "Bearer " + pickle.loads(pickle.dumps(config)).api_key
        == "Bearer made-up-secret"
    )
    assert "made-up" not in str(
        [str(config), config, config.model_dump(), config.model_dump_json(), vars(config)]
    )


def test_a_subclass_of_the_service_may_select_its_own_provider():
    class Mine(EvaluationService):
        def _select_evaluator(self, provider):
            if provider == "mine":
                return Custom(self.configs[provider], self.logger)
            return super()._select_evaluator(provider)

    service = Mine(LOGGER)
    service.set_config("mine", EvaluationConfig())
    service.register("chat", Scripted('{"match_level": 2}'))
    assert asyncio.run(service.evaluate_response("mine", "a", "b")).match_level == 4
    assert asyncio.run(service.evaluate_response("chat", "a", "b")).match_level == 2


def test_a_registered_model_grades_a_batch_in_order():
    llm = Scripted(lambda prompt: f'{{"match_level": {section(prompt, "generated")}}}')
    service = EvaluationService(LOGGER)
    service.register("chat", llm)
    batch = [("1", "x"), ("5", "x", "Why?")]
    results = asyncio.run(service.evaluate_batch("chat", batch, concurrency=1))
    assert [result.match_level for result in results] == [1, 5]
    assert section(llm.prompts[1], "message") == "Why?"


def test_an_unknown_provider_is_refused_with_the_known_names():
    service = EvaluationService(LOGGER)
    service.register("chat", Scripted(VERDICT))
    with pytest.raises(InputError, match="'openai', 'ionos' and 'chat'"):
        asyncio.run(service.evaluate_response("opnai", "a", "b"))


@pytest.mark.parametrize("provider", ["openai", "ionos"])
@pytest.mark.parametrize("key", [None, "its-own-key"])
def test_no_provider_is_sent_anothers_key(endpoint, monkeypatch, provider, key):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-for-openai-only")
    server = endpoint(lambda _: completion(VERDICT))
    service = EvaluationService(LOGGER)
    settings = {"temperature": 0.3, "top_k": 5, "max_tokens": 64}
    service.set_config(
        provider,
        EvaluationConfig(
            api_url=f"{server.url}/v1/chat/completions",
            api_key=key,
            model_id="m",
            llm_config=settings,
        ),
    )
    result = asyncio.run(service.evaluate_response(provider, "a", "b"))
    [request] = server.requests
    assert (result.match_level, result.metadata["inputTokens"], request.path) == (
        4,
        1000,
        "/v1/chat/completions",
    )
    assert request.headers["Authorization"] == f"Bearer {key or 'unused'}"
    assert request.body.items() >= settings.items()


def test_ionos_defaults_to_its_compatible_endpoint():
    provider = IonosEvaluator(EvaluationConfig(api_key="k"))
    assert provider.judge.model.first.url == "https://openai.inference.de-txl.ionos.com/v1/"


def test_ionos_retired_api_is_refused_and_sent_nothing(endpoint):
    server = endpoint()
    retired = IonosEvaluator(EvaluationConfig(api_url=f"{server.url}/models/1/predictions"))
    with pytest.raises(InputError, match="retired"):
        retired.invoke("a")
    assert server.requests == []


def test_a_provider_is_an_evaluator_and_is_cached():
    provider = Custom(EvaluationConfig(model_id="mine"), LOGGER)
    for _ in range(2):
        assert (
            evaluate(None, [{"input": "q", "prediction": "a", "reference": "b"}], [provider])
            .summary()["match_level"]
            .mean
            == 0.8
        )
    assert provider.prompts == ["a / b"]


def test_a_model_or_an_address_that_would_be_ignored_is_refused():
    with pytest.raises(InputError, match="ChatModelEvaluator"):
        IonosEvaluator(llm=Scripted(VERDICT))
    with pytest.raises(InputError, match="OpenAIEvaluator"):
        _ = ChatModelEvaluator(EvaluationConfig(model_id="local")).judge
