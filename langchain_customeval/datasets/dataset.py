"""A data set in memory, and the rows that an experiment makes of it."""

import hashlib
import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import compress
from types import MappingProxyType
from typing import Any, NamedTuple, overload

from langchain_customeval._support.codec import dumps
from langchain_customeval.core.fields import split_failure
from langchain_customeval.core.row import Row
from langchain_customeval.core.wording import argument
from langchain_customeval.datasets.cells import as_python_list, is_blank
from langchain_customeval.datasets.names import Columns, input_name
from langchain_customeval.datasets.records import place
from langchain_customeval.failures import ErrorKind, Failure, InputError
from langchain_customeval.text.normalize import composed, well_formed

_NO_METADATA: Mapping[str, Any] = MappingProxyType({})
_HASHED_ID = re.compile(r"[0-9a-f]{16}-\d+")
# Where an example that was sent to LangSmith has its id and its context, in its metadata.
OWN_ID = "customeval_id"
OWN_CONTEXT = "customeval_context"
OUTPUT_ERROR = "output_error"
"""The column of an exported table with the kind of failure that left a row without an answer."""


class Example(NamedTuple):
    """One example of a `Dataset`.

    Attributes:
        id: The id column, or a hash of the input and the reference with a count of repeats.
        input: What the application is given.
        prediction: An output that came with the data.
        reference: The expected output.
        context: The passages that came with the data.
        metadata: The other columns.
        recorded: The example's rows, where it comes from an exported experiment.

    Example:
        >>> from langchain_customeval import load_dataset
        >>> example = load_dataset([{"question": "2 + 2?", "topic": "sums"}])[0]
        >>> example.input, example.metadata
        ('2 + 2?', {'topic': 'sums'})
    """

    id: str
    input: Any = None
    prediction: Any = None
    reference: Any = None
    context: Any = None
    metadata: Mapping[str, Any] = _NO_METADATA
    recorded: Sequence[Row] = ()


