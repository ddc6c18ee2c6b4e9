"""Hashes of a run's data. They are stored, so what goes into them must not change."""

import hashlib
from collections.abc import Callable, Sequence
from functools import cached_property
from operator import attrgetter

from langchain_customeval._support.codec import dumps
from langchain_customeval.datasets.dataset import Dataset, Example
from langchain_customeval.results.experiment import Experiment

_EXAMPLES_PER_UPDATE = 500


class DataDigests:
    """Each is computed once, so the variants of a sweep share one of these.

    Args:
        with_predictions: Whether the data's own predictions are what is graded.
    """

    def __init__(self, data: Dataset | Experiment, *, with_predictions: bool) -> None:
        self._data = data
        self._with_predictions = with_predictions

    @cached_property
    def data(self) -> str:
        """Of all that a resumed run depends on, in the data's order."""
        if isinstance(self._data, Experiment):
            version = f"{self._data.id} {self._data._project.revision}"
            return hashlib.sha256(version.encode()).hexdigest()
        return _digest(self._data.examples, self._all_fields)

    @cached_property
    def examples(self) -> str | None:
        """Of what was asked alone, in any order."""
        if isinstance(self._data, Experiment):
            plan = self._data._project.plan
            return plan.examples if plan else None
        return _digest(sorted(self._data.examples, key=attrgetter("id")), _question_fields)

    @cached_property
    def questions(self) -> str | None:
        """The same without the contexts, where those are outputs. Otherwise None."""
        if isinstance(self._data, Experiment):
            plan = self._data._project.plan
            return plan.questions if plan else None
        examples = self._data.examples
        if not self._with_predictions or all(example.context is None for example in examples):
            return None
        in_order = sorted(examples, key=attrgetter("id"))
        return _digest(in_order, lambda one: (one.id, one.input, one.reference, None))

    def _all_fields(self, example: Example) -> object:
        prediction = example.prediction if self._with_predictions else None
        rest = (example.reference, example.context, example.metadata)
        return (example.id, example.input), prediction, rest


def _question_fields(example: Example) -> object:
    return example.id, example.input, example.reference, example.context


def _digest(examples: Sequence[Example], fields_of: Callable[[Example], object]) -> str:
    digest = hashlib.sha256()
    for start in range(0, len(examples), _EXAMPLES_PER_UPDATE):
        page = examples[start : start + _EXAMPLES_PER_UPDATE]
        digest.update(dumps([fields_of(example) for example in page]))
    return digest.hexdigest()
