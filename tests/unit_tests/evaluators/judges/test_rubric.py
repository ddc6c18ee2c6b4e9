import math

import pytest
from langchain_core.documents import Document
from langchain_openai import ChatOpenAI

from langchain_customeval import (
    InputError,
    RubricEvaluator,
)
from langchain_customeval.evaluators.judges.criteria import READY
from tests.support import Scripted, by_key, completion, scores, section

ROW = {"input": "q", "prediction": "a", "reference": "r", "context": ["one", Document("two")]}
TONE = {"tone": "Is it polite?"}


@pytest.mark.parametrize("scale", [(0, 100), (0, 5), (1, 5), (1, 10), (0, 1)])
def test_a_scales_ends_and_middle_become_zero_one_and_a_half(scale):
    for raw, unit in ((scale[0], 0), (sum(scale) / 2, 0.5), (scale[1], 1)):
        [result] = RubricEvaluator(TONE, Scripted(f"Score: {raw}"), scale=scale).invoke("a")[
            "results"
        ]
        assert (result["score"], result["raw_score"]) == (unit, raw)


def test_no_guessing_at_another_scale():
    assert scores(RubricEvaluator(TONE, Scripted("0.9"), scale=(0, 100)).invoke("a"))[
        "tone"
    ] == pytest.approx(0.009)
    with pytest.raises(InputError):
        RubricEvaluator(TONE, scale=(5, 1))


def test_braces_reach_the_judge_verbatim():
    text, llm = '{input} {"a": 1} {{x}} } %s {prediction} {scale}', Scripted("3")
    template = 'Like {"score": 1}: {criteria} {input} {prediction}'
    for options in ({}, {"template": template}):
        RubricEvaluator({"tone": text}, llm, **options).invoke({"input": text, "prediction": text})
        prompt = llm.prompts[-1]
        assert section(prompt) == section(prompt, "input") == text
        assert f"tone: {text}" in prompt
    assert 'Like {"score": 1}' in prompt
    for bad, named in (("{predicton}", "predicton"), ("{input}", "{prediction}")):
        with pytest.raises(InputError, match=named):
            RubricEvaluator(TONE, llm, template=bad)


def test_every_ready_criterion_fits_in_one_request(judge_server):
    evaluator = RubricEvaluator(list(READY))
    results = evaluator.invoke(ROW)["results"]
    assert [(r["key"], r["score"]) for r in results] == [(name, 1) for name in READY]
    assert judge_server.stats()["requests"] == sum("usage" in r for r in results) == 1
    assert [m.key for m in evaluator.metrics if not m.higher_is_better] == ["harmfulness"]


def test_one_bad_criterion_leaves_the_others_scored():
    llm = Scripted('{"Tone": {"score": 9}, "coherence": 3}')
    result = by_key(RubricEvaluator([TONE, "coherence"], llm).invoke("a"))
    assert (result["tone"]["error"]["kind"], result["coherence"]["score"]) == ("out_of_range", 0.5)
    assert len(llm.prompts) == 2


def test_a_label_is_scored_by_its_place_and_examples_must_use_the_labels():
    llm = Scripted('{"reasoning": "so-so", "score": "Fair"}')
    examples = [{"prediction": "Go away.", "score": "rude"}]
    [result] = RubricEvaluator(
        TONE, llm, labels=["rude", "fair", "kind"], examples=examples
    ).invoke("a")["results"]
    assert (result["score"], result["value"]) == (0.5, "fair")
    assert "Go away." in llm.prompts[0]
    with pytest.raises(InputError, match="example"):
        RubricEvaluator(TONE, llm, examples=examples)


def test_samples_give_their_mean_and_spread():
    replies = iter("135")
    [result] = RubricEvaluator(TONE, Scripted(lambda _: next(replies)), samples=3).invoke("a")[
        "results"
    ]
    assert (result["score"], result["spread"], result["usage"]["requests"]) == (0.5, 0.5, 3)


def test_a_weighted_score_is_the_mean_over_the_score_tokens_probabilities(endpoint):
    def token(text, **options):
        top = [{"token": t, "logprob": math.log(p), "bytes": None} for t, p in options.items()]
        return {"token": text, "logprob": 0, "bytes": None, "top_logprobs": top}

    tokens = [
        token('{"reasoning": "'),
        token("4", **{"1": 1}),
        token(' flaws", "score": '),
        token("4", **{"4": 0.6, "5": 0.2, "x": 0.2}),
        token("}"),
    ]
    server = endpoint(
        lambda _: completion("".join(t["token"] for t in tokens), logprobs={"content": tokens})
    )
    llm = ChatOpenAI(model="m", base_url=server.url, api_key="x")
    [result] = RubricEvaluator(TONE, llm, weighted=True).invoke("a")["results"]
    assert result["score"] == pytest.approx((4.25 - 1) / 4)
    assert server.requests[0].body["logprobs"] is True
    [plain] = RubricEvaluator(TONE, Scripted("4"), weighted=True).invoke("a")["results"]
    assert (plain["score"], plain["weighted"]) == (0.75, False)


@pytest.mark.parametrize(
    ("own_logprob", "mean", "is_weighted"),
    [(math.log(0.99), 4 * 0.99 + 1 * 0.01, True), (-9999.0, 4, False), (None, 4, False)],
)
def test_a_verdict_that_the_top_logprobs_omit_is_not_outweighed(
    endpoint, own_logprob, mean, is_weighted
):
    top = [{"token": "1", "logprob": math.log(0.01)}]
    tokens = [{"token": "4", "logprob": own_logprob, "top_logprobs": top}]
    server = endpoint(lambda _: completion("4", logprobs={"content": tokens}))
    llm = ChatOpenAI(model="m", base_url=server.url, api_key="x")
    [result] = RubricEvaluator(TONE, llm, weighted=True).invoke("a")["results"]
    assert result["score"] == pytest.approx((mean - 1) / 4)
    assert result["weighted"] is is_weighted
