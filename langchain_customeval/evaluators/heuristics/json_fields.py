"""Comparing two JSON values field by field."""

from collections import defaultdict, deque
from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from langchain_customeval.core.case import Case
from langchain_customeval.core.evaluator import Evaluator
from langchain_customeval.core.score import JudgeCall
from langchain_customeval.evaluators.heuristics.assignment import best_pairs
from langchain_customeval.evaluators.heuristics.base import check_size
from langchain_customeval.evaluators.heuristics.structured import json_key
from langchain_customeval.failures import ErrorKind, EvaluationError
from langchain_customeval.messages.text import same_json, to_json

Path = tuple[str | int, ...]
MOST_PAIRS = 40_000
"""Pairing the unequal items of two lists takes time in the product of their numbers."""
MOST_JUDGED_PAIRS = 100
"""Each of these pairs is a request."""
_TIE_BREAK = 1e-6


class FieldScore(NamedTuple):
    """How well one field matches, from 0 to 1."""

    path: Path
    score: float

    @property
    def name(self) -> str:
        return ".".join(map(str, self.path)) or "$"


def _children(value: Any) -> dict[Any, Any]:
    if isinstance(value, list):
        return dict(enumerate(value))
    return value if isinstance(value, dict) else {}


def _selector(path: Path) -> str:
    """The path as `evaluators=` names it: "items.*.name"."""
    return ".".join("*" if isinstance(step, int) else step for step in path)


def unmatched(value: Any, path: Path = ()) -> list[FieldScore]:
    """A zero for each field of a value that the other side lacks."""
    if not (children := _children(value)):
        return [FieldScore(path, 0.0)]
    return [zero for key, child in children.items() for zero in unmatched(child, (*path, key))]


def _equal_items(items: list[Any], expected: list[Any]) -> dict[int, int]:
    """For the index of each expected item that has an equal, the index of that item."""
    unused: dict[Hashable, deque[int]] = defaultdict(deque)
    for index, item in enumerate(items):
        unused[json_key(item, ordered=False)].append(index)
    partners = {}
    for index, item in enumerate(expected):
        if equal := unused[json_key(item, ordered=False)]:
            partners[index] = equal.popleft()
    return partners


@dataclass
class Comparison:
    """One row's comparison. `calls` gathers the judge calls of the fields' evaluators."""

    case: Case
    evaluators: Mapping[str, Evaluator]
    ignore_extra: bool
    ignore_order: bool
    calls: list[JudgeCall] = field(default_factory=list)
    _graded: dict[tuple[str, str, str], float] = field(default_factory=dict)
    _pairs_tried: int = 0

    def compare(self, value: Any, expected: Any, path: Path = ()) -> list[FieldScore]:
        """A score for each field of `expected`, and a zero for each extra one that counts."""
        if self._has_evaluator(path) and value is not None and expected is not None:
            return [FieldScore(path, self._grade(value, expected, _selector(path)))]
        children = _children(value)
        expected_children = _children(expected)
        if not children and not expected_children:
            return [FieldScore(path, float(same_json(value, expected)))]
        if not (children and expected_children and type(value) is type(expected)):
            return self._missing(expected, path) + self._extra(value, path)
        if self.ignore_order and isinstance(expected, list):
            partners: dict[Any, Any] = self._pair(value, expected, path)
        else:
            partners = {key: key for key in expected_children if key in children}
        scores = []
        for key, child in expected_children.items():
            if key in partners:
                scores += self.compare(children[partners[key]], child, (*path, key))
            else:
                scores += self._missing(child, (*path, key))
        used = set(partners.values())
        for key, child in children.items():
            if key not in used:
                scores += self._extra(child, (*path, key))
        return scores

    def _has_evaluator(self, path: Path) -> bool:
        return bool(self.evaluators) and _selector(path) in self.evaluators

    def _missing(self, expected: Any, path: Path) -> list[FieldScore]:
        return [FieldScore(path, 0.0)] if self._has_evaluator(path) else unmatched(expected, path)

    def _extra(self, value: Any, path: Path) -> list[FieldScore]:
        return [] if self.ignore_extra else unmatched(value, path)

    def _pair(self, items: list[Any], expected: list[Any], path: Path) -> dict[int, int]:
        """For the index of each expected item, that of the predicted item that stands for it."""
        partners = _equal_items(items, expected)
        taken = set(partners.values())
        spare = [index for index in range(len(items)) if index not in taken]
        missed = [index for index in range(len(expected)) if index not in partners]
        can_match_in_part = self._has_evaluator((*path, 0)) or any(
            _children(expected[index]) for index in missed
        )
        if not (spare and missed and can_match_in_part):
            return partners | dict(zip(missed, spare, strict=False))

        self._count_pairs(len(spare) * len(missed), path)
        gains = []
        for index in missed:
            item_path = (*path, index)
            gains.append([self._gain(items[other], expected[index], item_path) for other in spare])
        return partners | {missed[row]: spare[column] for row, column in best_pairs(gains)}

    def _gain(self, value: Any, expected: Any, path: Path) -> float:
        scores = [result.score for result in self.compare(value, expected, path)]
        # Of two pairings that match as much, the one with fewer wrong fields is better.
        shared_fields = len(unmatched(value)) + len(unmatched(expected)) - len(scores)
        return sum(scores) + _TIE_BREAK * shared_fields

    def _count_pairs(self, pairs: int, path: Path) -> None:
        self._pairs_tried += pairs
        check_size(self._pairs_tried, MOST_PAIRS, "The number of pairs of unequal list items")
        inside = _selector((*path, 0))
        judged = [name for name, evaluator in self.evaluators.items() if evaluator.calls_judge]
        if any(name.startswith(inside) for name in judged):
            check_size(pairs, MOST_JUDGED_PAIRS, "The number of pairs of list items for a judge")

    def _grade(self, value: Any, expected: Any, selector: str) -> float:
        # As text, because an evaluator would take a list for several references.
        prediction = value if isinstance(value, str) else to_json(value)
        reference = expected if isinstance(expected, str) else to_json(expected)
        key = (selector, prediction, reference)
        if key not in self._graded:
            self._graded[key] = self._run_evaluator(selector, prediction, reference)
        return self._graded[key]

    def _run_evaluator(self, selector: str, prediction: str, reference: str) -> float:
        case = Case(
            inputs=self.case.inputs,
            outputs={"output": prediction},
            expected={"output": reference},
            given_context=self.case.given_context,
            _keys=self.case._keys._replace(prediction=None, reference=None),
        )
        result = self.evaluators[selector].grade(case)[0]
        self.calls += result.calls
        if result.error:
            raise EvaluationError(result.error.kind, f"Field {selector!r}: {result.error.message}")
        if result.score is None or not 0 <= result.score <= 1:
            message = f"The evaluator for {selector!r} gave {result.score}. It must give 0 to 1."
            raise EvaluationError(ErrorKind.INVALID_SCORE, message)
        return float(result.score)
