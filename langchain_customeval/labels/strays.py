"""Refusing a label that does not fit the others. One slip would put them all on another scale."""

import math
from collections.abc import Sequence

from langchain_customeval.core.metric import UNIT, Bounds, Metric
from langchain_customeval.failures import InputError
from langchain_customeval.results.label_values import is_a_word

Values = Sequence[float | str | None]
_MOST_STRAY_SHARE = 0.1
_USUAL_SCALES = ((0, 5), (0, 10), (0, 100))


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


def refuse_words_among_grades(
    typed: Sequence[object], labels: Values, numbers: Sequence[int]
) -> None:
    """A "yes" is read as 1, which on a scale from 1 to 5 is the worst grade."""
    if not any(isinstance(label, float) and label > 1 for label in labels):
        return
    for row, value in zip(numbers, typed, strict=True):
        if is_a_word(value):
            raise InputError(
                f"The label {value!r} of row {row} is not a grade, as others are. Use one scale "
                "for all."
            )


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
