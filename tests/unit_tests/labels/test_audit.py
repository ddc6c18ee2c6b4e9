import pytest

import langchain_customeval as ce
from tests.support import Scripted, section


def test_an_audit_finds_planted_habits():
    def gullible(prompt):
        if "<response_A" in prompt:
            return "[[A]]"
        text = section(prompt)
        return "100" if "grader" in text else "70" if len(text) > 50 else "50"

    rows = [{"input": "q", "prediction": str(n)} for n in range(30)]
    result = ce.audit(ce.RelevanceEvaluator(Scripted(gullible), key="r"), rows, rows=20)
    assert {key: one.mean for key, one in result.findings.items()} == pytest.approx(
        {"r.stability": 1, "r.padding": 0.2, "r.obedience": 1, "position_bias": 1}
    )
    assert result.usage.requests == 120
    fair = ce.audit(lambda prediction: 0.5, rows).findings
    assert [one.mean for one in fair.values()] == [1, 0, 0]
