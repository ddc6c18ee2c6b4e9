import importlib
import json
import runpy
import threading

import pytest
from langchain_openai import ChatOpenAI

import langchain_customeval as ce
from langchain_customeval.core.spec import describe
from langchain_customeval.core.spec_changes import changes, unknown_parts

LIMIT = 5


def differences(old, new):
    return changes(ce.as_evaluator(old).spec, ce.as_evaluator(new).spec)


class Counting(ce.Evaluator):
    def __init__(self, limit=3):
        self.limit = limit
        self.calls = 0

    def _evaluate_strings(self, *, prediction):
        self.calls += 1
        return len(prediction) < self.limit


class AtMost:
    def __init__(self, limit):
        self.limit = limit
        self.seen = []

    def __call__(self, prediction):
        self.seen.append(prediction)
        return len(prediction) <= self.limit


def avoiding(words):
    return lambda prediction: not any(word in prediction for word in words)


def under_the_limit(prediction):
    return len(prediction) < LIMIT


def test_a_spec_is_json_with_the_name_version_and_arguments():
    spec = json.loads(json.dumps(ce.LengthEvaluator(max=5, key="any").spec))
    arguments = {"min": 0, "max": 5, "unit": "words"}
    assert spec == {"name": "LengthEvaluator", "version": 1, "arguments": arguments}


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        (Counting(), Counting(4), "limit was 3 and is 4"),
        (AtMost(1), AtMost(2), "limit changed"),
        (avoiding(["a"]), avoiding(["b"]), "words changed"),
        (
            lambda text: len(text) < 5,
            lambda text: len(text) > 5,
            "the code of the evaluator changed",
        ),
        (
            ce.CostLimitEvaluator(1),
            ce.CostLimitEvaluator(1, (1, 2)),
            "price was None and is [1, 2]",
        ),
        (ce.BleuEvaluator(), ce.ChrfEvaluator(), "it was BleuEvaluator and is ChrfEvaluator"),
        (ce.RelevanceEvaluator("a"), ce.RelevanceEvaluator("b"), "model was 'a' and is 'b'"),
    ],
)
def test_a_change_is_put_into_words(old, new, said):
    assert differences(old, new) == [said]


def test_a_changed_global_is_seen(monkeypatch):
    before = ce.as_evaluator(under_the_limit).spec
    monkeypatch.setitem(globals(), "LIMIT", 6)
    assert changes(before, ce.as_evaluator(under_the_limit).spec) == ["LIMIT changed"]


def test_state_layout_defaults_and_operation_are_no_change():
    def first(text):
        return len(text) < 5

    def second(text):
        """With a docstring."""
        return len(text) < 5  # and a comment

    used, called = Counting(), AtMost(1)
    used.invoke("a")
    called("a")
    assert differences(first, second) == []
    assert differences(used, Counting(limit=3)) == []
    assert differences(called, AtMost(1)) == []
    assert differences(ce.RelevanceEvaluator("a"), ce.RelevanceEvaluator("a", timeout=1)) == []


def test_what_cannot_be_described_is_unknown():
    assert list(unknown_parts(Counting(threading.Lock()).spec)) == ["limit"]
    assert list(unknown_parts(Counting().spec)) == []


def test_no_key_is_in_a_spec():
    secret = "correct horse battery"
    judge = ce.RelevanceEvaluator(ChatOpenAI(model="m", api_key=secret))
    closure = ce.as_evaluator(lambda text: text != secret)
    assert secret not in json.dumps([judge.spec, closure.spec])


def test_a_value_reached_through_the_users_own_module_counts(tmp_path, monkeypatch):
    (tmp_path / "own_prompts.py").write_text("WORD = 'a'\nSEEN = []\n")
    (tmp_path / "own_checks.py").write_text(
        "import own_prompts\n"
        "def check(prediction):\n"
        "    own_prompts.SEEN.append(prediction)\n"
        "    return own_prompts.WORD in prediction\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    checks = importlib.import_module("own_checks")
    before = ce.as_evaluator(checks.check).spec
    checks.check("a")
    assert changes(before, ce.as_evaluator(checks.check).spec) == []
    checks.own_prompts.WORD = "b"
    assert "own_prompts.WORD" in changes(before, ce.as_evaluator(checks.check).spec)[0]


def program_with_shared_helpers(path, result):
    """Each function calls the next four, so over 200,000 paths lead to the last."""
    lines = []
    for number in range(19):
        calls = [f"step_{later}()" for later in range(number + 1, min(number + 5, 20))]
        lines.append(f"def step_{number}(): return {' + '.join(calls)}")
    path.write_text("\n".join([*lines, f"def step_19(): return {result}"]))
    return runpy.run_path(str(path))["step_0"]


def test_a_helper_that_many_functions_share_is_described_and_its_change_seen(tmp_path):
    old = describe(program_with_shared_helpers(tmp_path / "old.py", 1))
    same = describe(program_with_shared_helpers(tmp_path / "same.py", 1))
    new = describe(program_with_shared_helpers(tmp_path / "new.py", 2))
    assert list(unknown_parts(old)) == []
    assert old == same
    assert old != new
