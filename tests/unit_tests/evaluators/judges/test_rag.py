import json

from langchain_core.documents import Document
from langchain_core.messages import AIMessage

from langchain_customeval import (
    RagEvaluator,
)
from tests.support import Scripted, by_key, scores, section

ROW = {"input": "q", "prediction": "a", "reference": "r", "context": ["one", Document("two")]}


def rag_reply(claims, **more):
    verdict = {"reasoning": "ok", "score": 5}
    return json.dumps({"claims": claims, "relevance": verdict, "correctness": verdict, **more})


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
