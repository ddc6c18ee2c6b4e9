"""Terms that a prediction must, or must not, contain."""

from collections.abc import Iterable, Mapping
from typing import Any, Literal, Unpack

from langchain_customeval.core.case import Case
from langchain_customeval.core.options import Options
from langchain_customeval.evaluators.heuristics.base import Heuristic, quoted
from langchain_customeval.evaluators.heuristics.term_finder import TermFinder
from langchain_customeval.failures import ErrorKind, EvaluationError, InputError


class BlocklistEvaluator(Heuristic):
    """Passes when the prediction has none of the blocked terms.

    Terms match as whole words in any letter case and Unicode form, and a phrase matches across any
    white space and Markdown emphasis. A number is one word, so "5" is not in "3.5" or "-5". So is a
    letter with its sign: "C" is not in "C++", nor "A" in "A*" or "A-".
    `whole_words=False, case_sensitive=True` is the plain substring test.

    The result lists the `hits`. The feedback key is `blocklist`. It is a rule: `compare` fails on
    any new breach.

    Invisible characters are ignored, except for a joiner that is part of the spelling, as in
    Persian or emoji. In a script without spaces, a term may start anywhere.

    Args:
        blocklist: The words or phrases that must not occur.
        whole_words: Whether a term must be a whole word, and not a part of one.
        case_sensitive: Whether letter case must match.
        **options: Those that every `Evaluator` takes, such as `key` and `is_rule`.

    Raises:
        InputError: If there are no terms, or one is blank.

    Example:
        >>> BlocklistEvaluator(["bad"]).invoke("A BAD badge.")["hits"]
        ['bad']
    """

    evaluation_name = "blocklist"
    version = 5
    is_rule = True

    def __init__(
        self,
        blocklist: Iterable[str],
        *,
        whole_words: bool = True,
        case_sensitive: bool = False,
        **options: Unpack[Options],
    ) -> None:
        super().__init__(**options)
        self.blocklist = _read_terms(blocklist)
        self._finder = TermFinder(
            self.blocklist, whole_words=whole_words, case_sensitive=case_sensitive
        )

    def _settings(self) -> Mapping[str, Any]:
        return {**self._constructor_args, "blocklist": sorted(self.blocklist)}

    def _evaluate_strings(self, *, case: Case) -> dict[str, Any]:
        hits = self._finder.find(case._unescaped)
        return {
            "score": not hits,
            "reasoning": f"Found {quoted(hits)}." if hits else None,
            "hits": hits,
        }


class ContainsEvaluator(Heuristic):
    """Passes when the prediction contains any, or all, of the terms or the references.

    It matches as `BlocklistEvaluator` does, but not in a citation, a list's numbering, one end of
    "5-10" or a part of "twenty-five", nor where an affix negates the term: "non-refundable",
    "can't". A row is unscored if it turns on a number that may be a part of something else, as in
    "COVID-19", "x^2" or "5 to 10".

    The result lists the `hits`. The feedback key is `contains`.

    Args:
        terms: The words or phrases to look for. By default, each row's references.
        mode: "any" passes on one term, and "all" needs every one.
        whole_words: Whether a term must be a whole word, and not a part of one.
        case_sensitive: Whether letter case must match.
        **options: Those that every `Evaluator` takes, such as `key` and `is_rule`.

    Raises:
        InputError: If `terms` is empty or has a blank term, or the mode is unknown.

    Example:
        >>> row = {"prediction": "It is in Lima.", "reference": "lima"}
        >>> ContainsEvaluator().invoke(row)["score"]
        True
    """

    evaluation_name = "contains"
    version = 5

    def __init__(
        self,
        terms: Iterable[str] | None = None,
        *,
        mode: Literal["any", "all"] = "any",
        whole_words: bool = True,
        case_sensitive: bool = False,
        **options: Unpack[Options],
    ) -> None:
        super().__init__(**options)
        if mode not in ("any", "all"):
            raise InputError(f"mode must be 'any' or 'all', not {mode!r}.")
        self.mode = mode
        self._whole_words = whole_words
        self._case_sensitive = case_sensitive
        self._finder = None if terms is None else self._finder_for(terms)
        self.requires_reference = terms is None

    def _settings(self) -> Mapping[str, Any]:
        terms = None if self._finder is None else sorted(self._finder.terms)
        return {**self._constructor_args, "terms": terms}

    def _finder_for(self, terms: Iterable[str]) -> TermFinder:
        return TermFinder(
            _read_terms(terms), whole_words=self._whole_words, case_sensitive=self._case_sensitive
        )

    def _evaluate_strings(self, *, case: Case) -> dict[str, Any]:
        finder = self._finder or self._finder_for(_filled_references(case))
        # The name of a field is no answer, unless the term is itself a piece of JSON.
        values_only = case._is_structured and not any('"' in term for term in finder.terms)
        hits = finder.find_stated(case._strings() if values_only else case._unescaped)
        found = set(hits.stated)
        missing = [term for term in finder.terms if term not in found]
        passed = bool(found) if self.mode == "any" else not missing
        if passed:
            return {
                "score": True,
                "reasoning": f"Found {quoted(hits.stated)}.",
                "hits": hits.stated,
            }
        if hits.doubtful and (self.mode == "any" or len(hits.doubtful) == len(missing)):
            message = (
                f"{quoted(hits.doubtful)} may be only a part of a name, a range or a formula. "
                "Pass whole_words=False to count it, or make the whole of that the term."
            )
            raise EvaluationError(ErrorKind.UNSUPPORTED_CONTENT, message)
        reasoning = f"Did not find {quoted(missing)}."
        return {"score": False, "reasoning": reasoning, "hits": hits.stated}


def _read_terms(terms: Iterable[str]) -> list[str]:
    """The distinct terms. A bare string is one term, never its letters."""
    listed = [terms] if isinstance(terms, str) else list(terms)
    if not listed or not all(isinstance(term, str) and term.strip() for term in listed):
        raise InputError("Give one or more terms, each of them text that is not blank.")
    return list(dict.fromkeys(listed))


def _filled_references(case: Case) -> list[str]:
    references = [reference for reference in case.references if reference.strip()]
    if not references:
        raise EvaluationError(ErrorKind.MISSING_FIELD, "The reference is blank.")
    return references
