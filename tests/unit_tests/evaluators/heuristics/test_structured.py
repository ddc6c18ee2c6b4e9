import pytest

import langchain_customeval as ce


@pytest.mark.parametrize(
    ("text", "valid"),
    [
        ('{"a": 1}', True),
        ("{'a': 1}", False),
        ("NaN", False),
        ("```json\n[]\n```", False),
        ("[" * 100_000, None),
    ],
    ids=range(5),
)
def test_only_strict_json_is_valid(text, valid):
    assert ce.ValidJsonEvaluator().invoke(text)["score"] is valid


def test_a_fence_can_be_allowed():
    assert ce.ValidJsonEvaluator(allow_fence=True).invoke("```json\n[]\n```")["score"] is True
