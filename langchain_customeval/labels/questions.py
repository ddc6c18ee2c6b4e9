"""The question that a person is asked about a key, and the answers on offer."""

import math
import string
from dataclasses import dataclass

import numpy as np

from langchain_customeval.core.label import YES_OR_NO, LabelScale, Tally, common_scale
from langchain_customeval.core.metric import UNIT, Metric
from langchain_customeval.results.grid import Grid
from langchain_customeval.results.labelling import metric_of, scale_of_scores
from langchain_customeval.stats.intervals import Floats

_MOST_BUTTONS = 11
_DIRECTIONS = {True: " Higher is better.", False: " Lower is better.", None: ""}


@dataclass(frozen=True)
class Choice:
    """`answer` is what the form sends, and `shortcut` and `digit` are keys of the keyboard."""

    name: str
    answer: str
    value: float
    shortcut: str
    digit: str


@dataclass(frozen=True)
class Question:
    """What a page asks. The label is stored with `scale`.

    Attributes:
        typed: The caption of a field for a number, where one key cannot give every answer.
        lists_all: Whether the choices are every step of the scale.
    """

    metric: Metric
    text: str
    scale: LabelScale
    choices: list[Choice]
    typed: str | None = None
    lists_all: bool = False


def question_for(grid: Grid, key: str, given: Tally, chosen: LabelScale | None = None) -> Question:
    """It keeps to the scale of the labels that were `given`, and before those to one `chosen`."""
    metric = metric_of(grid, key)
    scores = np.array([])
    if key in grid.metrics:
        column = grid.column(key)
        scores = column.values[column.scored]
    scale = chosen or _usual_scale(grid, metric, scores)
    if not all(scale.takes(*answer) for answer in given):
        scale = common_scale(given)
    if scale.verdicts and scale != YES_OR_NO:
        return _of_verdicts(metric, scale)
    if scale.bounds == UNIT:
        return _of_yes_or_no(metric, scale)
    return _of_grades(metric, scale, scores, is_scored=key in grid.metrics)


def _usual_scale(grid: Grid, metric: Metric, scores: Floats) -> LabelScale:
    if metric.verdicts:
        return LabelScale.of_verdicts(metric.verdicts)
    scale = scale_of_scores(grid, metric.key)
    is_pass_or_fail = scale.bounds == UNIT and np.isin(scores, (0, 1)).all()
    return YES_OR_NO if is_pass_or_fail or metric.key not in grid.metrics else scale


def _choice(name: str, value: float) -> Choice:
    shortcut = {"yes": "y", "no": "n"}.get(name.lower(), "")
    return Choice(name, name, value, shortcut, name if name in list(string.digits) else "")


def _of_verdicts(metric: Metric, scale: LabelScale) -> Question:
    choices = [_choice(name, value) for name, value in scale.verdicts]
    text = f"How should this row be graded on {metric.key}?"
    if not scale.numbered or all(len(choice.name) == 1 for choice in choices):
        return Question(metric, text, scale, choices)
    low, high = scale.numbered
    lists_all = high - low == len(choices) - 1
    return Question(metric, text, scale, choices, f"A score from {scale.wording}", lists_all)


def _of_yes_or_no(metric: Metric, scale: LabelScale) -> Question:
    key = metric.key
    texts = {
        True: f"Does this row pass on {key}?",
        False: f"Does this row show {key}?",
        None: f"What should this row score on {key}?",  # "Does it pass?" could mean either score
    }
    yes, no = ("1 (true)", "0 (false)") if metric.higher_is_better is None else ("Yes", "No")
    choices = [Choice(yes, "yes", 1.0, "y", "1"), Choice(no, "no", 0.0, "n", "0")]
    typed = None if scale.is_yes_or_no else "Or a score from 0 to 1"
    return Question(metric, texts[metric.higher_is_better], scale, choices, typed)


def _of_grades(metric: Metric, scale: LabelScale, scores: Floats, *, is_scored: bool) -> Question:
    low, high = scale.bounds
    is_bounded = math.isfinite(high - low)
    if scale != LabelScale.declared_by(metric):
        scores = np.array([])  # they are on another scale
    if not is_bounded and len(scores):
        low, high = float(scores.min()), float(scores.max())
    is_whole = all(float(value).is_integer() for value in (low, high, *np.unique(scores)))
    steps = range(int(low), int(high) + 1) if is_whole and high - low < _MOST_BUTTONS else ()
    choices = [_choice(str(step), step) for step in steps if scale.holds(step)]
    typed = f"A score from {scale.wording}" if is_bounded else "Any score"
    lists_all = is_bounded and bool(choices)
    has_all_digits = lists_all and all(len(choice.name) == 1 for choice in choices)
    direction = _DIRECTIONS[metric.higher_is_better] if is_scored else ""
    text = f"What should this row score on {metric.key}?{direction}"
    return Question(metric, text, scale, choices, None if has_all_digits else typed, lists_all)
