"""A person's label, the scale that it is on, and which of several labels counts."""

import json
import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache

from langchain_customeval.core.metric import UNIT, Bounds, Metric
from langchain_customeval.failures import InputError

Tally = Mapping[tuple["LabelScale", float], int]
"""How many labels there are of each scale and value."""


@dataclass(frozen=True, slots=True)
class LabelScale:
    """What the values of labels mean. `str` gives the text that is stored, which `parse` reads.

    Attributes:
        bounds: The lowest and the highest value.
        verdicts: The answers that a person picks from, such as "4" or "partly", with their values.
    """

    bounds: Bounds
    verdicts: tuple[tuple[str, float], ...] = ()

    @staticmethod
    def between(low: float, high: float) -> "LabelScale":
        if not low < high:
            raise InputError(f"A scale goes from low to high, and {low:g} to {high:g} does not.")
        return LabelScale((float(low), float(high)))

    @staticmethod
    def of_verdicts(verdicts: Mapping[str, float]) -> "LabelScale":
        if len(verdicts) < 2 or not all(0 <= value <= 1 for value in verdicts.values()):
            raise InputError("A scale needs two or more verdicts, each with a value from 0 to 1.")
        return LabelScale(UNIT, tuple((name, float(value)) for name, value in verdicts.items()))

    @staticmethod
    def declared_by(metric: Metric) -> "LabelScale":
        """That of the metric's scores."""
        return LabelScale(metric.bounds) if metric.bounds else ANY_NUMBER

    @staticmethod
    def given_for(metric: Metric, low: float, high: float) -> "LabelScale":
        """The scale with these ends, which is the judge's own where that has them."""
        own = LabelScale.of_verdicts(metric.verdicts) if metric.verdicts else None
        return own if own and own.numbered == (low, high) else LabelScale.between(low, high)

    @staticmethod
    @lru_cache(256)
    def parse(text: str) -> "LabelScale":
        words = text.strip().lower()
        if words in _BY_NAME:
            return _BY_NAME[words]
        try:
            if words.startswith("{"):
                return LabelScale.of_verdicts(json.loads(text))
            return LabelScale.between(*map(float, words.split(" to ")))
        except (ValueError, TypeError):
            raise InputError(
                f"{text!r:.60} is not a scale. Write 'yes/no', or its two ends as in '1 to 5'."
            ) from None

    def __str__(self) -> str:
        for name, scale in _BY_NAME.items():
            if self == scale:
                return name
        if self.verdicts:
            return json.dumps(dict(self.verdicts), ensure_ascii=False)
        return " to ".join(map(_digits, self.bounds))

    @property
    def wording(self) -> str:
        """As people are told it."""
        if self.verdicts and self.numbered:
            return " to ".join(map(_digits, self.numbered))
        return "/".join(dict(self.verdicts)) or str(self)

    @property
    def is_yes_or_no(self) -> bool:
        return {value for _, value in self.verdicts} == {0, 1}

    @property
    def numbered(self) -> Bounds | None:
        """The ends of a judge's range, such as 1 to 5, whose labels are stored from 0 to 1."""
        try:
            points = {value: float(name) for name, value in self.verdicts}
            low, high = points[0], points[1]
        except (ValueError, KeyError):
            return None
        is_even = all(math.isclose(low + at * (high - low), points[at]) for at in points)
        return (low, high) if is_even else None

    def holds(self, value: float) -> bool:
        if self.is_yes_or_no:
            return value in (0, 1)
        return math.isfinite(value) and self.bounds[0] <= value <= self.bounds[1]

    def takes(self, scale: "LabelScale", value: float) -> bool:
        """Whether a label on `scale` means the same on this one.

        Verdicts are stored as scores from 0 to 1, so those two go together. A yes is no grade.
        """
        if self.verdicts and scale.verdicts:
            is_same = self == scale or (self.is_yes_or_no and scale.is_yes_or_no)
        else:
            is_same = self.bounds == scale.bounds
        return is_same and self.holds(value)

    def name_of(self, value: float) -> str:
        """A value as the person gave it."""
        for name, worth in self.verdicts:
            if worth == value:
                return name
        if ends := self.numbered:
            return f"{ends[0] + value * (ends[1] - ends[0]):.12g}"
        return _digits(value)

    def value_of(self, number: float) -> float:
        """The value of a number that a person gave."""
        low, high = self.numbered or UNIT
        return (number - low) / (high - low)

    def value_named(self, name: str) -> float | None:
        """The value of a verdict, in whatever letter case."""
        values = {verdict.casefold(): value for verdict, value in self.verdicts}
        return values.get(name.strip().casefold())


YES_OR_NO = LabelScale(UNIT, (("yes", 1.0), ("no", 0.0)))
ANY_NUMBER = LabelScale((-math.inf, math.inf))
"""A score on the metric's own scale, where the ends of that were not known."""
_BY_NAME = {"yes/no": YES_OR_NO, "any number": ANY_NUMBER}


def _digits(number: float) -> str:
    return repr(float(number)).removesuffix(".0")


@dataclass(frozen=True, slots=True)
class Label:
    """A person's verdict on an output.

    Attributes:
        experiment: The id of the experiment in which it was given.
        number: The number of the row on which it was given.
        key: The metric's feedback key, or a criterion that no evaluator has.
        value: A number on its scale. Yes and no are 1 and 0, and a judge's verdicts are from 0
            to 1, as its scores are.
        example: The id of the row's example.
        output: A hash of what was labelled.
        author: Who gave it, if that is known.
        time: When it was given, in ISO form.
        comment: Their remark, if any.
        scale: "yes/no", two ends as in "1 to 5", a judge's verdicts as JSON, or "any number" for
            a score of a metric that declared no bounds.
        sample: The name of the random sample that the row was drawn in. None for a chosen row.

    Example:
        >>> from langchain_customeval import evaluate, is_empty
        >>> experiment = evaluate(None, [{"prediction": "Lima"}], [is_empty])
        >>> experiment.label(0, "is_empty", "no")
        >>> label = experiment.labels("is_empty")[0]
        >>> label.value, label.scale, label.sample
        (0.0, 'yes/no', None)
    """

    experiment: str
    number: int
    key: str
    value: float
    example: str
    output: str
    author: str | None = None
    time: str | None = None
    comment: str | None = None
    scale: str = str(ANY_NUMBER)
    sample: str | None = None

    @property
    def identity(self) -> tuple[str, str, str, str | None]:
        """What a label shares with its correction: the example, output, key and author."""
        return self.example, self.output, self.key, self.author

    @property
    def answer(self) -> str:
        """The value as the person gave it, such as "yes" or "4"."""
        return LabelScale.parse(self.scale).name_of(self.value)

    @property
    def scale_wording(self) -> str:
        """Its scale as people are told it, such as "1 to 5" for a judge's verdicts."""
        return LabelScale.parse(self.scale).wording


def settled(labels: Sequence[Label]) -> Label:
    """Of several people's labels on an output: the value that most gave, on a tie the latest."""
    votes = Counter(label.value for label in labels)
    return max(labels, key=lambda label: (votes[label.value], label.time or ""))


def common_scale(tally: Tally) -> LabelScale:
    """The scale that takes most of the labels. Ones and zeros from 0 to 1 are yes and no."""
    used = [scale for scale, _ in tally]
    named = [scale for scale in used if scale.verdicts]

    def taken(candidate: LabelScale) -> int:
        return sum(count for answer, count in tally.items() if candidate.takes(*answer))

    return max([*named, YES_OR_NO, *used], key=taken)
