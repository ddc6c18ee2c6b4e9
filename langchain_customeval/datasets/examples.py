"""Making a data set of rows: choosing the columns, and reading one column at a time."""

import logging
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from langchain_customeval.core.fields import TURN_REFERENCES
from langchain_customeval.core.wording import argument
from langchain_customeval.datasets import choices
from langchain_customeval.datasets.cells import (
    Fields,
    as_python_list,
    is_blank,
    may_be_integers,
    parse_structure,
    text_lists,
    whole_numbers,
    without_arrays,
)
from langchain_customeval.datasets.chats import check_no_giveaway, split_chat, written_out_chat
from langchain_customeval.datasets.dataset import Dataset, Example, Identities
from langchain_customeval.datasets.files import place
from langchain_customeval.datasets.formats import (
    EXPORT,
    add_nested_columns,
    asserted_value,
    format_of,
    holds_assertions,
)
from langchain_customeval.datasets.names import (
    END_OF_CHAT,
    Named,
    best_named,
    column_names,
    is_plural,
    named_columns,
    normalised_name,
    snake_case,
)
from langchain_customeval.datasets.roles import Chooser, choice_columns
from langchain_customeval.failures import InputError

Origin = Literal["cells", "frame", "values"]
"""A CSV file or a sheet, in which even a list is text; a DataFrame, in which one missing value
turns a column of integers into floats; or anything else."""
_TOTAL = re.compile(r"(?i)(?:(?:grand )?totals?|sum|average):?")
_PLACES_SHOWN = 5
_logger = logging.getLogger(__name__)


@dataclass
class Table:
    """A source's rows with their places in it, and the places of those that held nothing."""

    name: str
    origin: Origin
    rows: list[Fields] = field(default_factory=list)
    places: list[int] = field(default_factory=list)
    skipped: list[int] = field(default_factory=list)

    def skip_blank(self, columns: Collection[str | None]) -> None:
        """Skip the rows that have nothing in any of these columns."""
        pairs = zip(self.places, self.rows, strict=True)
        self.places = []
        self.rows = []
        for number, row in pairs:
            if any(name and not is_blank(row.get(name)) for name in columns):
                self.places.append(number)
                self.rows.append(row)
            else:
                self.skipped.append(number)
        if not self.rows:
            raise InputError("its input column is empty.")

    def warn_of_skipped(self) -> None:
        if skipped := sorted(self.skipped, key=abs):
            shown = ", ".join(map(place, skipped[:_PLACES_SHOWN]))
            if len(skipped) > _PLACES_SHOWN:
                shown += f" and {len(skipped) - _PLACES_SHOWN} more"
            _logger.warning("%s: skipped %s, with nothing to run or grade.", self.name, shown)


