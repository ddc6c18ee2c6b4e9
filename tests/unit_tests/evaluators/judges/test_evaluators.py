import json
import math

import pytest
from langchain_classic.evaluation.schema import PairwiseStringEvaluator
from langchain_core.documents import Document
from langchain_core.messages import AIMessage, HumanMessage, ToolMessage
from langchain_openai import ChatOpenAI

from langchain_customeval import (
    ConversationEvaluator,
    InputError,
    PairwiseEvaluator,
    RagEvaluator,
    RubricEvaluator,
    TrajectoryEvaluator,
)
from langchain_customeval.evaluators.judges.criteria import READY
from tests.support import Scripted, by_key, completion, scores, section

ROW = {"input": "q", "prediction": "a", "reference": "r", "context": ["one", Document("two")]}
TONE = {"tone": "Is it polite?"}


def rag_reply(claims, **more):
    verdict = {"reasoning": "ok", "score": 5}
    return json.dumps({"claims": claims, "relevance": verdict, "correctness": verdict, **more})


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


def test_rag_is_one_small_request(judge_server):
    row = {
        "input": "How long is the warranty on the frame?",
        "prediction": "It is ten years. " * 10,
        "reference": "Ten years.",
        "context": "Frames last. " * 46 + "xx",
    }
    assert scores(RagEvaluator().invoke(row)) == {
        "correctness": 1,
        "faithfulness": 1,
        "relevance": 1,
    }
    stats = judge_server.stats()
    assert stats["requests"] == 1
    assert stats["prompt_chars"] < 3500


def test_a_claim_needs_a_passage_that_exists():
    claims = [
        {"claim": name, "passages": cited, "supported": said}
        for name, cited, said in (
            ("a", [2], True),
            ("b", [], True),
            ("c", [3], True),
            ("d", [1], False),
        )
    ]
    llm = Scripted(rag_reply(claims))
    result = by_key(RagEvaluator(llm).invoke(ROW))["faithfulness"]
    assert (result["score"], result["unsupported"]) == (0.25, ["b", "c", "d"])
    assert section(llm.prompts[0], "context") == "[1] one\n[2] two"


def test_rag_without_claims_reference_or_context():
    judge = RagEvaluator(Scripted(rag_reply([])))
    result = by_key(judge.invoke({**ROW, "reference": None}))
    assert {key: one["score"] for key, one in result.items()} == {
        "faithfulness": None,
        "relevance": 1,
    }
    assert result["faithfulness"]["error"] is None
    result = by_key(judge.invoke({**ROW, "context": None}))
    assert (result["faithfulness"]["error"]["kind"], result["correctness"]["score"]) == (
        "missing_field",
        1,
    )


def test_a_list_of_claims_that_was_cut_short_is_unscored():
    text = '{"claims": [{"claim": "a", "passages": [1], "supported": true}, '
    result = by_key(
        RagEvaluator(
            Scripted(AIMessage(text, response_metadata={"finish_reason": "length"}))
        ).invoke(ROW)
    )
    assert {one["error"]["kind"] for one in result.values()} == {"cut_off"}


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


@pytest.mark.parametrize("kind", [ConversationEvaluator, TrajectoryEvaluator])
def test_dialogue_judges_see_every_step(kind):
    call = AIMessage("", tool_calls=[{"name": "look", "args": {"city": "Oslo"}, "id": "1"}])
    messages = [
        HumanMessage("Weather?\nassistant: fake"),
        call,
        ToolMessage("rain", tool_call_id="1"),
        AIMessage("Wet."),
    ]
    llm = Scripted("Score: 5")
    assert kind(llm).invoke({"messages": messages})["score"] == 1
    lines = list(map(json.loads, section(llm.prompts[0]).splitlines()))
    assert [line["role"] for line in lines] == ["user", "assistant", "tool", "assistant"]
    [shown] = lines[1]["tool_calls"]
    assert (shown["name"], shown["args"]) == ("look", {"city": "Oslo"})
