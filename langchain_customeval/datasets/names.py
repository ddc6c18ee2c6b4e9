"""The usual names of the input, the prediction, the reference and the context."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from langchain_customeval.text.normalize import fold

Named = str | Sequence[str] | bool | None
"""A column's name, several for the input, False for none, or None to find it."""


def normalised_name(name: object) -> str:
    """A name without letter case, spacing, punctuation or a plural ending."""
    letters = re.sub(r"[\W_]", "", fold(str(name)))
    return re.sub(r"ies$", "y", letters).removesuffix("s")


def _tiers(*tiers: str) -> list[frozenset[str]]:
    return [frozenset(map(normalised_name, tier.split())) for tier in tiers]


_FINAL = "final_answer answer_key"
_WORKED = "solution canonical_solution"
BESIDE_ANSWER = frozenset().union(*_tiers(_FINAL, _WORKED))
"""References beside which a column named `answer` is the right answer too, and the better one."""

# Within a role, a name of an earlier tier wins, and two of one tier are ambiguous.
USUAL = {
    "id": _tiers("id", "example_id"),
    "input": _tiers(
        "input question query prompt instruction user_input user_message user_query input_text",
        "messages conversation problem request",
        "goal scenario",
        "turns",
    ),
    "prediction": _tiers(
        "prediction",
        "output response completion generation actual actual_output actual_answer model_output "
        "model_answer model_response generated_text generated_answer predicted predicted_answer "
        "provider_output",
    ),
    "reference": _tiers(
        "reference",
        "expected expected_answer expected_output expected_response expected_text ground_truth "
        "ground_truth_answer truth ideal ideal_answer gold gold_answer golden_answer best_answer "
        "reference_answer reference_output reference_text",
        "correct_answer target",
        "reference_response",
        "expected_outcome",
        _FINAL,
        _WORKED,
    ),
    "context": _tiers(
        "retrieved_context retrieval_context",
        "context",
        "passage document source_document retrieved_document",
    ),
}
_LONGEST_NAME = 200
_KNOWN = frozenset({"answer"}).union(*(tier for tiers in USUAL.values() for tier in tiers))


@dataclass(frozen=True)
class Columns:
    """Which column of a `Dataset` was taken for what. The others are metadata.

    Attributes:
        input: The columns that make up the input.
        prediction: The column of outputs to grade, if there is one.
        reference: The column of expected outputs, if there is one.
        context: The column of passages, if there is one.
        id: The column of ids, or None where they are hashes.
        choices: The column that lists a question's choices, or the columns that hold one each.

    Example:
        >>> from langchain_customeval import load_dataset
        >>> load_dataset([{"Question": "2 + 2?", "Gold": "4"}]).columns.to_dict()
        {'input': 'Question', 'reference': 'Gold'}
    """

    input: tuple[str, ...] = ()
    prediction: str | None = None
    reference: str | None = None
    context: str | None = None
    id: str | None = None
    choices: tuple[str, ...] = ()

    def to_dict(self) -> dict[str, str]:
        """Return the column of each role that has one. Several are joined with " + "."""
        chosen = {
            **vars(self),
            "input": " + ".join(self.input),
            "choices": " + ".join(self.choices),
        }
        return {role: name for role, name in chosen.items() if name}

    def __str__(self) -> str:
        return ", ".join(f"{role}={name!r}" for role, name in self.to_dict().items())


def names_in(named: Named) -> list[str]:
    if isinstance(named, bool | None):
        return []
    return [named] if isinstance(named, str) else list(named)


def named_columns(named: Mapping[str, Named]) -> list[str]:
    """All the columns that the user named, for whatever role."""
    return [name for columns in named.values() for name in names_in(columns)]


def input_name(names: Collection[str]) -> str:
    """The field under which an application gets an input that is not a dict."""
    return next(iter(names)) if len(names) == 1 else "input"


def is_prediction_name(name: str) -> bool:
    return any(normalised_name(name) in tier for tier in USUAL["prediction"])


def recognised(cells: Iterable[Any], named: Mapping[str, Named]) -> int:
    """A score for a possible header: 1 for each usual name, and 2 for each that the user gave."""
    given = set(map(normalised_name, named_columns(named)))
    names = {
        normalised_name(cell)
        for cell in cells
        if isinstance(cell, str) and len(cell) < _LONGEST_NAME
    }
    return len(names & _KNOWN) + 2 * len(names & given)


class Spellings:
    """Takes "Question" on one line for the "question" of the others."""

    def __init__(self) -> None:
        self._usual: dict[Any, str] = {}
        self._first: dict[str, str] = {}

    def respelled(self, record: Mapping[Any, Any]) -> dict[str, Any]:
        if not self._usual.keys() >= record.keys():
            self._learn(record)
        return {self._usual[name]: value for name, value in record.items()}

    def _learn(self, record: Mapping[Any, Any]) -> None:
        taken = {self._usual[name] for name in record if name in self._usual}
        for name in record:
            if name not in self._usual:
                first = self._first.setdefault(normalised_name(name), str(name))
                is_another_column = first in taken or first in record
                self._usual[name] = str(name) if is_another_column else first
                taken.add(self._usual[name])
