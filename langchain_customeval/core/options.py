"""The options that every evaluator takes."""

from collections.abc import Mapping
from enum import Enum
from numbers import Real
from typing import Any, TypedDict

from langchain_customeval.failures import InputError


class Options(TypedDict, total=False):
    """The keyword arguments that every evaluator takes.

    Attributes:
        key: The feedback key, in place of the evaluator's name. An evaluator with several keys
            uses it as their prefix.
        input_key: The field that holds the input, where a run has several: a name, a dotted path,
            or "*" for all fields as JSON.
        prediction_key: The field that holds the prediction, in the same forms.
        reference_key: The field that holds the reference, in the same forms.
        context_key: The field that holds the context, in the same forms.
        is_rule: Whether any score short of the best fails a gate. A dict such as
            `{"critical": True}` makes it a rule on the examples with that metadata.
        higher_is_better: The direction of the scores, in place of the evaluator's own.
        bounds: The lowest and highest possible score, in place of the evaluator's own.

    Example:
        >>> from langchain_customeval import ExactMatchEvaluator
        >>> options = Options(key="same_city", prediction_key="city")
        >>> ExactMatchEvaluator(**options).feedback_keys
        ['same_city']
    """

    key: str | None
    input_key: str | None
    prediction_key: str | None
    reference_key: str | None
    context_key: str | None
    is_rule: bool | Mapping[str, Any] | None
    higher_is_better: bool | None
    bounds: tuple[float, float] | None


class TimedOptions(Options, total=False):
    """The keyword arguments of `Evaluator`: those of `Options`, and a time limit.

    Attributes:
        timeout: Seconds after which grading one row leaves it unscored. By default no limit.

    Example:
        >>> from langchain_customeval import as_evaluator
        >>> options = TimedOptions(key="short", timeout=5)
        >>> as_evaluator(lambda prediction: len(prediction) < 80, **options).feedback_keys
        ['short']
    """

    timeout: float | None


class Unchanged(Enum):
    """The type of `UNCHANGED`, the default of an option for which None is a value too."""

    UNCHANGED = "unchanged"

    def __repr__(self) -> str:
        return "UNCHANGED"


UNCHANGED = Unchanged.UNCHANGED


def without_none(**options: object) -> dict[str, Any]:
    """The options that were given, to pass on to a constructor with defaults of its own."""
    return {name: value for name, value in options.items() if value is not None}


DECLARATIONS = ("is_rule", "higher_is_better", "bounds")
"""The options that say how to read the scores."""


def read_declarations(given: Mapping[str, Any]) -> dict[str, Any]:
    """Those options, checked, as the fields of a `Metric`."""
    fields = dict(given)
    if "is_rule" in given:
        rule = given["is_rule"]
        fields["rule_for"] = None
        if isinstance(rule, Mapping) and rule:
            fields |= {"is_rule": False, "rule_for": dict(rule)}
    for name in ("is_rule", "higher_is_better"):
        if fields.get(name) not in (True, False, None):
            raise InputError(f"{name} must be True or False, not {given[name]!r}.")
    match given.get("bounds"):
        case None:
            pass
        case [Real() as low, Real() as high] if float(low) < float(high):
            fields["bounds"] = (float(low), float(high))
        case other:
            raise InputError(f"bounds must be the lowest and the highest score, not {other!r}.")
    return fields
