"""What an evaluator measures."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from numbers import Real
from typing import Any

from langchain_customeval.core.fields import FieldKeys
from langchain_customeval.failures import InputError

Bounds = tuple[float, float]
UNIT: Bounds = (0.0, 1.0)


@dataclass(frozen=True, slots=True)
class Metric:
    """One feedback key and how to read its scores.

    Attributes:
        key: The name that the scores are stored and shown under.
        higher_is_better: None when unknown. Such a metric is reported and never gated.
        bounds: The lowest and highest possible score, which may be infinite. None when unknown.
        geometric: Whether scores are averaged on a log scale, as perplexity is.
        is_rule: Whether each score short of the best is a breach, which no margin allows.
        rule_for: The metadata of the examples on which it is a rule, where it is not one on all.
        part_of: For the score of one field: the key of the whole. A row that lacks the field's
            result fares as that does.
        has_classes: Whether predictions are labels, whose precision and recall are compared too.
        spec: The spec of the evaluator that gives it. None when unknown.
        replaces: The key that failures were filed under before a function showed its own.
        criterion: What is measured, in words. People see it while they label.
        verdicts: The score for each answer on a judge's own scale, such as "4" or "partly".

    Example:
        >>> Metric("stars", bounds=(1, 5)).higher_is_better
        True
    """

    key: str
    higher_is_better: bool | None = True
    bounds: Bounds | None = None
    geometric: bool = False
    is_rule: bool = False
    spec: Mapping[str, Any] | None = field(default=None, hash=False, repr=False)
    replaces: str | None = field(default=None, repr=False)
    criterion: str | None = field(default=None, repr=False, compare=False)
    verdicts: Mapping[str, float] | None = field(default=None, repr=False, compare=False)
    rule_for: Mapping[str, Any] | None = field(default=None, hash=False, repr=False)
    part_of: str | None = field(default=None, repr=False)
    has_classes: bool = field(default=False, repr=False)

    @property
    def has_rule(self) -> bool:
        """Whether it is a rule, on all examples or on some."""
        return self.is_rule or self.rule_for is not None

    @property
    def field_keys(self) -> FieldKeys:
        """The fields that its evaluator was told to read, with `prediction_key=` and the like."""
        arguments = (self.spec or {}).get("arguments")
        return FieldKeys(*(_argument(arguments, f"{name}_key") for name in FieldKeys._fields))

    def to_dict(self) -> dict[str, Any]:
        """Strict JSON, in which an infinite bound is null."""
        bounds = None
        if self.bounds:
            bounds = [bound if math.isfinite(bound) else None for bound in self.bounds]
        return {
            "key": self.key,
            "higher_is_better": self.higher_is_better,
            "bounds": bounds,
            "geometric": self.geometric,
            "is_rule": self.is_rule,
            "rule_for": self.rule_for,
            "part_of": self.part_of,
            "has_classes": self.has_classes,
            "spec": self.spec,
            "replaces": self.replaces,
            "criterion": self.criterion,
            # A list, as a JSON store need not keep the order of an object's fields.
            "verdicts": list(map(list, self.verdicts.items())) if self.verdicts else None,
        }

    @classmethod
    def from_dict(cls, data: Mapping[str, Any]) -> "Metric":
        """Read what `to_dict` wrote."""
        bounds = None
        if data.get("bounds"):
            low, high = data["bounds"]
            bounds = (-math.inf if low is None else low, math.inf if high is None else high)
        return cls(
            data["key"],
            data.get("higher_is_better"),
            bounds,
            data.get("geometric", False),
            data.get("is_rule", False),
            data.get("spec"),
            data.get("replaces"),
            data.get("criterion"),
            dict(data["verdicts"]) if data.get("verdicts") else None,
            data.get("rule_for"),
            data.get("part_of"),
            data.get("has_classes", False),
        )


def _argument(arguments: Any, name: str) -> str | None:
    """An argument of an evaluator or, failing that, of an evaluator that it wraps."""
    if not isinstance(arguments, Mapping):
        return None
    if isinstance(own := arguments.get(name), str):
        return own
    for value in arguments.values():
        if isinstance(value, Mapping) and (inner := _argument(value.get("arguments"), name)):
            return inner
    return None


def check_numbers(thresholds: Mapping[str, Any]) -> None:
    """Refuse a threshold such as NaN, which no score is ever below."""
    for key, threshold in thresholds.items():
        if not isinstance(threshold, Real) or not math.isfinite(threshold):
            raise InputError(f"The threshold of {key} must be a number, not {threshold!r}.")
