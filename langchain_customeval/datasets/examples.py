"""Making examples of rows whose columns have been chosen, one column at a time."""

import logging
import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from langchain_customeval.core.fields import TURN_REFERENCES
from langchain_customeval.core.wording import argument
from langchain_customeval.datasets import assertions, choices
from langchain_customeval.datasets.cells import (
    as_python_list,
    is_blank,
    may_be_integers,
    parse_structure,
    text_lists,
    whole_numbers,
    without_arrays,
)
from langchain_customeval.datasets.chats import split_chat, written_out_chat
from langchain_customeval.datasets.dataset import Example, Identities
from langchain_customeval.datasets.formats import Format
from langchain_customeval.datasets.names import Columns, Named, normalised_name
from langchain_customeval.datasets.records import Fields
from langchain_customeval.failures import InputError

_logger = logging.getLogger(__name__)


def column_names(rows: list[Fields]) -> list[str]:
    return list({name: None for row in rows for name in row})


def snake_case(name: str) -> str:
    """Unlike `plain`, it keeps a plural, which tells LangSmith's columns from a person's own."""
    return name.strip().lower().replace(" ", "_")


class ExampleReader:
    """Takes each role's values out of the rows, in which the metadata is then left.

    Attributes:
        columns: The chosen columns, corrected by what they turn out to hold.
        langsmith: As in `Dataset`.
        has_run_outputs: As in `Dataset`.
    """

    def __init__(
        self,
        name: str,
        rows: list[Fields],
        columns: Columns,
        named: Mapping[str, Named],
        form: Format,
        *,
        cells: bool,
    ) -> None:
        self.columns = columns
        self.langsmith = False
        self.has_run_outputs = False
        self._name = name
        self._rows = rows
        self._named = named
        self._format = form
        self._cells = cells
        self._detect_langsmith_examples()
        self._detect_langsmith_runs()
        self._inputs = self._read_inputs()
        self._written_predictions = self._take(self.columns.prediction)
        self._predictions = self._read_predictions()
        self._written_references = self._take(self.columns.reference)
        self._references = self._read_references()
        context = self.columns.context
        self._contexts = self._read_lists(context, self._take(context), json_too=True)

    def examples(self, places: list[int]) -> list[Example]:
        self._split_chats()
        # Before the steps below, so that an id follows from the input and the reference alone.
        ids = self._identities(places)
        self._keep_identical_values_equal()
        self._letter_choices()
        if self._cells:
            self._warn_of_integers(self.columns.prediction, self._predictions)
            self._warn_of_integers(self.columns.reference, self._references)
        metadata = map(_flat_metadata, self._rows)
        fields = (self._inputs, self._predictions, self._references, self._contexts)
        return [Example(*values) for values in zip(ids, *fields, metadata, strict=True)]

    def _take(self, column: str | None) -> list[Any]:
        if column is None:
            return [None] * len(self._rows)
        values = [row.pop(column, None) for row in self._rows]
        return [None if isinstance(value, float) and is_blank(value) else value for value in values]

    def _detect_langsmith_examples(self) -> None:
        """In LangSmith's examples, `outputs` are the reference."""
        columns = self.columns
        if (columns.input, columns.prediction) != (("inputs",), "outputs"):
            return
        first = self._rows[0].get("inputs")
        if self._named.get("prediction") is not None or columns.reference:
            return
        if not isinstance(parse_structure(first) if self._cells else first, dict):
            return
        self.columns = replace(columns, prediction=None, reference="outputs")
        self.langsmith = True
        if not self._cells:
            return
        for row in self._rows:
            for name in row.keys() & {"inputs", "outputs", "metadata"}:
                row[name] = parse_structure(row[name])

    def _detect_langsmith_runs(self) -> None:
        """Beside `reference_outputs`, `outputs` are a run's, and each has a field to grade."""
        columns = self.columns
        if len(columns.input) != 1 or not columns.reference:
            return
        names = snake_case(columns.input[0]), snake_case(columns.reference)
        if names != ("inputs", "reference_outputs"):
            return
        if not any(isinstance(row.get(columns.input[0]), dict) for row in self._rows):
            return
        references = (row.get(columns.reference) for row in self._rows)
        self.langsmith = all(isinstance(value, dict) or is_blank(value) for value in references)
        self.has_run_outputs = snake_case(columns.prediction or "") == "outputs"

    def _read_inputs(self) -> list[Any]:
        names = self.columns.input
        if not names:
            return self._take(None)
        columns = [whole_numbers(self._take(name)) for name in names]
        if len(columns) == 1:
            return columns[0]
        inputs: list[Any] = []
        joins_texts = self._format.inputs and self._named.get("input") is None
        for parts in zip(*columns, strict=True):
            if joins_texts and not any(isinstance(part, list | dict) for part in parts):
                inputs.append("\n\n".join(str(part) for part in parts if not is_blank(part)))
            else:
                inputs.append(dict(zip(names, parts, strict=True)))
        return inputs

    def _read_predictions(self) -> list[Any]:
        if self._cells:
            return list(map(written_out_chat, self._written_predictions))
        return list(whole_numbers(self._written_predictions))

    def _read_references(self) -> list[Any]:
        column = self.columns.reference
        is_plural = str(column).rstrip(")").endswith("s")  # also "Answer(s)"
        json_too = is_plural or self._format.is_ours or self._format.has_turn_references
        values = self._read_lists(column, self._written_references, json_too=json_too)
        if self._format.has_turn_references:
            return list(map(_last_turns_reference, self._rows, values))
        if not assertions.is_column(column):
            return values
        if self._named.get("reference") is None:
            return list(map(assertions.expected_value, values))
        return list(map(assertions.without_equals, values))

    def _read_lists(self, column: str | None, written: list[Any], *, json_too: bool) -> list[Any]:
        values = [None if is_blank(value) else without_arrays(value) for value in written]
        values = text_lists(values, json_too=json_too) if self._cells else whole_numbers(values)
        separators = {normalised_name(name): mark for name, mark in self._format.separators.items()}
        separator = separators.get(normalised_name(column))
        if separator is None:
            return values
        lists = [value.split(separator) if isinstance(value, str) else value for value in values]
        return list(map(self._without_labels, lists))

    def _keep_identical_values_equal(self) -> None:
        """How a column is read must not fail a prediction that is written like its reference."""
        if not (self.columns.prediction and self.columns.reference):
            return
        if self._cells:
            self._keep_expected_lists_as_text()
        else:
            self._write_equal_numbers_alike()

    def _keep_expected_lists_as_text(self) -> None:
        """A list that its row's prediction repeats is the expected output, in that row only."""
        if self.columns.context:  # they may then be the relevant passages, which must stay lists
            return
        pairs = zip(self._written_predictions, self._written_references, strict=True)
        for index, (prediction, reference) in enumerate(pairs):
            if isinstance(self._references[index], list) and _repeats_list(prediction, reference):
                self._references[index] = reference

    def _write_equal_numbers_alike(self) -> None:
        """`whole_numbers` may have made 7 of 7.0 in only one of the two columns."""
        pairs = zip(self._written_predictions, self._written_references, strict=True)
        for index, (prediction, reference) in enumerate(pairs):
            has_float = isinstance(prediction, float) or isinstance(reference, float)
            if has_float and str(prediction) == str(reference):
                read = self._references[index]
                if isinstance(read, int):
                    prediction = str(read) if isinstance(prediction, str) else read
                self._predictions[index] = prediction

    def _warn_of_integers(self, column: str | None, values: list[Any]) -> None:
        if column and may_be_integers(values, str):
            _logger.warning(
                "%s: %r has blanks and numbers such as 7.0, which is how pandas writes integers. "
                "They are kept as written, and 7.0 is not an exact match for 7. Grade them with "
                "the numeric evaluator, or save the column as Int64.",
                self._name,
                column,
            )

    def _without_labels(self, items: Any) -> Any:
        label = self._format.label
        if label is None or not isinstance(items, list):
            return items
        return [re.sub(label, "", item) if isinstance(item, str) else item for item in items]

    def _split_chats(self) -> None:
        """A closing answer fills the first role that is free, or else is metadata."""
        role = next(filter(self._is_free, ("reference", "prediction")), None)
        answers = self._references if role == "reference" else self._predictions
        has_answers = False
        for index, given in enumerate(self._inputs):
            self._inputs[index], answer = split_chat(given)
            if answer is None:
                continue
            if role is None:
                self._rows[index]["closing_answer"] = answer
            else:
                answers[index] = answer
                has_answers = True
        if has_answers and role == "reference":
            self.columns = replace(self.columns, reference=f"{self.columns.input[0]}[-1]")
        elif has_answers:
            self.columns = replace(self.columns, prediction=f"{self.columns.input[0]}[-1]")

    def _is_free(self, role: str) -> bool:
        return getattr(self.columns, role) is None and self._named.get(role) is None

    def _identities(self, places: list[int]) -> list[str]:
        identities = Identities()
        if self.columns.id is None:
            return list(map(identities.hashed, self._inputs, self._references))
        own = [row.pop(self.columns.id, None) for row in self._rows]
        return list(map(identities.own, own, places))

    def _letter_choices(self) -> None:
        asked_for = self._named.get("choices") is not None
        others = column_names(self._rows)
        names = self.columns.choices if asked_for else choices.choice_columns(others)
        if not names or not all(isinstance(given, str | None) for given in self._inputs):
            return
        options = [choices.read_choices(row, names) for row in self._rows]
        if not any(options):
            if asked_for:
                raise InputError(
                    f"{argument('choices', names[0])} does not hold lists of 2 to 26 choices."
                )
            return
        reference = self.columns.reference
        answers = self._references
        if self._is_free("reference") and (reference := self._answer_column(others)):
            values = (row.get(reference) for row in self._rows)
            answers = [None if is_blank(value) else value for value in values]
        letters = choices.letters_of(answers, options)
        is_answered = any(
            answer is not None and not choices.is_withheld(answer) for answer in answers
        )
        if is_answered and not any(letters) and not asked_for:
            return  # "options" that no answer is among are something else
        self.columns = replace(self.columns, reference=reference, choices=names)
        for index, row_options in enumerate(options):
            self._references[index] = self._choice_reference(
                answers[index], letters[index], row_options
            )
            if row_options and self._inputs[index]:
                self._inputs[index] = choices.lettered(self._inputs[index], row_options)

    def _answer_column(self, names: list[str]) -> str | None:
        # Beside predictions, "label" and "correct" are more often a person's verdict.
        if self.columns.prediction:
            names = [name for name in names if normalised_name(name) not in ("label", "correct")]
        return choices.answer_column(names)

    def _choice_reference(
        self, answer: Any, letter: str | None, options: choices.Choices | None
    ) -> Any:
        if options is None:
            return answer
        if letter is None:
            return None if choices.is_withheld(answer) else answer
        # Predictions that were made without our letters are compared with the text.
        if self.columns.prediction and choices.is_text_of(answer, letter, options):
            return answer
        return letter


def _repeats_list(prediction: object, reference: object) -> bool:
    if not (isinstance(prediction, str) and isinstance(reference, str)):
        return False
    return prediction.strip() == reference.strip() and isinstance(as_python_list(reference), list)


def _last_turns_reference(row: Fields, references: Any) -> Any:
    if not isinstance(references, list) or not references:
        return references
    row[TURN_REFERENCES] = references
    return references[-1] or None


def _flat_metadata(row: Fields) -> Fields:
    if isinstance(row.get("metadata"), dict):
        return {**row.pop("metadata"), **row}
    return dict(row)  # a copy has no room left over from the fields that were taken out
