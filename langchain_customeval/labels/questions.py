"""The question that a person is asked about a metric, and the answers on offer."""

import math
from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from langchain_customeval.core.metric import UNIT, Metric
from langchain_customeval.stats.columns import Column

_MOST_BUTTONS = 11


@dataclass(frozen=True)
class Choice:
    """`keys` are the keyboard's, with spaces between them, and `hint` is the one to show."""

    name: str
    value: float
    keys: str = ""
    hint: str = ""


@dataclass(frozen=True)
class LabelScale:
    """Every answer is stored as the score that the evaluator should have given.

    Attributes:
        typed: The caption of a field for any other number, where the scale has more than these.
        are_grades: Whether a label of 1 is a point on the scale, and not a yes.
    """

    question: str
    choices: list[Choice]
    typed: str | None = None
    are_grades: bool = False

    def name_of(self, value: float) -> str:
        return next((choice.name for choice in self.choices if choice.value == value), f"{value:g}")


def label_scale(metric: Metric, column: Column, given: Collection[float]) -> LabelScale:
    """`given` are the labels so far."""
    key = metric.key
    if metric.verdicts:
        choices = [_choice(name, value) for name, value in metric.verdicts.items()]
        return LabelScale(f"How should this row be graded on {key}?", choices)
    scores = column.values[column.scored]
    low, high = metric.bounds or (-math.inf, math.inf)
    is_unit = (low, high) == UNIT or (not metric.bounds and np.all((scores >= 0) & (scores <= 1)))
    if is_unit:
        is_graded = not np.isin(scores, (0, 1)).all()
        return _yes_or_no(metric, "Or a score from 0 to 1" if is_graded else None)
    is_bounded = math.isfinite(high - low)
    if not is_bounded and len(scores):
        low, high = float(scores.min()), float(scores.max())
    # Grades beside earlier labels of yes and no would make a mean of two scales.
    if low >= 1 and 0 in given and max(given) <= 1:
        return _yes_or_no(metric, None)
    is_whole = all(float(value).is_integer() for value in (low, high, *np.unique(scores)))
    has_buttons = is_whole and high - low < _MOST_BUTTONS
    steps = range(int(low), int(high) + 1) if has_buttons else ()
    typed = f"A score from {low:g} to {high:g}" if is_bounded else "Any score"
    better = {True: "Higher is better.", False: "Lower is better.", None: ""}
    return LabelScale(
        f"What should this row score on {key}? {better[metric.higher_is_better]}".strip(),
        [_choice(str(step), step) for step in steps],
        None if has_buttons and is_bounded else typed,
        are_grades=True,
    )


def _choice(name: str, value: float) -> Choice:
    keys = {"yes": "y", "no": "n"}.get(name.lower(), name if name in list("0123456789") else "")
    return Choice(name, float(value), keys, keys.upper() if keys.isalpha() else "")


def _yes_or_no(metric: Metric, typed: str | None) -> LabelScale:
    key = metric.key
    if metric.higher_is_better is None:  # "Does it pass?" could mean either score
        choices = [Choice("1 (true)", 1.0, "1"), Choice("0 (false)", 0.0, "0")]
        return LabelScale(f"What should this row score on {key}?", choices, typed)
    question = f"Does this row pass on {key}?"
    if not metric.higher_is_better:
        question = f"Does this row show {key}?"
    return LabelScale(
        question, [Choice("Yes", 1.0, "y 1", "Y"), Choice("No", 0.0, "n 0", "N")], typed
    )
