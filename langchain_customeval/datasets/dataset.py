"""A data set in memory: its ids, the rows that it gives, and splitting, joining and saving it."""

import hashlib
import logging
import os
import re
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from types import MappingProxyType
from typing import Any, NamedTuple, overload

from langchain_customeval._support.files import write_json_lines
from langchain_customeval._support.records import listed
from langchain_customeval.core.fields import RETURNED_CALLS
from langchain_customeval.core.row import Row
from langchain_customeval.core.wording import argument
from langchain_customeval.datasets import codec
from langchain_customeval.datasets.cells import Fields, as_python_list, comparable, is_blank
from langchain_customeval.datasets.files import place
from langchain_customeval.datasets.names import END_OF_CHAT, Columns, column_names, input_name
from langchain_customeval.failures import InputError
from langchain_customeval.messages.text import display_text
from langchain_customeval.text.normalize import well_formed

_logger = logging.getLogger(__name__)
_NO_METADATA: Mapping[str, Any] = MappingProxyType({})
_HASHED_ID = re.compile(r"[0-9a-f]{16}-\d+")
# Where an example that was sent to LangSmith has its id and its context, in its metadata.
OWN_ID = "customeval_id"
OWN_CONTEXT = "customeval_context"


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
        is_traffic: Whether its rows are calls that were made in production, as from `load_spans`.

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
    is_traffic: bool = False

    def __len__(self) -> int:
        return len(self.examples)

    def __iter__(self) -> Iterator[Example]:
        return iter(self.examples)

    def metadata_names(self) -> list[str]:
        """The metadata columns, in the order in which they first appear."""
        return column_names(example.metadata for example in self)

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
        if not 0 < share < 1:
            raise InputError(f"The share must be between 0 and 1, not {share}.")
        if by is not None and by not in (names := self.metadata_names()):
            raise InputError(f"by={by!r} is not one of the metadata columns {listed(names)}.")
        groups = [_group_of(example, by) for example in self]
        # Sorted by a hash, so that the order of the examples does not change the parts.
        order = sorted(
            set(groups), key=lambda group: hashlib.sha256(ascii((seed, group)).encode()).digest()
        )
        if len(order) < 2:
            raise InputError("There are too few different examples to split.")
        size = min(max(round(share * len(order)), 1), len(order) - 1)  # neither part is empty
        first = set(order[:size])
        pairs = list(zip(self, groups, strict=True))
        return (
            self._with(example for example, group in pairs if group in first),
            self._with(example for example, group in pairs if group not in first),
        )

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
        if not isinstance(other, Dataset):
            raise InputError("Only a Dataset can be joined. Pass it through load_dataset first.")
        examples = self.as_records()
        conflicts = _add_new(examples, _with_input_name(other.as_records(), like=examples))
        if conflicts:
            _logger.warning(
                "Duplicates in %r and %r differ in %s. The earlier example's values are kept.",
                self.name,
                other.name,
                listed(sorted(conflicts)),
            )
        error_column = self.error_column or other.error_column
        not_run = self.not_run + other.not_run
        return of_records(self.name, examples, error_column=error_column, not_run=not_run)

    __add__ = join

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a JSONL file that `load_dataset` reads back with the same ids.

        The traces of an exported experiment are not saved.

        Args:
            path: The file to write.

        Raises:
            InputError: If there are no examples, the name does not end in .jsonl, or the file
                exists and is not a saved data set.
        """
        target = Path(path).expanduser()
        if target.suffix.lower() != ".jsonl":
            raise InputError(f"A data set is saved as .jsonl, to keep all of it, not as {target}.")
        if not len(self):
            raise InputError("The data set has no examples to save.")
        if target.exists() and target.stat().st_size:
            with target.open("rb") as file:
                if not any(codec.SAVED_EXAMPLE.encode() in line for line in file):
                    raise InputError(
                        f"{target} exists and is not a saved data set. Choose another file."
                    )
        settings = {"error_column": self.error_column, codec.NOT_RUN: self.not_run}
        rows = (
            Row(0, one.id, 0, one.input, one.prediction, one.reference, one.context, one.metadata)
            for one in self.as_records()
        )
        write_json_lines(target, (codec.to_saved_example(row, settings) for row in rows))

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
            outputs = error = failure = None
            if with_outputs:
                stated = metadata if self.error_column else _NO_METADATA
                outputs, error, failure = codec.outcome(
                    self._outputs(prediction),
                    stated.get(self.error_column or ""),
                    stated.get(codec.OUTPUT_ERROR),
                )
            expected = reference if self.langsmith or reference is None else {"output": reference}
            if expected is None and self.columns.reference:
                expected = {}  # A blank cell is not a missing column.
            for repeat in range(repeats):
                row = Row(number, identity, repeat, inputs, outputs, expected, context, metadata)
                row.data_prediction = None if with_outputs else prediction
                row.error = error
                row.failure = failure
                row.data_masked = recorded[0].data_masked if recorded else None
                yield row
                number += 1

    def _outputs(self, prediction: Any) -> Fields:
        if self.has_run_outputs and isinstance(prediction, dict):
            return prediction
        if isinstance(prediction, str) and (self.columns.prediction or "").endswith(END_OF_CHAT):
            return {"output": prediction, RETURNED_CALLS: []}  # The log would show a call.
        return {"output": prediction}


class Identities:
    """Gives each example of one data set its id."""

    def __init__(self) -> None:
        self._counts: dict[str, int] = {}
        self._places: dict[str, int] = {}

    def hashed(self, given: object, reference: object) -> str:
        """An id made of the input and the reference, with a count that tells repeats apart."""
        digest = hashlib.blake2b(comparable(given, reference), digest_size=8).hexdigest()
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


def canonical(inputs: object, expected: object = None) -> bytes:
    """A row's records as the same bytes, also whatever the name of a record's only field."""
    # Whether a cell such as ['a', 'b'] is read as a list depends on the file's predictions, and
    # two files of predictions must still be seen to answer the same questions.
    return comparable(only_field(inputs), as_python_list(only_field(expected)))


def only_field(record: Any) -> Any:
    if isinstance(record, dict) and len(record) < 2:
        return only_field(next(iter(record.values()), None))
    return record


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


def _group_of(example: Example, by: str | None) -> Hashable:
    """What the examples that must stay together have in common."""
    if by and (value := display_text(example.metadata.get(by)).strip()):
        return value
    return example.id if example.input is None else canonical(example.input)


def _add_new(examples: list[Example], more: list[Example]) -> set[str]:
    """Merge each duplicate into `examples`, and add the others. Both lists hold records.

    Returns:
        The metadata columns in which duplicates differ.
    """
    ids = {example.id for example in examples}
    indexes: dict[bytes, list[int]] = {}
    for index, example in enumerate(examples):
        indexes.setdefault(canonical(example.input, example.prediction), []).append(index)
    conflicts: set[str] = set()
    for example in more:
        alike = indexes.setdefault(canonical(example.input, example.prediction), [])
        same = next((index for index in alike if _is_duplicate(example, examples[index])), None)
        if same is not None:
            examples[same] = _merged(examples[same], example, conflicts)
        elif example.id in ids:
            raise InputError(
                f"Both data sets have an example with the id {example.id!r}, and the two differ. "
                f"Filter one out, or load one with {argument('id', False)}."
            )
        else:
            alike.append(len(examples))
            ids.add(example.id)
            examples.append(example)
    return conflicts


def _merged(earlier: Example, duplicate: Example, conflicts: set[str]) -> Example:
    metadata = dict(earlier.metadata)
    for name, value in duplicate.metadata.items():
        if is_blank(metadata.get(name)):
            metadata[name] = value
        elif not is_blank(value) and canonical(value) != canonical(metadata[name]):
            conflicts.add(name)
    return earlier._replace(reference=earlier.reference or duplicate.reference, metadata=metadata)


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
