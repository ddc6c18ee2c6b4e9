import pytest

from langchain_customeval import (
    CascadeEvaluator,
    InputError,
    RelevanceEvaluator,
    as_evaluator,
)
from tests.support import Scripted


def test_cascade_asks_the_costly_judge_only_when_unsure():
    llm = Scripted("90")
    cascade = CascadeEvaluator(lambda text: float(text), RelevanceEvaluator(llm), 0.3, 0.7)
    results = [
        cascade.invoke({"input": "q", "prediction": p}) for p in ("0.1", "0.9", "0.4", "junk")
    ]
    assert [(r["score"], r["decided_by"]) for r in results] == [
        (False, "cheap"),
        (True, "cheap"),
        (True, "costly"),
        (True, "costly"),
    ]
    assert len(llm.prompts) == 2


def test_a_cascade_refuses_a_costly_scale_on_which_every_row_would_pass():
    with pytest.raises(InputError, match="from 0 to 1"):
        CascadeEvaluator(lambda text: 0.5, as_evaluator(lambda text: 1, bounds=(1, 5)))
