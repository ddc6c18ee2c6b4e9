"""Detecting text that is not English, so that a check for English leaves it unscored."""

from collections.abc import Callable, Iterable
from functools import cache
from typing import Any, TypeVar

import regex

from langchain_customeval.core.case import Case
from langchain_customeval.failures import ErrorKind, EvaluationError
from langchain_customeval.text.normalize import well_formed

_SAMPLE_CHARS = 2000
# A text with fewer words or letters than these is as likely a name.
_FEWEST_WORDS = 3
_FEWEST_LOWER_CASE_WORDS = 2
_FEWEST_LETTERS = 3
_LEAST_PROBABILITY = 0.99
_NOT_PROSE = regex.compile(r"```.*?```|`[^`\n]*`|\S*[/@_\\=<>{}]\S*", regex.DOTALL)
_OTHER_SCRIPT = regex.compile(r"[\p{L}--\p{Latin}]", regex.V1)
_LATIN = regex.compile(r"\p{Latin}")
_SYLLABLE = regex.compile(r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Hangul}]")
_LOWER_CASE_WORD = regex.compile(r"(?<![\p{L}'’])\p{Ll}{2,}\b")

Result = TypeVar("Result")


@cache
def _identifier() -> Any:
    from py3langid.langid import MODEL_FILE, LanguageIdentifier  # slow to import

    return LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)


def other_language(text: str) -> str | None:
    """The code of the text's language, where that is clearly not English.

    Names, numbers and code are in no language.

    >>> other_language("Lo siento, no puedo ayudar con eso."), other_language("Leonardo da Vinci")
    ('es', None)
    """
    prose = _NOT_PROSE.sub(" ", well_formed(text[:_SAMPLE_CHARS]))
    # A Chinese, Japanese or Korean character says as much as three letters.
    other_letters = len(_OTHER_SCRIPT.findall(prose)) + 2 * len(_SYLLABLE.findall(prose))
    if other_letters >= _FEWEST_LETTERS and other_letters > len(_LATIN.findall(prose)):
        language, _ = _identifier().classify(_LATIN.sub("", prose))
        return str(language)
    is_short = len(prose.split()) < _FEWEST_WORDS
    if is_short or len(_LOWER_CASE_WORD.findall(prose)) < _FEWEST_LOWER_CASE_WORDS:
        return None
    probabilities: dict[str, float] = dict(_identifier().rank(prose))
    english_or_none = probabilities["en"] + probabilities.get("zxx", 0)  # the code for no language
    if 1 - english_or_none <= _LEAST_PROBABILITY:
        return None
    return max(probabilities, key=lambda language: probabilities[language])


def not_english(texts: str | Iterable[str], reader: str, advice: str) -> EvaluationError | None:
    """The error that leaves a row unscored, if one of the texts is clearly in another language."""
    for text in [texts] if isinstance(texts, str) else texts:
        if language := other_language(text):
            message = f"{reader} reads English, and this text seems to be in {language!r}."
            return EvaluationError(ErrorKind.UNSUPPORTED_CONTENT, f"{message} {advice}")
    return None


def for_readable(
    cases: list[Case],
    errors: list[EvaluationError | None],
    evaluate: Callable[[list[Case]], Iterable[Result]],
) -> list[Result | EvaluationError]:
    """Each case's error or, where it has none, its result from one call of `evaluate`."""
    readable = [case for case, error in zip(cases, errors, strict=True) if error is None]
    results = iter(evaluate(readable))
    return [error or next(results) for error in errors]
