"""The one table of column names, and how names are compared."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from langchain_customeval.text.normalize import fold

Named = str | Sequence[str] | bool | None
"""A column's name, several for the input, False for none, or None to find it."""

_EXPECTED = (
    "expected expected_answer expected_output expected_response expected_text ground_truth "
    "ground_truth_answer truth ideal ideal_answer gold gold_answer golden_answer best_answer "
    "reference_answer reference_output reference_text"
)
_FINAL = "final_answer answer_key"
_WORKED = "solution canonical_solution"
# Each text is a tier of names. An earlier tier wins, and two names of one tier are ambiguous.
_NAMES = {
    "id": ("id", "example_id"),
    "input": (
        "input question query prompt instruction user_input user_message user_query input_text",
        "messages conversation problem request",
        "goal scenario",
        "turns",
    ),
    "prediction": (
        "prediction",
        "output response completion generation actual actual_output actual_answer model_output "
        "model_answer model_response generated_text generated_answer predicted predicted_answer "
        "provider_output",
    ),
    "reference": (
        "reference",
        _EXPECTED,
        "correct_answer target",
        "reference_response",
        "expected_outcome",
        _FINAL,
        _WORKED,
    ),
    "context": (
        "retrieved_context retrieval_context",
        "context",
        "passage document source_document retrieved_document",
    ),
    "choices": ("choices", "options", "answer_choices", "answer_options", "endings"),
    # Beside choices, the reference.
    "right_choice": ("answer_index", "answer_idx", "correct_option"),
    # The same, but beside predictions they are more often a person's verdict.
    "verdict": ("correct", "label"),
    # References beside which `answer` is the right answer too, and the better one.
    "beside_answer": (_FINAL, _WORKED),
    # In an input, fields that would tell the application what it should answer.
    "giveaway": (f"answer correct_answer final_answer reference {_EXPECTED}",),
    # The same in the last item of a list.
    "reply": ("final_response assistant bot reply output response completion",),
    # Inputs whose items are turns.
    "chat": ("messages conversation turns",),
}
ROLES = ("id", "input", "prediction", "reference", "context")
END_OF_CHAT = "[-1]"
"""After an input's name, the column that its conversations' closing answers make."""
_LONGEST_NAME = 200


@lru_cache(4096, typed=True)
def normalised_name(name: object) -> str:
    """A name without letter case, spacing, punctuation or a plural ending."""
    letters = re.sub(r"[\W_]", "", fold(str(name)))
    return re.sub(r"ies$", "y", letters).removesuffix("s")


def names_of(listing: str) -> list[str]:
    """The normalised names in a text that lists them."""
    return list(map(normalised_name, listing.split()))


def is_plural(name: str) -> bool:
    """Whether a column such as `answers` or `Answer(s)` says that its cells are lists."""
    return snake_case(name).endswith("s")


def snake_case(name: str | None) -> str:
    """Unlike `normalised_name` it keeps a plural, which tells LangSmith's columns from others."""
    return re.sub(r"[\W_]+", "_", fold(name or "")).strip("_")


TIERS = {kind: [names_of(tier) for tier in tiers] for kind, tiers in _NAMES.items()}
USUAL = {kind: frozenset().union(*tiers) for kind, tiers in TIERS.items()}
_KNOWN = frozenset({"answer"}).union(*(USUAL[role] for role in ROLES))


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


def column_names(rows: Iterable[Mapping[str, Any]]) -> list[str]:
    return list({name: None for row in rows for name in row})


def input_name(names: Collection[str]) -> str:
    """The field under which an application gets an input that is not a dict."""
    return next(iter(names)) if len(names) == 1 else "input"


def best_named(columns: Iterable[str], *kinds: str) -> str | None:
    """The column with the best of these kinds of names."""
    by_name = {normalised_name(name): name for name in columns}
    names = (name for kind in kinds for tier in TIERS[kind] for name in tier)
    return next((by_name[name] for name in names if name in by_name), None)


def is_prediction_name(name: str) -> bool:
    return normalised_name(name) in USUAL["prediction"]


def recognised(cells: Iterable[Any], named: Mapping[str, Named]) -> int:
    """A score for a possible header: 1 for each usual name, and 2 for each that the user gave."""
    given = {
        normalised_name(name)
        for path in named_columns(named)
        for name in (path, path.partition(".")[0])
    }
    names = {
        normalised_name(cell)
        for cell in cells
        if isinstance(cell, str) and len(cell) < _LONGEST_NAME
    }
    return len(names & _KNOWN) + 2 * len(names & given)
