"""JSON that equals a reference, field by field."""

from collections.abc import Callable, Collection, Mapping
from statistics import fmean
from typing import Any, Unpack

from langchain_classic.evaluation.schema import StringEvaluator
from langsmith.evaluation import RunEvaluator

from langchain_customeval.core.adapters import as_evaluator
from langchain_customeval.core.case import Case
from langchain_customeval.core.evaluator import Evaluator
from langchain_customeval.core.score import Score
from langchain_customeval.evaluators.heuristics.base import quoted
from langchain_customeval.evaluators.heuristics.json_fields import Comparison, FieldScore, unmatched
from langchain_customeval.evaluators.heuristics.structured import (
    JsonEvaluator,
    JsonOptions,
    is_structure,
    load_json,
)
from langchain_customeval.evaluators.heuristics.typed_values import in_one_form, typed_texts
from langchain_customeval.failures import ErrorKind, EvaluationError, Failure, InputError
from langchain_customeval.messages.calls import parse_json
from langchain_customeval.messages.text import to_json

_OMITTED_WHEN_OFF = ("ignore_order", "per_field", "evaluators")


class JsonMatchEvaluator(JsonEvaluator):
    """Scores the share of JSON fields, at any depth, in which the prediction equals the reference.

    A prediction that is not JSON scores 0. The result lists the `fields` that differ. The feedback
    key is `json_match`.

    A `Decimal` or a date equals its JSON form. If a field's evaluator gives no score, the row is
    unscored. In a suite, write `evaluators` as `{total: numeric(0.05)}`.

    Args:
        ignore_extra: Whether to ignore fields that only the prediction has.
        ignore_order: Whether to pair the items of each list so that they match best.
        per_field: Whether to also score each top-level field of the reference, under a key such as
            "json_match.total".
        evaluators: Evaluators that grade a field in place of equality, by its path: "address.city",
            or "items.*.name" for each item of a list. Each gives one score from 0 to 1.
        allow_fence: Whether to accept JSON inside a Markdown code fence. False by default.
        **options: Those that every `Evaluator` takes, such as `key` and `is_rule`.

    Raises:
        InputError: If a field's evaluator gives several scores, or one where lower is better.

    Example:
        >>> row = {"prediction": '{"a": 1, "b": 2}', "reference": {"a": 1, "b": 3}}
        >>> JsonMatchEvaluator().invoke(row)["score"]
        0.5
        >>> results = JsonMatchEvaluator(per_field=True).invoke(row)["results"]
        >>> {result["key"]: result["score"] for result in results}
        {'json_match': 0.5, 'json_match.a': 1.0, 'json_match.b': 0.0}
    """

    evaluation_name = "json_match"

    def __init__(
        self,
        *,
        ignore_extra: bool = False,
        ignore_order: bool = False,
        per_field: bool = False,
        evaluators: Mapping[str, StringEvaluator | RunEvaluator | Callable[..., object]]
        | None = None,
        **options: Unpack[JsonOptions],
    ) -> None:
        super().__init__(**options)
        self.ignore_extra = ignore_extra
        self.ignore_order = ignore_order
        self.per_field = per_field
        self.returns_many = per_field
        self._has_parts = per_field
        self.evaluators = {
            path: _field_evaluator(path, given) for path, given in (evaluators or {}).items()
        }
        members = self.evaluators.values()
        self.blocking = self.blocking or any(member.blocking for member in members)
        self.calls_judge = any(member.calls_judge for member in members)
        self.runs_own_code |= any(member.runs_own_code for member in members)

    def _settings(self) -> Mapping[str, Any]:
        # An option that is off changes no score, so it must not set a run apart from a baseline.
        settings = super()._settings().items()
        return {name: value for name, value in settings if value or name not in _OMITTED_WHEN_OFF}

    def _field_names(self, case: Case) -> Collection[str]:
        expected = case.expected
        if isinstance(expected, dict) and expected.keys() == {"output"}:
            expected = expected["output"]
        if isinstance(expected, str):
            expected = parse_json(expected)
        return list(expected) if isinstance(expected, dict) else ()

    def _reference(self, value: Any, case: Case) -> Any:
        """The parsed reference. The predicted `value` helps to tell it from a wrapper."""
        reference = case.expected if _expects_whole_record(value, case) else case._raw_reference
        if reference is None:
            raise EvaluationError(ErrorKind.MISSING_FIELD, "json_match needs a reference.")
        text = reference if isinstance(reference, str) else to_json(reference)
        try:
            return load_json(text, allow_fence=True)
        except ValueError as error:
            message = f"The reference is not JSON: {error}."
            raise EvaluationError(ErrorKind.INVALID_INPUT, message) from None

    def _invalid(self, reasoning: str, case: Case) -> dict[str, Any]:
        results = [Score(self.evaluation_name, 0.0, reasoning)]
        if self.per_field:
            names = self._field_names(case)
            expected = self._reference(dict.fromkeys(names), case)
            results += self._field_results(unmatched(expected), expected)
        return {"results": results}

    def _check(self, value: Any, case: Case) -> dict[str, Any]:
        expected = self._reference(value, case)
        if typed := typed_texts([case.outputs, case.expected]):
            value, expected = (in_one_form(side, typed) for side in (value, expected))
        comparison = Comparison(case, self.evaluators, self.ignore_extra, self.ignore_order)
        try:
            fields = comparison.compare(value, expected)
        except EvaluationError as error:  # judges that were already asked have still been paid
            calls = tuple(comparison.calls)
            return {"results": [Score.unscored(self.evaluation_name, Failure.of(error), calls)]}
        overall = _mean(self.evaluation_name, fields)
        overall.calls = tuple(comparison.calls)
        per_field = self._field_results(fields, expected) if self.per_field else []
        return {"results": [overall, *per_field]}

    def _field_results(self, fields: list[FieldScore], expected: Any) -> list[Score]:
        if not isinstance(expected, dict):
            return []
        by_name: dict[str | int, list[FieldScore]] = {name: [] for name in expected}
        for field in fields:
            if field.path and field.path[0] in by_name:
                by_name[field.path[0]].append(field)
        prefix = self.feedback_keys[0]
        return [_mean(f"{prefix}.{name}", members) for name, members in by_name.items()]


def _expects_whole_record(value: Any, case: Case) -> bool:
    """Whether the example's outputs are themselves the reference, and do not only hold it."""
    expected = case.expected
    if not isinstance(expected, dict):
        return False
    if len(expected) > 1:
        return is_structure(
            expected, case._keys.reference, value if isinstance(value, dict) else ()
        )
    # A single field, as in {"answer": ...}, may only name the reference.
    if not (isinstance(value, dict) and is_structure(expected, case._keys.reference)):
        return False
    return expected.keys() <= value.keys() or not isinstance(case._raw_reference, dict)


def _field_evaluator(
    path: str, given: StringEvaluator | RunEvaluator | Callable[..., object]
) -> Evaluator:
    evaluator: Evaluator = as_evaluator(given)
    if len(evaluator.metrics) != 1 or evaluator.metrics[0].higher_is_better is False:
        raise InputError(f"The evaluator for {path!r} must give one score, where higher is better.")
    return evaluator


def _mean(key: str, fields: list[FieldScore]) -> Score:
    wrong = [field.name for field in fields if field.score < 1]
    reasoning = f"These fields differ: {quoted(wrong)}." if wrong else None
    return Score(key, fmean(field.score for field in fields), reasoning, details={"fields": wrong})
