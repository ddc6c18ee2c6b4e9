"""What a judge may answer: a number in a range, or one of some labels."""

import math
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from langchain_customeval.failures import ErrorKind, EvaluationError, InputError

# "4", "-0.5", ".5", or "4,5" with a decimal comma.
NUMBER = r"[-−]?(?:\d{1,9}(?:\.\d{1,17}|,\d{1,2})?|\.\d{1,17})"
_PERCENT = r" ?(?P<percent>%|percent\b)"
_OUT_OF = rf"(?: points?| stars?)? ?\(?(?:/|out of|of|sur|de|von|из|su) ?(?P<top>{NUMBER})\)?"
# "4", "80%", "4/5" or "4 stars (out of 5)".
_VALUE = re.compile(rf"(?P<number>{NUMBER})(?:{_PERCENT}|{_OUT_OF})?")

_SECOND_NUMBER = rf"\s*\(?(?:[-–—~〜+*x=,/→]|->|to|or|and|ou|o|bis|или)\s*(?:maybe )?{NUMBER}"
_OPEN_END = r"\s*(?:[+?]|[-–/]$)"
# What makes a value more than one number: the rest of "3-4", "3 or maybe 4", "3+" or "3?".
_HEDGE = re.compile(f"{_SECOND_NUMBER}|{_OPEN_END}")
# A value with nothing else but a hedge, a unit or a full stop, as in "4 points."
_BARE_VALUE = re.compile(rf"{_VALUE.pattern}(?:{_HEDGE.pattern})?(?: points?| ?[点分])?\.?")

# What may follow a verdict. Any other word makes the number a count, as in "2 facts differ".
_AFTER_VERDICT = re.compile(
    r"\s*$"
    r"|\s*[^\w\s](?<![.,])|[.,](?!\d)"  # punctuation, but not a decimal point
    r"|\s*[点分점]"  # "points" in Japanese, Chinese and Korean
    r"|\s+(?:points?|pts|stars?|because|since|as|on|for|overall|given|due|here)\b"
)
# What may follow a label: nothing, punctuation, or a remark as in "yes - mostly".
_AFTER_LABEL = r"(?:\s*$|[.,;:!。\]\"')]|\s+[-–—(])"

_TO = r" ?(?:-|–|to) ?"
# The top of a scale that the judge names. Each form has one group.
_STATED_TOP = re.compile(
    rf"scale (?:of|from) \d+{_TO}(\d+)"  # "a scale of 1 to 10"
    rf"|\d{_TO}(\d+) scale"  # "a 1-10 scale"
    rf"|\(\d+{_TO}(\d+)\)"  # "(1-10)"
    r"|(?:score|rating) \(?out of (\d+)",  # "score out of 10"
    re.IGNORECASE,
)


def unreadable(why: str) -> EvaluationError:
    """The error for a reply that cannot be read. `why` completes "The judge's reply ..."."""
    return EvaluationError(ErrorKind.UNREADABLE_REPLY, f"The judge's reply {why}.")


@dataclass(frozen=True)
class Range:
    """Numbers from `low` to `high`."""

    low: float
    high: float

    def __post_init__(self) -> None:
        if not (math.isfinite(self.low) and math.isfinite(self.high) and self.low < self.high):
            raise InputError(
                f"The scale ({self.low}, {self.high}) is not valid. Give (lowest, highest), "
                "with the lowest below the highest."
            )

    @property
    def wording(self) -> str:
        return f"a number from {self.low:g} to {self.high:g}"

    @property
    def schema(self) -> dict[str, Any]:
        return {"type": "number", "minimum": self.low, "maximum": self.high}

    @property
    def verdicts(self) -> dict[str, float]:
        """Each whole number with its score or, of a wide or narrow range, 11 even steps."""
        width = self.high - self.low
        steps = int(width) if 2 <= width <= 10 and float(width).is_integer() else 10
        return {f"{self.low + width * step / steps:g}": step / steps for step in range(steps + 1)}

    def starts(self, text: str) -> bool:
        """Whether `text` opens with something meant as a verdict, valid or not."""
        match = _VALUE.match(text)
        if not match:
            return False
        return bool(_AFTER_VERDICT.match(text, match.end()) or _HEDGE.match(text, match.end()))

    def fills(self, text: str) -> bool:
        """Whether `text` is a verdict and nothing else."""
        return bool(_BARE_VALUE.fullmatch(text))

    def read(self, value: object, line: str = "") -> float:
        """Validate a verdict. `line` is the text around it, which may name another scale."""
        if isinstance(value, str):
            value = self._number_in(value.strip(), line)
        # Only NaN differs from itself, and `math.isnan` overflows on a huge integer.
        if isinstance(value, bool) or not isinstance(value, int | float) or value != value:
            raise unreadable(f"gives {value!r:.40}, which is not a number")
        if not self.low <= value <= self.high:
            raise EvaluationError(
                ErrorKind.OUT_OF_RANGE,
                f"The judge gave {value}, outside its scale of {self.low:g} to {self.high:g}.",
            )
        return value

    def _number_in(self, text: str, line: str) -> float:
        """The one number that opens `text`, unless it is on another scale."""
        match = _VALUE.match(text)
        if not match or not self.starts(text) or _HEDGE.match(text, match.end()):
            raise unreadable(f"gives {text[:40]!r}, which is not one number")
        top = _stated_top(match, line)
        if top is not None and _number(top) != self.high:
            raise unreadable(f"scores out of {top}, not {self.high:g}")
        return _number(match["number"])

    def to_unit(self, verdict: Any) -> float:
        return float((verdict - self.low) / (self.high - self.low))