@dataclass(frozen=True, repr=False)
class Dataset:
    """A list of examples, as `load_dataset` returns it.

    It has a length, and can be iterated, indexed and sliced. Each example has an `id`, `input`,
    `prediction`, `reference`, `context` and `metadata`.

    Attributes:
        name: Its name, by default that of its file.
        examples: The examples, in order.
        columns: Which column was taken for what.
        langsmith: Whether each reference is a LangSmith example's `outputs`, from which an
            evaluator picks a field.
        not_run: How many rows are missing, where it is the export of an unfinished experiment.
        skipped: How many rows of the source held nothing to run or grade.
        has_run_outputs: Whether a prediction that is a dict is a run's `outputs`, from which an
            evaluator picks a field.
        error_column: The metadata column that says why a run has no prediction.
        notes: From `generate_dataset`: what was dropped, and why it has fewer examples than were
            asked for.

    Example:
        >>> from langchain_customeval import load_dataset
        >>> data = load_dataset([{"input": "Hi", "lang": "en"}, {"input": "Hola", "lang": "es"}])
        >>> data.filter(lambda example: example.metadata["lang"] == "es")[0].input
        'Hola'
    """

    name: str
    examples: list[Example]
    columns: Columns
    langsmith: bool = False
    not_run: int = 0
    skipped: int = 0
    has_run_outputs: bool = False
    error_column: str | None = None
    notes: tuple[str, ...] = ()

    def __len__(self) -> int:
        return len(self.examples)

    def __iter__(self) -> Iterator[Example]:
        return iter(self.examples)

    def metadata_names(self) -> list[str]:
        """The metadata columns, in the order in which they first appear."""
        return list({name: None for example in self for name in example.metadata})

    @overload
    def __getitem__(self, index: int) -> Example: ...

    @overload
    def __getitem__(self, index: slice) -> "Dataset": ...

    def __getitem__(self, index: int | slice) -> "Example | Dataset":
        if isinstance(index, slice):
            return self._with(self.examples[index])
        return self.examples[index]

    def _with(self, examples: Iterable[Example]) -> "Dataset":
        return replace(self, examples=list(examples), skipped=0, notes=())

    def filter(self, test: Callable[[Example], object]) -> "Dataset":
        """Return a data set of the examples that pass a test.

        Args:
            test: A function of an example. It is kept where the result is true.
        """
        return self._with(example for example in self if test(example))

    # These import their modules late, as those import this one.

    def split(
        self, share: float = 0.5, *, seed: int = 0, by: str | None = None
    ) -> "tuple[Dataset, Dataset]":
        """Split the examples at random into two parts. Those with the same input stay together.

        Args:
            share: Roughly what share of the examples goes in the first part.
            seed: The same seed gives the same parts.
            by: A metadata column. Examples with the same value in it stay together instead.

        Returns:
            The two data sets.

        Raises:
            InputError: If `share` is not between 0 and 1, `by` is not a column, or there are too
                few different examples.
        """
        from langchain_customeval.datasets.editing import in_first_part

        is_first = in_first_part(self, share, seed, by)
        is_second = [not first for first in is_first]
        return self._with(compress(self, is_first)), self._with(compress(self, is_second))

    def join(self, other: "Dataset") -> "Dataset":
        """Return these examples, then those of `other` that are not duplicates. Also written `+`.

        A duplicate has the same input and prediction, and no other reference, context or id of its
        own. It fills in the reference and the metadata that the earlier example lacks.

        Args:
            other: The data set to add.

        Raises:
            InputError: If `other` is not a `Dataset`, two different examples have the same id, or
                one application could not take both sets' inputs.
        """
        from langchain_customeval.datasets.editing import joined

        if not isinstance(other, Dataset):
            raise InputError("Only a Dataset can be joined. Pass it through load_dataset first.")
        return joined(self, other)

    __add__ = join

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a JSONL file that `load_dataset` reads back with the same ids.

        Args:
            path: The file to write.

        Raises:
            InputError: If there are no examples, the name does not end in .jsonl, or the file
                exists and is not a saved data set.
        """
        from langchain_customeval.datasets.saved import write

        write(self, path)

    def as_records(self) -> list[Example]:
        """The examples with each input, prediction and reference as a dict of fields, or None."""
        records = []
        for example, row in zip(self, self.rows(1, with_outputs=False), strict=True):
            outputs = None if example.prediction is None else self._outputs(example.prediction)
            records.append(
                example._replace(
                    input=row.inputs, prediction=outputs, reference=row.expected or None
                )
            )
        return records

    def __repr__(self) -> str:
        skipped = f" ({self.skipped:,} skipped)" if self.skipped else ""
        return f"<Dataset {self.name!r}: {len(self):,} rows{skipped}, {self.columns}>"

    def row_count(self, *, with_outputs: bool) -> int:
        """Return how many rows one repeat of an experiment has.

        Args:
            with_outputs: Whether the data's own predictions are graded.
        """
        if not with_outputs:
            return len(self)
        return sum(len(example.recorded) or 1 for example in self)

    def rows(self, repeats: int, *, with_outputs: bool) -> Iterator[Row]:
        """Yield the rows that an experiment starts from.

        Args:
            repeats: How many rows each example gives.
            with_outputs: Whether the data's own predictions are the rows' outputs.
        """
        name = input_name(self.columns.input)
        number = 0
        for identity, given, prediction, reference, context, metadata, recorded in self.examples:
            if recorded and with_outputs:
                for repeat, row in enumerate([*recorded] * repeats):
                    yield replace(row, number=number, repeat=repeat, scores={})
                    number += 1
                continue
            inputs = given if isinstance(given, dict) or given is None else {name: given}
            error = self._error(prediction, metadata) if with_outputs else None
            outputs = failure = None
            if with_outputs and not error:
                outputs, failure = self._outputs_or_failure(prediction, metadata)
            expected = reference if self.langsmith or reference is None else {"output": reference}
            if expected is None and self.columns.reference:
                expected = {}  # A blank cell is not a missing column.
            for repeat in range(repeats):
                row = Row(number, identity, repeat, inputs, outputs, expected, context, metadata)
                row.data_prediction = None if with_outputs else prediction
                row.error = error
                row.failure = failure
                yield row
                number += 1

    def _outputs_or_failure(
        self, prediction: Any, metadata: Mapping[str, Any]
    ) -> tuple[dict[str, Any] | None, Failure | None]:
        """An exported table may say that a row had no answer."""
        if self.error_column is None or metadata.get(OUTPUT_ERROR) not in list(ErrorKind):
            return split_failure(self._outputs(prediction))
        if metadata[OUTPUT_ERROR] == ErrorKind.NO_OUTPUT:  # which `is_empty` still grades
            return {"output": None}, None
        message = "The run that this table is from had no answer to grade here."
        return None, Failure(ErrorKind(metadata[OUTPUT_ERROR]), message)

    def _outputs(self, prediction: Any) -> dict[str, Any]:
        if self.has_run_outputs and isinstance(prediction, dict):
            return prediction
        return {"output": prediction}

    def _error(self, prediction: Any, metadata: Mapping[str, Any]) -> str | None:
        if self.error_column is None or not (is_blank(prediction) or prediction == {}):
            return None
        error = metadata.get(self.error_column)
        return None if is_blank(error) else str(error)


class Identities:
    """Gives each example of one data set its id."""

    def __init__(self) -> None:
        self._counts: dict[str, int] = {}
        self._places: dict[str, int] = {}

    def hashed(self, given: object, reference: object) -> str:
        """An id made of the input and the reference, with a count that tells repeats apart."""
        digest = hashlib.blake2b(_canonical(given, reference), digest_size=8).hexdigest()
        self._counts[digest] = self._counts.get(digest, 0) + 1
        return f"{digest}-{self._counts[digest]}"

    @staticmethod
    def is_hashed(identity: str) -> bool:
        return _HASHED_ID.fullmatch(identity) is not None

    def own(self, value: object, number: int) -> str:
        """The id that the data gives to the record at the place `number`. It must be unique."""
        identity = id_text(value)
        if not identity:
            raise _bad_id(number, "has no id")
        if identity in self._places:
            raise _bad_id(number, f"repeats the id of {place(self._places[identity])}")
        self._places[identity] = number
        return identity


def id_text(value: object) -> str:
    """A cell as an id, which is empty for a blank one."""
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return "" if is_blank(value) else well_formed(str(value)).strip()


def _bad_id(number: int, problem: str) -> InputError:
    return InputError(
        f"{place(number)} {problem}. Mend it, or pass {argument('id', False)} to ignore the column."
    )


def _canonical(given: object, reference: object) -> bytes:
    """The same bytes whatever line ends and outer spaces, the order of keys, or 7 for "7"."""
    return dumps((_comparable(given), _comparable(reference))).replace(b"\\r\\n", b"\\n")


def canonical(inputs: object, expected: object = None) -> bytes:
    """A row's records as the same bytes, also whatever the name of a record's only field."""
    # Whether a cell such as ['a', 'b'] is read as a list depends on the file's predictions, and
    # two files of predictions must still be seen to answer the same questions.
    return _canonical(_only_field(inputs), as_python_list(_only_field(expected)))


def _only_field(record: Any) -> Any:
    if isinstance(record, dict) and len(record) < 2:
        return _only_field(next(iter(record.values()), None))
    return record


def _comparable(value: Any) -> Any:
    if isinstance(value, str):
        return composed(value.strip())
    if isinstance(value, dict):
        return [(str(key), _comparable(value[key])) for key in sorted(value, key=str)]
    if isinstance(value, list):
        return [_comparable(item) for item in value]
    return str(value) if isinstance(value, int | float) else value


def of_records(
    name: str, examples: list[Example], *, error_column: str | None = None, not_run: int = 0
) -> Dataset:
    """The inverse of `Dataset.as_records`. Where every record has one field, its value stands."""
    inputs = [example.input for example in examples if example.input]
    predictions = [example.prediction for example in examples if example.prediction]
    references = [example.reference for example in examples if example.reference]
    input_names = tuple(dict.fromkeys(field for record in inputs for field in record))
    # A dict as the input would be taken for the record itself.
    unwrap_inputs = len(input_names) == 1 and not any(
        isinstance(record[input_names[0]], dict) for record in inputs
    )
    unwrap_predictions = all(list(record) == ["output"] for record in predictions)
    unwrap_references = all(list(record) == ["output"] for record in references)
    unwrapped = [
        example._replace(
            input=_value_of(example.input, unwrap_inputs),
            prediction=_value_of(example.prediction, unwrap_predictions),
            reference=_value_of(example.reference, unwrap_references),
        )
        for example in examples
    ]
    has_context = any(example.context is not None for example in examples)
    columns = Columns(
        input=input_names,
        prediction="prediction" if predictions else None,
        reference="reference" if references else None,
        context="context" if has_context else None,
        id="id",
    )
    return Dataset(
        name,
        unwrapped,
        columns,
        langsmith=not unwrap_references,
        not_run=not_run,
        has_run_outputs=not unwrap_predictions,
        error_column=error_column,
    )


def _value_of(record: Mapping[str, Any] | None, unwrap: bool) -> Any:
    if not record:
        return None
    return next(iter(record.values())) if unwrap else record
