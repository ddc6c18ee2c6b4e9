"""The scale of the labels in a column, a file or a list, and refusing one that is off it."""

import math
from collections.abc import Mapping, Sequence

from langchain_customeval.core.label import YES_OR_NO, LabelScale
from langchain_customeval.core.metric import UNIT, Bounds, Metric
from langchain_customeval.core.wording import argument
from langchain_customeval.failures import InputError
from langchain_customeval.results.label_values import is_a_word, read_label

Values = Sequence[float | str | None]
_MOST_STRAY_SHARE = 0.1
_USUAL_SCALES = ((0, 5), (0, 10), (0, 100))


def scale_of_typed(
    typed: Mapping[int, object], metric: Metric, declared: Bounds | None
) -> LabelScale | None:
    """The scale of labels by row. None for categories, and for grades on a scale nobody named."""
    labels = {row: read_label(label, metric.higher_is_better) for row, label in typed.items()}
    numbers = {row: label for row, label in labels.items() if isinstance(label, float)}
    if not numbers or any(isinstance(label, str) for label in labels.values()):
        return None
    scale = LabelScale.between(*declared) if declared else None
    is_graded = scale.bounds != UNIT if scale else max(numbers.values()) > 1
    words = [row for row in numbers if is_a_word(typed[row])]
    # A "yes" is read as 1, which on a scale from 1 to 5 is the worst grade.
    if words and is_graded:
        raise InputError(
            f"The label {typed[words[0]]!r} of row {words[0]} is not a grade, as others are. Use "
            "one scale for all."
        )
    if scale and (strays := [pair for pair in numbers.items() if not scale.holds(pair[1])]):
        raise _stray_error(strays, f"from {scale.wording}")
    if is_graded or not all(map(YES_OR_NO.holds, numbers.values())):
        return scale
    if not (scale or words):
        _refuse_two_readings(set(numbers.values()), metric)
    return YES_OR_NO


def _refuse_two_readings(ones_and_zeros: set[float], metric: Metric) -> None:
    own = LabelScale.declared_by(metric)
    if metric.bounds not in (None, UNIT) and all(map(own.holds, ones_and_zeros)):
        raise InputError(
            f"Labels of 1 or 0 may be yes and no, or grades on {metric.key}'s scale of "
            f"{own.wording}. Pass {argument('label_scale', (0, 1))} for yes and no, or "
            f"{argument('label_scale', own.bounds)} for grades."
        )


def refuse_stray_labels(
    scores: Values, labels: Values, metric: Metric, numbers: Sequence[int]
) -> None:
    """`numbers` are what the message calls the rows."""
    by_row = {row: label for row, label in zip(numbers, labels, strict=True) if label is not None}
    if categories := [score for score in scores if isinstance(score, str)]:
        if by_row and not any(isinstance(label, str) for label in by_row.values()):
            raise InputError(
                f"{categories[0]!r} is not a number, a yes or a no, and the labels are."
            )
        return

    grades = {
        row: label
        for row, label in by_row.items()
        if isinstance(label, float) and math.isfinite(label)
    }
    if strays := [(row, label) for row, label in by_row.items() if row not in grades]:
        raise _stray_error(strays, "a number, a yes or a no")
    # The labels are taken to be on the first scale that nearly all of them fit.
    for low, high in (_judge_scale(scores, metric), *_USUAL_SCALES):
        outside = [(row, grade) for row, grade in grades.items() if not low <= grade <= high]
        if not outside:
            return
        if len(outside) <= _MOST_STRAY_SHARE * len(grades):
            raise _stray_error(outside, f"from {low:g} to {high:g}, as the others are")


def _judge_scale(scores: Values, metric: Metric) -> Bounds:
    """It reaches down to 0 at least, which is how people say no."""
    if metric.bounds:
        return min(metric.bounds[0], 0), metric.bounds[1]
    fits_unit = all(0 <= score <= 1 for score in scores if isinstance(score, float))
    return UNIT if fits_unit else (-math.inf, math.inf)


def _stray_error(strays: Sequence[tuple[int, float | str]], expected: str) -> InputError:
    row, label = strays[0]
    shown = repr(label) if isinstance(label, str) else f"{label:g}"
    more = f" Nor are {len(strays) - 1} more." if len(strays) > 1 else ""
    return InputError(f"The label {shown} of row {row} is not {expected}.{more}")
