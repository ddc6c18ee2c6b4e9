"""Blank outputs."""

from langchain_core.messages import BaseMessage

from langchain_customeval.core.case import Case
from langchain_customeval.evaluators.heuristics.base import Heuristic
from langchain_customeval.messages.reader import media_of
from langchain_customeval.text.normalize import without_invisible


class EmptyEvaluator(Heuristic):
    """Gives True when the output is None, white space, or an empty list or dict.

    Lower is better. 0 and False are not empty. Use the ready instance, `is_empty`, whose
    `with_options` sets another feedback key or field.

    Example:
        >>> is_empty.invoke("  ")["score"], is_empty.invoke(0)["score"]
        (True, False)
    """

    evaluation_name = "is_empty"
    higher_is_better = False
    requires_prediction = False
    version = 2

    def _evaluate_strings(self, *, case: Case) -> bool:
        answer = case._answer
        if answer is None or (isinstance(answer, list | tuple | dict) and not answer):
            return True
        if isinstance(answer, BaseMessage) and media_of(answer):
            return False
        return not without_invisible(case.prediction).strip()


is_empty = EmptyEvaluator()
"""The one `EmptyEvaluator`, ready to use. Its feedback key is `is_empty`."""
