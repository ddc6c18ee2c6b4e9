import math

import pytest
from langchain_classic.retrievers import MergerRetriever
from langchain_core.documents import Document
from langchain_core.runnables import RunnablePassthrough

import langchain_customeval as ce
from tests.support import Shelf, only_row, outcomes, scores


def test_ranking_metrics_count_a_repeat_once_and_use_gains():
    found = [Document("x", metadata={"source": name}) for name in ("n", "a", "a", "b")]
    result = ce.RetrievalEvaluator(k=3).invoke(
        {"prediction": "text", "context": found, "reference": ["a", "b"]}
    )
    gain = 1 / math.log2(3)
    assert scores(result) == pytest.approx(
        {
            "hit_rate@3": 1,
            "precision@3": 1 / 3,
            "recall@3": 0.5,
            "mrr@3": 0.5,
            "ndcg@3": gain / (1 + gain),
        }
    )
    graded = ce.RetrievalEvaluator().invoke(
        {"prediction": ["b", "a"], "reference": {"a": 3, "b": 1}}
    )
    assert scores(graded)["ndcg"] == pytest.approx((1 + 3 * gain) / (3 + gain))


def test_the_outer_retriever_counts_and_the_data_never_stands_in_for_it():
    data = {"question": "q", "expected": ["b"], "documents": ["b"]}
    merged = MergerRetriever(retrievers=[Shelf(sources=("a", "c")), Shelf(sources=("b",))])
    found = only_row(lambda _: merged.invoke("q") and "Text.", [ce.RetrievalEvaluator()], data)
    assert (outcomes(found)["mrr"], outcomes(found)["precision"]) == (0.5, 1 / 3)
    unseen = only_row(lambda _: "Text.", [ce.RetrievalEvaluator()], data)
    assert set(outcomes(unseen).values()) == {"no_evidence"}


def test_the_datas_context_is_not_retrieved_by_being_passed_on():
    data = {"question": "q", "expected": ["a"], "context": ["a"]}
    app = RunnablePassthrough.assign(answer=lambda _: Shelf(sources=("b",)).invoke("q") and "Text.")
    assert outcomes(only_row(app, [ce.RetrievalEvaluator()], data))["recall"] == 0
    echo = only_row(lambda inputs: {**inputs, "answer": "x"}, [ce.RetrievalEvaluator()], data)
    assert outcomes(echo)["recall"] == "no_evidence"
