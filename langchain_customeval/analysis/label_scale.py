"""People's labels, put on a judge's scale."""

from collections.abc import Sequence
from typing import Any

from langchain_customeval.core.wording import argument
from langchain_customeval.evaluators.judges.parsing.scale import Labels, Range, Scale
from langchain_customeval.failures import InputError
from langchain_customeval.results.label_values import is_a_word, read_label


def as_scores(
    labels: Sequence[Any],
    scale: Scale,
    higher_is_better: bool | None,
    label_scale: tuple[float, float] | None,
) -> list[float]:
    """Each label from 0 to 1, as the judge's own scores are. A yes is 1 whatever the scale."""
    worth = {}
    if isinstance(scale, Labels) and label_scale is None:
        worth = {name.strip().lower(): value for name, value in scale.worth.items()}
    names = [str(label).strip().lower().removesuffix(".0") for label in labels]
    if all(name in worth for name in names):
        return [worth[name] for name in names]
    numbers = []
    for label in labels:
        if not isinstance(number := read_label(label, higher_is_better), float):
            raise InputError(f"The label {label!r} is not a number, a yes, a no, a pass or a fail.")
        numbers.append(number)
    is_graded = label_scale not in (None, (0, 1)) or max(numbers) > 1
    if is_graded and (word := next(filter(is_a_word, labels), None)):
        raise InputError(
            f"The label {word!r} is not a grade, as others are. Use one scale for all."
        )
    label_range = Range(*label_scale) if label_scale else _likely_range(numbers, scale)
    for number in numbers:
        if not label_range.low <= number <= label_range.high:
            raise InputError(f"The label {number:g} is not {label_range.wording}.")
    return [label_range.to_unit(number) for number in numbers]


def _likely_range(numbers: Sequence[float], scale: Scale) -> Range:
    low, high = min(numbers), max(numbers)
    if low >= 0 and high <= 1:
        return Range(0, 1)
    # Labels that all lie in the lower half of the judge's scale are more likely on a smaller one.
    if isinstance(scale, Range) and low >= scale.low and 0.5 < scale.to_unit(high) <= 1:
        return scale
    raise InputError(
        f"The labels go from {low:g} to {high:g}, and the judge gives {scale.wording}, so they "
        f"may be on another scale. Give its lowest and highest with {argument('label_scale')}."
    )


def as_verdict(score: float, scale: Scale) -> float | str:
    """What the judge would have to answer for a score from 0 to 1."""
    if isinstance(scale, Labels):
        return min(scale.worth, key=lambda name: abs(scale.to_unit(name) - score))
    number = round(scale.low + score * (scale.high - scale.low), 2)
    return int(number) if float(number).is_integer() else number
