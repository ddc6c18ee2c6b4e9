"""Reading a prediction as JSON."""

import json
import re
from collections import Counter
from collections.abc import Collection, Hashable
from typing import Any, Unpack

from langchain_customeval.core.case import Case
from langchain_customeval.core.options import Options
from langchain_customeval.evaluators.heuristics.base import Heuristic
from langchain_customeval.failures import ErrorKind, EvaluationError
from langchain_customeval.messages.reader import read_messages
from langchain_customeval.messages.text import to_json

_WRAPPERS = {"output", "messages", "generations", "tool_calls", "structured_response", "parsed"}
_FENCE = re.compile(r"\A```\w*\s(.*)```\Z", re.DOTALL)


class JsonOptions(Options, total=False):
    """`Options`, and how to read the JSON.

    Attributes:
        allow_fence: Whether to accept JSON inside a Markdown code fence. False by default.
    """

    allow_fence: bool


def _reject_constant(constant: str) -> None:
    raise ValueError(f"{constant} is not JSON")


def load_json(text: str, *, allow_fence: bool) -> Any:
    """Parse strict JSON, which has no NaN or Infinity. Raises `ValueError` for anything else."""
    if allow_fence and (fenced := _FENCE.match(text.strip())):
        text = fenced[1]
    try:
        return json.loads(text, parse_constant=_reject_constant)
    except RecursionError:
        raise EvaluationError(ErrorKind.TOO_LONG, "The JSON is nested too deeply.") from None


def is_structure(record: object, key: str | None, field_names: Collection[str] = ()) -> bool:
    """Whether a record is itself the structured value, and not a wrapper around one.

    Args:
        field_names: The fields that the value should have, which may be named like a wrapper's.
    """
    if key or not isinstance(record, dict) or not record:
        return False
    if (record.keys() & _WRAPPERS).difference(field_names) or read_messages(record):
        return False
    if len(record) > 1:
        return True
    [(name, value)] = record.items()
    if isinstance(value, str):  # JSON text in a single field is the value.
        return not value.lstrip().startswith(("{", "[", "```"))
    return name != "output" or isinstance(value, int | float)


def json_key(value: Any, *, ordered: bool = True) -> Hashable:
    """A key that equal JSON values share. 1 equals 1.0, but not true."""
    if isinstance(value, dict):
        fields = ((name, json_key(child, ordered=ordered)) for name, child in value.items())
        return "object", frozenset(fields)
    if isinstance(value, list):
        items = [json_key(child, ordered=ordered) for child in value]
        return "array", tuple(items) if ordered else frozenset(Counter(items).items())
    return isinstance(value, bool), value


class JsonEvaluator(Heuristic):
    """A check of the prediction's JSON value, whether it came as text or as fields."""

    requires_prediction = False
    _takes_fields = True

    def __init__(self, *, allow_fence: bool = False, **options: Unpack[Options]) -> None:
        super().__init__(**options)
        self.allow_fence = allow_fence

    def _evaluate_strings(self, *, case: Case) -> dict[str, Any]:
        names = self._field_names(case)
        is_whole_output = self._takes_fields and is_structure(
            case.outputs, case._keys.prediction, names
        )
        text = to_json(case.outputs) if is_whole_output else case.prediction
        try:
            value = load_json(text, allow_fence=self.allow_fence)
        except ValueError as error:
            return self._invalid(f"Not valid JSON: {error}.", case)
        return self._check(value, case)

    def _invalid(self, reasoning: str, case: Case) -> dict[str, Any]:
        """The result for a prediction that is not JSON."""
        return {"score": False, "reasoning": reasoning}

    def _field_names(self, case: Case) -> Collection[str]:
        """The top-level fields that the value should have, where they are known."""
        return ()

    def _check(self, value: Any, case: Case) -> dict[str, Any]:
        """The result for the parsed value."""
        return {"score": True}


class ValidJsonEvaluator(JsonEvaluator):
    """Passes when the prediction is strict JSON.

    The feedback key is `valid_json`.

    Args:
        allow_fence: Whether to accept JSON inside a Markdown code fence. False by default.
        **options: Those that every `Evaluator` takes, such as `key` and `is_rule`.

    Example:
        >>> ValidJsonEvaluator().invoke('{"total": 5}')["score"]
        True
        >>> ValidJsonEvaluator().invoke("{'total': 5}")["score"]
        False
    """

    evaluation_name = "valid_json"
    _takes_fields = False  # a dict of outputs is always valid, whatever text it holds
