import threading

import pytest

from langchain_customeval import (
    BlocklistEvaluator,
    InputError,
    as_evaluator,
    combine,
    is_empty,
)
from tests.support import by_key, scores


def test_combine_runs_members_at_once_and_isolates_failures():
    meeting = threading.Barrier(2, timeout=20)
    members = [as_evaluator(lambda text: meeting.wait() >= 0, key=key) for key in "ab"]
    result = combine([*members, as_evaluator(lambda text: 1 / 0, key="c"), is_empty]).invoke("x")
    assert scores(result) == {"a": True, "b": True, "c": None, "is_empty": False}
    assert "ZeroDivisionError" in by_key(result)["c"]["error"]["message"]


def test_two_evaluators_with_one_key_are_refused():
    with pytest.raises(InputError, match="key="):
        combine([BlocklistEvaluator(["a"]), BlocklistEvaluator(["b"])])
