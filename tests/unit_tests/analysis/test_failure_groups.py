import json

import pytest

import langchain_customeval as ce
from tests.support import Scripted

DATA = [{"input": str(n), "reference": "yes"} for n in range(200)]
CAUSES = [{"name": name, "description": "d"} for name in ("Refuses", "refuses", "Other", "Rambles")]


def fragile(prediction: str) -> bool:
    return {"yes": True, "I refuse": False, "Well, um": False, "zzz": False}[prediction]


def run(refusing):
    def app(inputs):
        n = int(inputs["input"])
        if n < 4:
            raise TimeoutError(f"No reply to request req_{n}a after {n}.5 s")
        if n < 6:
            raise RuntimeError(f"Error code: {429 if n == 4 else 500}")
        answers = {6: "unreadable", 7: "zzz"} | dict.fromkeys(range(10, 20), "Well, um")
        return answers.get(n, "I refuse" if n >= 200 - refusing else "yes")

    return ce.evaluate(app, DATA, [fragile])


def script(prompt):
    if "Name at most" in prompt:
        return json.dumps({"causes": CAUSES})
    cause = "REFUSES" if "I refuse" in prompt else "Rambles" if "Well, um" in prompt else "Sleeps"
    return json.dumps({"cause": cause})


def test_each_failed_row_is_in_one_group_and_an_unknown_name_in_none_of_the_judges():
    found = ce.failure_groups(run(30), "fragile", llm=Scripted(script))
    assert {group.name: group.count for group in found} == {
        "Refuses": 30,
        "Rambles": 10,
        "TimeoutError: No reply to request … after … s": 4,
        "RuntimeError: Error code: 429": 1,
        "RuntimeError: Error code: 500": 1,
        "unscored: evaluator_error": 1,
        "not assigned": 1,
    }
    assert sum(group.share for group in found) == pytest.approx(1)
    assert found[0].rows.numbers == list(range(170, 200))
    assert len(found[1].rows.to_dataset()) == 10
    assert "did not assign 1 row" in str(found)


def test_it_says_which_causes_grew():
    found = ce.failure_groups(run(40), "fragile", llm=Scripted(script), baseline=run(5))
    assert [(one.name, one.baseline_rate, one.rate) for one in found if one.grew] == [
        ("Refuses", 0.025, 0.2)
    ]


def test_a_baseline_that_the_judge_did_not_assign_shows_no_growth():
    old = ce.evaluate(lambda row: "zzz" if int(row["input"]) < 40 else "yes", DATA, [fragile])
    found = ce.failure_groups(run(40), "fragile", llm=Scripted(script), baseline=old)
    assert {group.name: group.count for group in found}["Refuses"] == 40
    assert not any(group.grew for group in found)


def test_crashes_and_unscored_rows_need_no_model():
    llm = Scripted(script)
    rows = run(0).where(test=lambda row: row.number < 7)
    assert (ce.failure_groups(rows, "fragile", llm=llm).failed, llm.prompts) == (7, [])


def test_a_judge_that_proposes_nothing_is_an_error():
    with pytest.raises(ce.EvaluationError, match="proposed no causes"):
        ce.failure_groups(run(5), "fragile", llm=Scripted('{"causes": []}'))
