"""Grading the answer to a multiple-choice question."""

from typing import Any, Unpack

from langchain_customeval.core.case import Case
from langchain_customeval.core.options import Options
from langchain_customeval.evaluators.heuristics.base import Heuristic, question_of
from langchain_customeval.evaluators.heuristics.picks import PickReader
from langchain_customeval.failures import ErrorKind, EvaluationError, InputError


class MultipleChoiceEvaluator(Heuristic):
    """Passes when the prediction picks the reference's letter, and no other.

    The pick is the last stated answer ("The answer is B"), or else a letter that opens or ends the
    prediction ("B", "(b)", "B. Lima"). Markdown, LaTeX, quotes, JSON and tags around it do not
    matter. A prediction with no clear pick is wrong. An initial is no pick: "E. coli", or
    "C. Darwin" where the input lists Darwin as another option than C.

    The feedback key is `multiple_choice`.

    Args:
        letters: The letters or digits that name the options.
        **options: Those that every `Evaluator` takes, such as `key` and `is_rule`.

    Raises:
        InputError: If `letters` is not two or more letters or digits.

    Example:
        >>> row = {"prediction": "Answer: (C)", "reference": "C"}
        >>> MultipleChoiceEvaluator().invoke(row)["score"]
        True
    """

    evaluation_name = "multiple_choice"
    requires_reference = True
    version = 4

    def __init__(self, letters: str = "ABCDEFGHIJ", **options: Unpack[Options]) -> None:
        super().__init__(**options)
        if not (letters.isalnum() and len(letters) > 1):
            raise InputError("letters must name the options, such as 'ABCD'.")
        self.letters = letters.upper()
        self._reader = PickReader(self.letters)

    def _evaluate_strings(self, *, case: Case) -> dict[str, Any]:
        expected = [letter for letter in map(self._reader.pick, case.references) if letter]
        if not expected:
            message = (
                f"The reference must be one of the letters {self.letters}. Set letters= for others."
            )
            raise EvaluationError(ErrorKind.INVALID_INPUT, message)
        question = question_of(case)
        # In JSON, a field's name may mark the answer. Else it is sought in the values alone.
        pick = self._reader.pick(case.unescaped, question)
        if pick is None:
            pick = self._reader.pick(case.strings(), question)
        reasoning = f"Picked {pick or 'no single option'}, expected {' or '.join(expected)}."
        return {"score": pick in expected, "reasoning": reasoning}