def _stated_top(value: re.Match[str], line: str) -> str | None:
    """The top of the scale that the judge says it used, in the value or else in its line."""
    if value["percent"]:
        return "100"
    if value["top"]:
        return value["top"]
    statement = _STATED_TOP.search(line)
    return next(top for top in statement.groups() if top) if statement else None


def _number(text: str) -> float:
    number = float(text.replace(",", ".").replace("−", "-"))
    return int(number) if number.is_integer() else number


@dataclass(frozen=True)
class Labels:
    """Named verdicts, each worth a score from 0 to 1."""

    worth: Mapping[str, float]

    @classmethod
    def of(cls, labels: Sequence[str] | Mapping[str, float]) -> "Labels":
        """From labels and their worth, or from a list that goes from lowest to highest."""
        if isinstance(labels, str) or not _are_two_or_more_distinct(labels):
            raise InputError("Give two or more different labels, such as ['no', 'yes'].")
        if not isinstance(labels, Mapping):
            labels = {label: index / (len(labels) - 1) for index, label in enumerate(labels)}
        if not all(0 <= worth <= 1 for worth in labels.values()):
            raise InputError("Each label must be worth a score from 0 to 1.")
        return cls({str(label): float(worth) for label, worth in labels.items()})

    @property
    def wording(self) -> str:
        return "one of " + ", ".join(f'"{label}"' for label in self.worth)

    @property
    def schema(self) -> dict[str, Any]:
        return {"type": "string", "enum": list(self.worth)}

    @property
    def verdicts(self) -> Mapping[str, float]:
        return self.worth

    @cached_property
    def _label_pattern(self) -> str:
        """A regular expression for any one label, in any letter case."""
        longest_first = sorted(self.worth, key=len, reverse=True)
        return "(?i:" + "|".join(map(re.escape, longest_first)) + ")"

    def starts(self, text: str) -> bool:
        """Whether `text` opens with a label as a verdict: "No, it is not", but not "No doubt"."""
        return bool(re.match(self._label_pattern + _AFTER_LABEL, text))

    def fills(self, text: str) -> bool:
        """Whether `text` is a label and nothing else."""
        return bool(re.fullmatch(rf"{self._label_pattern}\.?", text))

    def read(self, value: object, line: str = "") -> str:
        """Validate a verdict, and spell it as the scale does. Only a `Range` uses `line`."""
        text = str(value).strip()
        if isinstance(value, bool) and not self.starts(text):
            text = "yes" if value else "no"
        any_label = self._label_pattern
        # "A, or B" names two labels. In "A, B is wrong" the second only starts the reason.
        match = re.match(
            rf"(?P<label>{any_label})(?P<second>, (?:or )?{any_label}\b(?! \w))?", text
        )
        if not match or match["second"] or not self.starts(text):
            raise unreadable(f"gives {text[:40]!r}, which is not {self.wording}")
        return next(label for label in self.worth if label.lower() == match["label"].lower())

    def to_unit(self, verdict: Any) -> float:
        return self.worth[verdict]


def _are_two_or_more_distinct(labels: Collection[str]) -> bool:
    distinct = {str(label).lower() for label in labels}
    return len(labels) >= 2 and len(distinct) == len(labels)


Scale = Range | Labels
YES_OR_NO = Labels({"true": 1, "yes": 1, "false": 0, "no": 0})