class ExampleReader:
    """Takes each role's values out of a table's rows, in which the metadata is then left."""

    def __init__(self, table: Table, named: Mapping[str, Named]) -> None:
        self._table = table
        self._named = named
        self._has_cells = table.origin == "cells"
        self._names = column_names(table.rows)
        if add_nested_columns(table.rows, self._names, named_columns(named)):
            self._names = column_names(table.rows)
        self._format = format_of(self._names)
        self._columns = Chooser(table.rows, self._names, named, self._format).choose()

    def read(self) -> Dataset:
        table = self._table
        if self._has_cells and self._columns.input and self._format is not EXPORT:
            self._skip_notes()
        if table.origin == "frame":
            self._restore_integers()
        has_example_outputs, has_run_outputs = self._read_langsmith_records()
        self._inputs = self._read_inputs()
        written_predictions = self._take(self._columns.prediction)
        written_references = self._take(self._columns.reference)
        self._predictions = self._read_predictions(written_predictions)
        self._references = self._read_references(written_references)
        contexts = self._read_contexts()
        self._split_chats()
        # Before the steps below, so that an id follows from the input and the reference alone.
        ids = self._identities()
        self._keep_equal(written_predictions, written_references)
        self._letter_choices()
        self._check_inputs()
        self._warn_of_integers()
        table.warn_of_skipped()
        values = (ids, self._inputs, self._predictions, self._references, contexts)
        errors = (name for name in self._names if normalised_name(name) == "error")
        is_run = self._format.has_run or has_run_outputs
        return Dataset(
            table.name,
            list(map(Example, *values, map(flat_metadata, table.rows))),
            self._columns,
            langsmith=has_example_outputs,
            skipped=len(table.skipped),
            has_run_outputs=has_run_outputs,
            error_column=next(errors, None) if is_run else None,
        )

    def _skip_notes(self) -> None:
        """Sheets have rows of units, sums and notes, with nothing in the graded columns."""
        table = self._table
        columns = self._columns
        if _TOTAL.fullmatch(str(table.rows[-1].get(columns.input[0])).strip()):
            raise InputError(
                f"{place(table.places[-1])} looks like a row of totals, not an example. Delete it."
            )
        table.skip_blank([*columns.input, columns.prediction, columns.reference, columns.context])

    def _restore_integers(self) -> None:
        """The two columns that are compared are seen to later, together."""
        rows = self._table.rows
        for name in set(self._names) - {self._columns.prediction, self._columns.reference}:
            values = whole_numbers([row.get(name) for row in rows])
            for row, value in zip(rows, values, strict=True):
                if value is not None:
                    row[name] = value

    def _read_langsmith_records(self) -> tuple[bool, bool]:
        """Whether the references, and the predictions, are records with a field to be picked."""
        columns = self._columns
        rows = self._table.rows
        reference = snake_case(columns.reference)
        if [*map(snake_case, columns.input)] != ["inputs"] or not reference.endswith("outputs"):
            return False, False
        if not any(isinstance(parse_structure(row.get(columns.input[0])), dict) for row in rows):
            if reference == "outputs" and self._named.get("reference") is None:
                raise InputError(
                    f"{columns.reference!r} is the reference in LangSmith's examples, but "
                    f"{columns.input[0]!r} has no fields. Pass "
                    f"{argument('prediction', columns.reference)} or "
                    f"{argument('reference', columns.reference)}."
                )
            return False, False
        if reference not in ("outputs", "reference_outputs"):
            return False, False
        records = ("inputs", "outputs", "reference_outputs", "metadata")
        for name in self._names:
            if self._has_cells and snake_case(name) in records:
                for row in rows:
                    row[name] = parse_structure(row.get(name))
        values = (row.get(str(columns.reference)) for row in rows)
        are_records = all(isinstance(value, dict) or is_blank(value) for value in values)
        return are_records, snake_case(columns.prediction) == "outputs"

    def _take(self, column: str | None) -> list[Any]:
        if column is None:
            return [None] * len(self._table.rows)
        values = [row.pop(column, None) for row in self._table.rows]
        return [None if isinstance(value, float) and is_blank(value) else value for value in values]

    def _read_inputs(self) -> list[Any]:
        names = self._columns.input
        columns = [whole_numbers(self._take(name)) for name in names or [None]]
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

    def _read_predictions(self, written: list[Any]) -> list[Any]:
        return list(map(written_out_chat, written) if self._has_cells else whole_numbers(written))

    def _read_lists(self, written: list[Any], *, json_too: bool) -> list[Any]:
        if self._has_cells:
            return text_lists(
                [None if is_blank(cell) else cell for cell in written], json_too=json_too
            )
        return whole_numbers(list(map(_listed, written)))

    def _read_references(self, written: list[Any]) -> list[Any]:
        column = self._columns.reference
        has_turns = self._format.has_turn_references
        json_too = is_plural(column or "") or has_turns or self._format is EXPORT
        values = self._read_lists(written, json_too=json_too)
        if has_turns:
            return list(map(_last_turns_reference, self._table.rows, values))
        if holds_assertions(column):
            is_named = self._named.get("reference") is not None
            return [asserted_value(value, is_named=is_named) for value in values]
        return values

    def _read_contexts(self) -> list[Any]:
        form = self._format
        written = self._take(self._columns.context)
        values = self._read_lists(written, json_too=True) if self._columns.context else written
        if not form.separator:
            return values
        return [
            [re.sub(form.label, "", passage) for passage in value.split(form.separator)]
            if isinstance(value, str)
            else value
            for value in values
        ]

    def _is_free(self, role: str) -> bool:
        return getattr(self._columns, role) is None and self._named.get(role) is None

    def _split_chats(self) -> None:
        """A closing answer fills the first role that is free, or else is metadata."""
        role = next(filter(self._is_free, ("reference", "prediction")), None)
        answers = self._references if role == "reference" else self._predictions
        for index, given in enumerate(self._inputs):
            self._inputs[index], answer = split_chat(given)
            if answer is not None and role is None:
                self._table.rows[index]["closing_answer"] = answer
            elif answer is not None:
                answers[index] = answer
        if role and any(answer is not None for answer in answers):
            column: Fields = {role: self._columns.input[0] + END_OF_CHAT}
            self._columns = replace(self._columns, **column)

    def _identities(self) -> list[str]:
        identities = Identities()
        if self._columns.id is None:
            return list(map(identities.hashed, self._inputs, self._references))
        return list(map(identities.own, self._take(self._columns.id), self._table.places))

    def _keep_equal(self, predictions: list[Any], references: list[Any]) -> None:
        """How a column is read must not fail a prediction that is written like its reference."""
        if not (self._columns.prediction and self._columns.reference):
            return
        for index, (prediction, reference) in enumerate(zip(predictions, references, strict=True)):
            read = self._references[index]
            if self._has_cells:
                # Beside a context, a list may name the relevant passages, and must stay one.
                is_list = isinstance(read, list) and not self._columns.context
                is_repeated = is_list and str(prediction).strip() == str(reference).strip()
                if is_repeated and isinstance(as_python_list(reference), list):
                    self._references[index] = reference
            elif float in (type(prediction), type(reference)) and str(prediction) == str(reference):
                if isinstance(read, int):  # 7.0 has become 7 in this column, if not in the other
                    prediction = str(read) if isinstance(prediction, str) else read
                self._predictions[index] = prediction

    def _letter_choices(self) -> None:
        rows = self._table.rows
        is_named = self._named.get("choices") is not None
        others = column_names(rows)
        names = self._columns.choices if is_named else choice_columns(others)
        if not names or not all(isinstance(given, str | None) for given in self._inputs):
            return
        options = [choices.read_choices(row, names) for row in rows]
        if not any(options):
            if is_named:
                raise InputError(
                    f"{argument('choices', names[0])} does not hold lists of 2 to 26 choices."
                )
            return
        has_predictions = self._columns.prediction is not None
        kinds = ["right_choice"] if has_predictions else ["right_choice", "verdict"]
        if self._is_free("reference") and (column := best_named(others, *kinds)):
            self._columns = replace(self._columns, reference=column)
            self._references = [None if is_blank(row.get(column)) else row[column] for row in rows]
        self._columns = replace(self._columns, choices=names)
        self._references = choices.references_of(
            self._references, options, keep_texts=has_predictions, is_named=is_named
        )
        self._inputs = list(map(choices.lettered, self._inputs, options))

    def _check_inputs(self) -> None:
        columns = self._columns
        if len(columns.input) == 1 and self._named.get("input") is None:
            for given in self._inputs:
                check_no_giveaway(given, columns.input[0], has_reference=bool(columns.reference))

    def _warn_of_integers(self) -> None:
        for column, values in (
            (self._columns.prediction, self._predictions),
            (self._columns.reference, self._references),
        ):
            if self._has_cells and column and may_be_integers(values, str):
                _logger.warning(
                    "%s: %r has blanks and numbers such as 7.0, which is how pandas writes "
                    "integers. They are kept as written, and 7.0 is not an exact match for 7. "
                    "Grade them with the numeric evaluator, or save the column as Int64.",
                    self._table.name,
                    column,
                )


def _listed(value: Any) -> Any:
    """A tuple is a list, unless it is one message such as ("assistant", "Hello")."""
    if type(value) is tuple and not (len(value) == 2 and value[0] in ("assistant", "ai")):
        value = list(value)
    return None if is_blank(value) else without_arrays(value)


def _last_turns_reference(row: Fields, references: Any) -> Any:
    if not isinstance(references, list) or not references:
        return references
    row[TURN_REFERENCES] = references
    return references[-1] or None


def flat_metadata(row: Mapping[str, Any]) -> Fields:
    columns = dict(row)  # A copy has no room left over from the fields that were taken out.
    if isinstance(columns.get("metadata"), dict):
        return {**columns.pop("metadata"), **columns}
    return columns
