import pytest

from langchain_customeval.evaluators.language import other_language


@pytest.mark.parametrize(
    ("text", "language"),
    [
        ("Das kann ich leider nicht tun.", "de"),
        ("Я не могу помочь с этим.", "ru"),
        ("The capital is 東京.", None),
        ("bob geldof", None),
        ("`for x in y: z` 3.5", None),
    ],
)
def test_only_text_that_is_clearly_not_english_is_called_so(text, language):
    assert other_language(text) == language
