"""Splitting and joining data sets."""

import hashlib
import logging
from collections.abc import Hashable

from langchain_customeval._support.records import listed
from langchain_customeval.core.wording import argument
from langchain_customeval.datasets.cells import is_blank
from langchain_customeval.datasets.dataset import (
    Dataset,
    Example,
    Identities,
    canonical,
    of_records,
)
from langchain_customeval.failures import InputError
from langchain_customeval.messages.text import display_text

_logger = logging.getLogger(__name__)


def in_first_part(dataset: Dataset, share: float, seed: int, by: str | None) -> list[bool]:
    """True for each example that goes in the first part of a split."""
    if not 0 < share < 1:
        raise InputError(f"The share must be between 0 and 1, not {share}.")
    if by is not None and by not in (names := dataset.metadata_names()):
        raise InputError(f"by={by!r} is not one of the metadata columns {listed(names)}.")
    groups = [_group_of(example, by) for example in dataset]
    # Sorted by a hash, so that the order of the examples does not change the parts.
    order = sorted(
        set(groups), key=lambda group: hashlib.sha256(ascii((seed, group)).encode()).digest()
    )
    if len(order) < 2:
        raise InputError("There are too few different examples to split.")
    size = min(max(round(share * len(order)), 1), len(order) - 1)  # neither part is empty
    first_part = set(order[:size])
    return [group in first_part for group in groups]


def _group_of(example: Example, by: str | None) -> Hashable:
    """What the examples that must stay together have in common."""
    if by and (value := display_text(example.metadata.get(by)).strip()):
        return value
    return example.id if example.input is None else canonical(example.input)


def joined(first: Dataset, second: Dataset) -> Dataset:
    union = _Union(first.as_records())
    for example in _with_input_name(second.as_records(), like=union.examples):
        union.add(example)
    if union.conflicting_columns:
        _logger.warning(
            "Duplicates in %r and %r differ in %s. The earlier example's values are kept.",
            first.name,
            second.name,
            listed(sorted(union.conflicting_columns)),
        )
    return of_records(
        first.name,
        union.examples,
        error_column=first.error_column or second.error_column,
        not_run=first.not_run + second.not_run,
    )


class _Union:
    """Examples, as records, into which a duplicate is merged and any other example is added."""

    def __init__(self, examples: list[Example]) -> None:
        self.examples: list[Example] = []
        self.conflicting_columns: set[str] = set()
        self._ids: set[str] = set()
        self._indexes: dict[bytes, list[int]] = {}
        for example in examples:
            self._append(example)

    def add(self, example: Example) -> None:
        for index in self._indexes.get(canonical(example.input, example.prediction), ()):
            if _is_duplicate(example, of=self.examples[index]):
                self.examples[index] = self._merged(self.examples[index], example)
                return
        if example.id in self._ids:
            raise InputError(
                f"Both data sets have an example with the id {example.id!r}, and the two differ. "
                f"Filter one out, or load one with {argument('id', False)}."
            )
        self._append(example)

    def _append(self, example: Example) -> None:
        key = canonical(example.input, example.prediction)
        self._indexes.setdefault(key, []).append(len(self.examples))
        self._ids.add(example.id)
        self.examples.append(example)

    def _merged(self, earlier: Example, duplicate: Example) -> Example:
        metadata = dict(earlier.metadata)
        for name, value in duplicate.metadata.items():
            if is_blank(metadata.get(name)):
                metadata[name] = value
            elif not is_blank(value) and canonical(value) != canonical(metadata[name]):
                self.conflicting_columns.add(name)
        reference = earlier.reference or duplicate.reference
        return earlier._replace(reference=reference, metadata=metadata)


def _is_duplicate(example: Example, of: Example) -> bool:
    """For two examples with the same input and prediction."""
    if example.id != of.id and not Identities.is_hashed(example.id):
        return False  # the user told them apart, and stored results go by that id
    if of.context is None and example.context is not None:
        return False
    return not _differ(of.reference, example.reference) and not _differ(of.context, example.context)


def _differ(first: object, second: object) -> bool:
    """A missing value differs from nothing."""
    return bool(first and second) and canonical(first) != canonical(second)


def _with_input_name(examples: list[Example], like: list[Example]) -> list[Example]:
    """An application must find its one input under one name."""
    wanted = _input_names(like)
    present = _input_names(examples)
    if not wanted or not present or wanted & present:
        return examples
    if len(wanted) > 1 or len(present) > 1:
        raise InputError(
            f"The inputs of one data set are {listed(sorted(wanted))}, and those of the other "
            f"{listed(sorted(present))}. One application could not take both."
        )
    [new_name] = wanted
    [old_name] = present
    return [
        example._replace(input={new_name: example.input[old_name]}) if example.input else example
        for example in examples
    ]


def _input_names(examples: list[Example]) -> set[str]:
    return {name for example in examples for name in example.input or ()}
