"""One thing to grade, wherever it came from."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import KW_ONLY, dataclass, field, replace
from typing import Any

from langchain_core.messages import BaseMessage, HumanMessage
from langsmith.schemas import Example, Run

from langchain_customeval._support.caching import cached_property
from langchain_customeval._support.codec import dumps
from langchain_customeval._support.copying import private_copy
from langchain_customeval._support.records import as_record
from langchain_customeval._support.secrets import MASK
from langchain_customeval._support.values import Opaque, first_opaque
from langchain_customeval.core.context import (
    as_passages,
    context_in_data,
    no_context_field,
    returned_context,
)
from langchain_customeval.core.fields import (
    ENDING,
    NO_KEYS,
    OUTPUTS_MASKED,
    RETURNED_CALLS,
    FieldKeys,
    echoed_fields,
    pick,
    pick_in_state,
    split_failure,
)
from langchain_customeval.failures import (
    ErrorKind,
    EvaluationError,
    Failure,
    no_output,
    unknown_shape,
)
from langchain_customeval.messages.calls import parse_json
from langchain_customeval.messages.conversation import added_messages, conversation_in, final_answer
from langchain_customeval.messages.graphs import first_version, interrupts_in
from langchain_customeval.messages.reader import (
    check_all_read,
    media_of,
    read_messages,
    restored_messages,
)
from langchain_customeval.messages.streams import is_stream, join_stream
from langchain_customeval.messages.text import (
    as_document,
    as_messages,
    as_text,
    display_text,
    message_text,
    strings_in,
    transcript,
    without_escapes,
)
from langchain_customeval.messages.thinking import without_thinking
from langchain_customeval.messages.usage import AppUsage
from langchain_customeval.traces.evidence import (
    retrieved_documents,
    streamed_state,
    trace_of,
    with_returned_trace,
)
from langchain_customeval.traces.proof import (
    NOT_RECORDED,
    PAUSED,
    check_whole,
    is_paused,
    masked,
    not_recorded,
)
from langchain_customeval.traces.runs import (
    RunFields,
    merged_runs,
    runs_in,
    trace_of_runs,
    was_interrupted,
)
from langchain_customeval.traces.trace import KINDS, Trace

_RECORDS = ("inputs", "outputs", "expected", "given_context", "metadata", "_recording")


@dataclass
class Case:
    """One thing to grade: the raw records of a row or a run, and the fields read from them.

    An evaluator gets it by taking a parameter named `case`. Properties such as `prediction` are
    read on first use. They raise `EvaluationError` where a record does not say which field is
    meant, or holds something that is not understood.

    Attributes:
        inputs: What the application was given.
        outputs: What it returned.
        expected: The example's outputs.
        given_context: A context that came with the data.
        metadata: The row's other columns, or the example's metadata.
        error: What the application raised, if it did.
        latency: The application's time in seconds, where it was run or traced.
        repeat: Which repeat of its example this is, from 0.
        run: The LangSmith run, where the case came from one.
        example: That run's example, if it has one.

    Example:
        >>> case = Case({"question": "Capital of Peru?"}, {"answer": "Lima"}, {"output": "Lima"})
        >>> case.input, case.prediction, case.references
        ('Capital of Peru?', 'Lima', ['Lima'])
    """

    inputs: Any = None
    outputs: Any = None
    expected: Any = None
    given_context: Any = None
    metadata: Mapping[str, Any] = field(default_factory=dict)
    error: str | None = None
    latency: float | None = None
    repeat: int = 0
    run: Run | None = None
    example: Example | None = None

    _: KW_ONLY
    # The outputs are an application's, and not a column of the data.
    _app_ran: bool = False
    # The steps that `evaluate` recorded, perhaps none, and their usage, which outlasts a cut trace.
    _recording: Trace | None = None
    _recorded_usage: AppUsage | None = None
    # Finds the runs of `run`'s trace that its `child_runs` may lack.
    _other_runs: Callable[[], Iterable[RunFields]] | None = None
    # The fields that the evaluator's `input_key` and the like name.
    _keys: FieldKeys = NO_KEYS
    # Why the runner could not finish the row, where that is no crash, and whether the row is
    # graded all the same, for what no further step could mend.
    _failure: Failure | None = None
    _breaches_only: bool = False
    # The store masked a key in the outputs, or in the reference, given context or metadata.
    _outputs_masked: bool = False
    _data_masked: bool = False
    # The example's identity, where `evaluate` runs it.
    _example_id: str = ""
    # The row's own case, where this is one of its steps or turns.
    _whole: "Case | None" = None

    @classmethod
    def from_value(cls, value: Any) -> "Case":
        """Make a case from the input of `Evaluator.invoke`.

        Args:
            value: A dict with `prediction` and any of `input`, `reference` and `context`; or else
                the output itself. A `Case` is returned as it is.

        Returns:
            The case. The dict's other entries are its metadata.
        """
        if isinstance(value, Case):
            return value
        if not isinstance(value, Mapping) or "role" in value:
            return cls(outputs=value)
        rest = dict(value)
        # The `input` of one of Anthropic's tool calls is its arguments.
        is_call = "prediction" not in rest and "name" in rest and rest.get("type") == "tool_use"
        inputs = None if is_call else _as_one_field(rest.pop("input", None), "input")
        expected = _as_one_field(rest.pop("reference", None), "output")
        context = rest.pop("context", None)
        outputs = _as_one_field(rest.pop("prediction"), "output") if "prediction" in rest else rest
        recording, outputs = with_returned_trace(None, outputs)
        outputs, failure = split_failure(outputs)
        return cls(inputs, outputs, expected, context, rest, _recording=recording, _failure=failure)

    @classmethod
    def from_run(
        cls,
        run: Run,
        example: Example | None = None,
        other_runs: Callable[[], Iterable[RunFields]] | None = None,
    ) -> "Case":
        """Make a case from a traced run.

        Args:
            run: The application's run.
            example: The run's example. Its inputs are preferred, as runners wrap the run's.
            other_runs: Finds the runs of the trace that `run.child_runs` may lack.

        Returns:
            The case.
        """
        latency = None
        if run.start_time and run.end_time:
            latency = (run.end_time - run.start_time).total_seconds()
        recording, outputs = with_returned_trace(None, run.outputs)
        outputs, failure = split_failure(outputs)
        case = cls(
            inputs=example.inputs if example and example.inputs else run.inputs,
            outputs=outputs,
            expected=example.outputs if example else None,
            metadata=example.metadata if example and example.metadata else {},
            error=run.error,
            latency=latency,
            _app_ran=True,
            run=run,
            example=example,
            _other_runs=other_runs,
            _recording=recording,
            _failure=failure,
            _outputs_masked=OUTPUTS_MASKED in (run.extra or {}),
        )
        if failure is None and was_interrupted(run) and is_paused(case._recorded or Trace()):
            case._failure = PAUSED
        return case

    def with_keys(self, keys: FieldKeys) -> "Case":
        """Return a copy that reads the named fields.

        Args:
            keys: The field to read for each role. None keeps this case's choice.
        """
        merged = (new or old for new, old in zip(keys, self._keys, strict=True))
        return replace(self, _keys=FieldKeys(*merged))

    def __deepcopy__(self, _: object) -> "Case":
        """LangSmith's own run and example hold a client, and are shared."""
        return replace(self, **{name: private_copy(getattr(self, name)) for name in _RECORDS})

    # The output

    @cached_property
    def output(self) -> Any:
        """The prediction before it is turned into text."""
        aside = [self._keys.context]
        outputs = self.outputs
        if isinstance(outputs, dict) and len(outputs) > 1:
            aside += [RETURNED_CALLS, *echoed_fields(self.inputs, outputs)]
        if self.run is not None:  # `evaluate` has done the same before it stores an output.
            outputs = self._graph_state(outputs)
        value = pick(outputs, "prediction_key", self._keys.prediction, self.metadata, aside)
        if isinstance(value, str):
            return value
        value = restored_messages(value)
        return pick_in_state(join_stream(value)) if is_stream(value) else value

    def _graph_state(self, outputs: Any) -> Any:
        """What `invoke` gives, where a graph was streamed or gave its second output format."""
        value = (
            outputs["output"] if isinstance(outputs, dict) and [*outputs] == ["output"] else outputs
        )
        if isinstance(value, list) and value and self._recorded:
            state = streamed_state(value, self._recorded.steps)
        else:
            state = first_version(value)
        return outputs if state is value else as_record(state, "output")

    @cached_property
    def _answer(self) -> Any:
        """The output without thinking; of messages, the last one added. None for no answer."""
        if isinstance(self.output, str):
            answer: Any = without_thinking(self.output)
        elif isinstance(self.output, Opaque) and self.output == NOT_RECORDED:
            raise not_recorded()
        elif (messages := as_messages(self.output)) is None:
            answer = self.output
        else:
            answer = final_answer(added_messages(self._given_messages, messages))
        if self._outputs_masked and answer is not None:
            self._check_stored(display_text(answer))
        return answer

    @cached_property
    def prediction(self) -> str:
        """The answer as text. Structured output is JSON."""
        answer = self._answer
        if answer is None:
            raise no_output()
        if isinstance(answer, str) or not isinstance(answer, BaseMessage):
            return as_text(answer)
        text = message_text(answer)
        if text.strip():
            return text
        check_all_read(answer)  # Its text may be in a block that is not known.
        if media := media_of(answer):
            raise EvaluationError(
                ErrorKind.UNSUPPORTED_CONTENT, f"The output has no text, only {media[0]['type']}."
            )
        return text

    @property
    def _is_structured(self) -> bool:
        """Whether `prediction` is JSON that we made, and not text that the application wrote."""
        answer = self._answer
        if isinstance(answer, BaseMessage):
            return not answer.text.strip()
        return not isinstance(answer, str) and as_document(answer) is None

    def _strings(self, *, names: bool = False) -> str:
        """The values inside a JSON prediction, one a line, and any other prediction as it is.

        A check on text reads this, as JSON's escapes would hide a word that follows a line break.

        Args:
            names: Whether the names of the fields count too.
        """
        if (data := parse_json(self.prediction)) is None:
            return self.prediction
        return "\n".join(strings_in(data, names=names))

    @property
    def _unescaped(self) -> str:
        """The prediction, in which a JSON one keeps its names and quotes but has no escapes."""
        return without_escapes(self.prediction)

    # The input and the reference

    @cached_property
    def _raw_input(self) -> Any:
        """The input before it is turned into text."""
        return pick(self.inputs, "input_key", self._keys.input, self.metadata, [self._keys.context])

    @cached_property
    def input(self) -> str | None:
        """The input as text. A conversation of several messages gives its transcript."""
        if self._raw_input is None:
            asked = [message for message in self._returned_messages if message.type == "human"]
            return str(asked[-1].text) if asked else None
        if messages := as_messages(self._raw_input, "user"):
            return message_text(messages[0]) if len(messages) == 1 else transcript(messages)
        return as_text(self._raw_input)

    @cached_property
    def _raw_reference(self) -> Any:
        """The reference before it is turned into text."""
        aside = [self._keys.context]
        value = pick(self.expected, "reference_key", self._keys.reference, self.metadata, aside)
        if self._data_masked:
            self._check_stored(value)
        return value

    @cached_property
    def reference(self) -> str | list[str] | None:
        """The reference, or a list where several answers are acceptable."""
        value = self._raw_reference
        if value is None or isinstance(value, str):
            return value
        if isinstance(value, list | tuple) and not as_messages(value):
            return [as_text(item) for item in value if item is not None] or None
        return as_text(value)

    @property
    def references(self) -> list[str]:
        """Every acceptable answer."""
        if isinstance(self.reference, str):
            return [self.reference]
        return self.reference or []

    # The context

    @cached_property
    def _returned_documents(self) -> list[Any] | None:
        """The context that the application returned, one item a passage."""
        return returned_context(
            self.inputs, self.outputs, self.given_context, self._keys.context, app_ran=self._app_ran
        )

    @cached_property
    def documents(self) -> list[Any] | None:
        """The context that the application returned, or else retrieved, or else the data's."""
        if self._returned_documents is not None:
            return self._returned_documents
        key = self._keys.context
        if key is None and (retrieved := retrieved_documents(self._recorded)) is not None:
            return retrieved
        given = None if self.given_context is None else {"context": self.given_context}
        records = (given, self.inputs, self.expected, self.metadata)
        if (found := context_in_data(records, key)) is not None or key is None:
            return found
        if given and self.run is None and not isinstance(self.outputs, dict):
            return as_passages(self.given_context)  # A direct call has no fields for a key to name.
        raise no_context_field((self.outputs, *records), key)

    @cached_property
    def context(self) -> list[str] | None:
        """The text of each of `documents`, or None where there is no context."""
        if self.documents is None:
            return None
        return [as_text(document) for document in self.documents]

    # The conversation

    @property
    def _is_from_converse(self) -> bool:
        """Whether `converse` made the outputs, from a script or a goal that are not messages."""
        return isinstance(self.outputs, dict) and self.outputs.keys() >= {"messages", ENDING}

    @cached_property
    def _interruption(self) -> Failure | None:
        """Why there is no answer to grade, where that is no crash."""
        return self._failure or (PAUSED if interrupts_in(self.outputs) else None)

    @cached_property
    def _given_messages(self) -> list[BaseMessage]:
        """The input as messages. Empty where it has no one field that could be the user's."""
        if self._is_from_converse:
            return []
        if messages := read_messages(conversation_in(self.inputs)):
            return messages
        try:
            if self._raw_input is None:
                return []
            return as_messages(self._raw_input, "user") or [HumanMessage(as_text(self._raw_input))]
        except EvaluationError as error:
            if error.kind is ErrorKind.AMBIGUOUS_FIELD:
                return []
            raise

    @cached_property
    def _returned_messages(self) -> list[BaseMessage]:
        """The messages in the outputs. Empty where the output is text or other data."""
        if messages := read_messages(conversation_in(self.outputs)):
            return messages
        try:
            return as_messages(self.output) or []
        except EvaluationError as error:
            if error.kind in (ErrorKind.AMBIGUOUS_FIELD, ErrorKind.MISSING_FIELD):
                return []
            raise

    @cached_property
    def _added_messages(self) -> list[BaseMessage]:
        """The returned messages, without those that repeat the input."""
        returned = self._returned_messages
        return added_messages(self._given_messages, returned) if returned else []

    @cached_property
    def messages(self) -> list[BaseMessage]:
        """The whole conversation: the input's messages, then those the application added."""
        returned = self._returned_messages
        if any(isinstance(message, HumanMessage) for message in returned):
            return returned  # a graph's output repeats its input
        if not returned and self.output is not None:
            returned = read_messages(("assistant", self.prediction)) or []
        return self._given_messages + returned

    def _check_stored(self, value: Any) -> None:
        """Refuse a part of the case, or all of it, that the store did not keep as it was."""
        if isinstance(value, Case):
            value = [value.outputs, value.expected, value.given_context, value.metadata]
        if (lost := first_opaque(value)) is not None:
            if lost == NOT_RECORDED:
                raise not_recorded()
            raise unknown_shape(f"the output's {lost.type_name}, which could not be stored")
        if (self._outputs_masked or self._data_masked) and MASK.encode() in dumps(value):
            raise masked()

    # What the application did

    @cached_property
    def _recorded(self) -> Trace | None:
        """The steps that were recorded or traced, perhaps none. None where nothing watched."""
        if self.run is None:
            return self._recording
        live = list(runs_in(self.run))
        others = list(self._other_runs()) if self._other_runs else []
        trace = trace_of_runs(live[0], merged_runs(live, others))
        if self._recording is not None:
            return with_returned_trace(trace, {"trace": self._recording})[0]
        if self.run.child_runs is not None or others or trace.steps:
            return trace
        # The run was read back without its children.
        return Trace(omitted=KINDS) if getattr(self.run, "child_run_ids", None) else None

    @cached_property
    def trace(self) -> Trace | None:
        """What the application did, as recorded or as its messages show. None for no evidence."""
        trace = trace_of(self._recorded, self.outputs, lambda: self._added_messages)
        return None if trace.says_nothing else trace

    @property
    def _whole_trace(self) -> Trace | None:
        """`trace`, for code that would take a missing step for one that did not happen."""
        if self.trace is not None:
            check_whole(self.trace)
        return self.trace

    @cached_property
    def app_usage(self) -> AppUsage | None:
        """The tokens and cost of the application's model calls. None where none were seen."""
        if self._recorded_usage is not None:
            return self._recorded_usage
        trace = self.trace
        return trace.usage() if trace and "model" not in trace.omitted else None


def _as_one_field(value: Any, name: str) -> Any:
    """Mark a dict that was passed as one value, so that its fields are not taken for choices."""
    return {name: value} if isinstance(value, dict) else value
