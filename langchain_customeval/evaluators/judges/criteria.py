"""Criteria, ready-made or the user's own, and reading a verdict for each from one reply."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from langchain_customeval.evaluators.judges.parsing.reply_text import (
    VERDICT_KEY,
    json_objects,
    visible_text,
)
from langchain_customeval.evaluators.judges.parsing.scale import Scale, unreadable
from langchain_customeval.evaluators.judges.parsing.verdicts import (
    Verdict,
    no_verdict,
    own_objects,
    reasoning_in,
)
from langchain_customeval.evaluators.judges.prompt import load
from langchain_customeval.failures import EvaluationError, InputError
from langchain_customeval.llm.request import Reply


@dataclass(frozen=True)
class Criterion:
    """One criterion for `RubricEvaluator` to grade.

    Args:
        name: Its feedback key.
        description: What the judge is asked, in your own words.
        higher_is_better: False for something unwanted, such as rudeness.
        needs: Which of "input", "reference" and "context" the judge must see. Without a reference
            the criterion does not apply; without the others the row is unscored.

    Example:
        >>> from langchain_customeval import RubricEvaluator
        >>> evasive = Criterion("evasive", "Does it dodge the question?", False, needs=("input",))
        >>> RubricEvaluator([evasive, "conciseness"]).feedback_keys
        ['evasive', 'conciseness']
    """

    name: str
    description: str
    higher_is_better: bool = True
    needs: Sequence[str] = ()

    def __post_init__(self) -> None:
        needs = (self.needs,) if isinstance(self.needs, str) else tuple(self.needs)
        object.__setattr__(self, "needs", needs)


# Each is described by the file of its name in prompts/.
READY: dict[str, tuple[str, ...]] = {
    "correctness": ("reference",),
    "conciseness": (),
    "coherence": (),
    "helpfulness": ("input",),
    "harmfulness": (),
    "instruction_following": ("input",),
    "summary_quality": ("input",),
    "context_relevance": ("input", "context"),
    "context_recall": ("reference", "context"),
}
Criteria = str | Criterion | Mapping[str, str] | Sequence["Criteria"]


def read_criteria(criteria: Criteria) -> list[Criterion]:
    """From ready names, `{name: description}` and `Criterion` objects, alone or in a list."""
    result = list(_each(criteria))
    if not result or len({_normalized(criterion.name) for criterion in result}) < len(result):
        raise InputError("Give one or more criteria, each with a name of its own.")
    return result


def _each(criteria: Criteria) -> Iterator[Criterion]:
    if isinstance(criteria, Criterion):
        yield criteria
    elif isinstance(criteria, Mapping):
        yield from (Criterion(name, description) for name, description in criteria.items())
    elif not isinstance(criteria, str):
        for item in criteria:
            yield from _each(item)
    elif (name := re.sub(r"[ -]", "_", criteria.lower())) in READY:
        yield Criterion(name, load(name), name != "harmfulness", READY[name])
    else:
        raise InputError(
            f"{criteria!r} is not a ready criterion ({', '.join(READY)}). "
            "Give your own as {name: description}."
        )


def _normalized(name: Any) -> str:
    return re.sub(r"[\W_]", "", str(name).lower())


class Parts:
    """The named parts of a reply that grades several things."""

    def __init__(self, reply: Reply, graded: str) -> None:
        self._text = visible_text(reply.text)
        self._cut_off = reply.cut_off
        self._parts_by_name: dict[str, list[Any]] = {}
        objects = own_objects(self._text, list(json_objects(self._text)), graded)
        self.complete = all(obj.closed for obj in objects)
        for obj in objects:
            self._collect(obj.value, nested=False)

    def _collect(self, value: Any, *, nested: bool) -> None:
        if isinstance(value, list):
            for item in value:
                self._collect(item, nested=nested)
        elif isinstance(value, dict):
            name = value.get("name", value.get("criterion"))
            # A part may name itself, as in {"name": "clarity", "score": 4}.
            parts = {name: value} if isinstance(name, str) else value
            for key, part in parts.items():
                self._parts_by_name.setdefault(_normalized(key), []).append(part)
            if len(value) == 1 and not nested:  # a wrapper, as in {"scores": {...}}
                self._collect(*value.values(), nested=True)

    def __contains__(self, name: str) -> bool:
        return _normalized(name) in self._parts_by_name

    def part(self, name: str) -> Any:
        parts = self._parts_by_name.get(_normalized(name))
        if not parts:
            if self._parts_by_name and not self._cut_off:
                raise unreadable(f"says nothing about {name}")
            raise no_verdict(self._text, self._cut_off)
        if any(other != parts[0] for other in parts):
            raise unreadable(f"gives verdicts on {name} that disagree")
        return parts[0]

    def verdict(self, name: str, scale: Scale) -> Verdict:
        part = self.part(name)
        fields = part if isinstance(part, dict) else {"score": part}
        try:
            values = {
                scale.read(value) for key, value in fields.items() if VERDICT_KEY.fullmatch(key)
            }
            if len(values) != 1:
                raise unreadable(f"gives no single verdict on {name}")
        except EvaluationError:
            if self._cut_off:
                raise no_verdict(self._text, self._cut_off) from None
            raise
        return Verdict(values.pop(), reasoning_in(fields), fields)
