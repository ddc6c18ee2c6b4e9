"""Matching a prediction exactly, by pattern or by length."""

import json
import re
from typing import Any, Literal, Unpack

import regex

from langchain_customeval.core.case import Case
from langchain_customeval.core.options import Options
from langchain_customeval.evaluators.heuristics.base import Heuristic, quoted
from langchain_customeval.failures import ErrorKind, EvaluationError, InputError
from langchain_customeval.messages.text import excerpt
from langchain_customeval.text.normalize import composed, fold
from langchain_customeval.text.words import counted_words, squad_words

_JSON_STRING_OR_SPACING = re.compile(r'(?P<string>"(?:[^"\\]|\\.)*+")|(?P<mark>[,:])|\s++')


def _with_standard_json_spacing(text: str) -> str:
    """A JSON list or object spaced as `json.dumps` does it, and any other text as it is."""
    if not text.startswith(("[", "{")):
        return text
    try:
        json.loads(text)
    except (ValueError, RecursionError):
        return text
    # Writing the parsed value instead would also round numbers and drop repeated keys.
    return _JSON_STRING_OR_SPACING.sub(_respaced, text)


def _respaced(token: re.Match[str]) -> str:
    if token["mark"]:
        return token["mark"] + " "
    return token["string"] or ""


class ExactMatchEvaluator(Heuristic):
    """Passes when the prediction equals a reference, apart from white space at the ends.

    In a JSON list or object, the white space between the values does not count either.

    The feedback key is `exact_match`.

    Args:
        ignore_case: Whether to ignore letter case too.
        normalize: Whether to compare as question-answering benchmarks do, without letter case,
            punctuation and the articles a, an and the. A number keeps its sign and the marks inside
            it, and a name such as O-, A* or C++ keeps its sign. The A of "vitamin A" stays, as
            does the operator in "x != y".
        **options: Those that every `Evaluator` takes, such as `key` and `is_rule`.

    Example:
        >>> ExactMatchEvaluator(normalize=True).evaluate_strings(
        ...     prediction="The Beatles!", reference=["Wings", "beatles"]
        ... )["score"]
        True
    """

    evaluation_name = "exact_match"
    version = 6
    requires_reference = True

    def __init__(
        self, *, ignore_case: bool = False, normalize: bool = False, **options: Unpack[Options]
    ) -> None:
        super().__init__(**options)
        self.ignore_case = ignore_case
        self.normalize = normalize

    def _comparable(self, text: str) -> str | list[str]:
        text = _with_standard_json_spacing(text.strip())
        if self.normalize:
            # "An" and "the" must not become equal.
            return squad_words(text) or fold(text)
        return fold(text) if self.ignore_case else composed(text)

    def _evaluate_strings(self, *, prediction: str, case: Case) -> dict[str, Any]:
        accepted = case.references
        if isinstance(case.reference, list):  # A cell such as ['a', 'b'] may be the output itself.
            accepted = [*accepted, repr(accepted), json.dumps(accepted, ensure_ascii=False)]
        if self._comparable(prediction) in map(self._comparable, accepted):
            return {"score": True}
        return {"score": False, "reasoning": f"Expected {quoted(case.references)}."}


class RegexEvaluator(Heuristic):
    """Passes when a regular expression matches the prediction.

    The feedback key is `regex`.

    Args:
        pattern: The expression, in the syntax of the `regex` package.
        full: Whether the whole prediction must match, and not only a part of it.
        ignore_case: Whether to ignore letter case.
        timeout: Seconds after which a search leaves the row unscored.
        **options: Those that every `Evaluator` takes, such as `key` and `is_rule`.

    Raises:
        InputError: If the pattern is not valid.

    Example:
        >>> RegexEvaluator(r"#\\d+").invoke("Your ticket is #42.")["reasoning"]
        "Matched '#42'."
    """

    evaluation_name = "regex"

    def __init__(
        self,
        pattern: str,
        *,
        full: bool = False,
        ignore_case: bool = False,
        timeout: float = 1.0,
        **options: Unpack[Options],
    ) -> None:
        super().__init__(**options)
        try:
            self.pattern = regex.compile(pattern, regex.IGNORECASE if ignore_case else 0)
        except regex.error as error:
            raise InputError(f"The pattern {pattern!r} is not valid: {error}.") from None
        self.full = full
        self.timeout = timeout

    def _evaluate_strings(self, *, case: Case) -> dict[str, Any]:
        # A pattern may be about the strings in structured output, or about its JSON.
        for text in dict.fromkeys((case._strings(), case._unescaped)):
            if found := self._search(text):
                return {"score": True, "reasoning": f"Matched {excerpt(found[0])}."}
        return {"score": False, "reasoning": f"No match for {self.pattern.pattern}"}

    def _search(self, text: str) -> regex.Match[str] | None:
        search = self.pattern.fullmatch if self.full else self.pattern.search
        try:
            return search(text, timeout=self.timeout)
        except TimeoutError:
            message = f"The pattern took over {self.timeout:g} s. Simplify it, or raise timeout=."
            raise EvaluationError(ErrorKind.TIMEOUT, message) from None


class LengthEvaluator(Heuristic):
    """Passes when the prediction's length is within the limits.

    A Chinese or Japanese character is one word. The result has the `length`. The feedback key is
    `length`.

    Args:
        min: The shortest length that passes.
        max: The longest length that passes, or None for no limit.
        unit: "words" or "characters".
        **options: Those that every `Evaluator` takes, such as `key` and `is_rule`.

    Raises:
        InputError: If neither limit is given, `min` is above `max`, or the unit is unknown.

    Example:
        >>> LengthEvaluator(max=3).invoke("far too many words")["reasoning"]
        '4 words'
    """

    evaluation_name = "length"

    def __init__(
        self,
        min: int = 0,
        max: int | None = None,
        *,
        unit: Literal["words", "characters"] = "words",
        **options: Unpack[Options],
    ) -> None:
        super().__init__(**options)
        if unit not in ("words", "characters"):
            raise InputError(f"unit must be 'words' or 'characters', not {unit!r}.")
        if (max is None and min <= 0) or (max is not None and max < min):
            raise InputError("Give min=, max= or both, with min no larger than max.")
        self.min = min
        self.max = max
        self.unit = unit

    def _evaluate_strings(self, *, prediction: str, case: Case) -> dict[str, Any]:
        text = case._strings() if case._is_structured else prediction
        length = len(counted_words(text) if self.unit == "words" else composed(text))
        passed = self.min <= length and (self.max is None or length <= self.max)
        return {"score": passed, "reasoning": f"{length} {self.unit}", "length": length}
